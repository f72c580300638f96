"""What the model is made of: parts that keep their state in a struct, so that a tick runs in compiled code.

A part annotates the fields that its compiled methods use. Its other methods are plain Python: they build it, store it,
and do the rare work that needs numpy or the solver.
"""

from typing import Any, TypeVar

from softsensor import model
from softsensor.jit import compiled
from softsensor.state import Stateful
from softsensor.svm import native
from softsensor.svm.native.struct import Struct, lay_out


class Part(Struct, Stateful):
    pass


PartType = TypeVar("PartType", bound=type[Part])

# A tick allocates nothing, so reference counting is off. Wrappers for Python are slow to make, and few need one.
_OPTIONS: dict[str, Any] = {"sources": (*model.__path__, *native.__path__), "_nrt": False, "no_cfunc_wrapper": True}

entry_point = compiled(**_OPTIONS)
internal = compiled(no_cpython_wrapper=True, **_OPTIONS)  # only compiled code may call it


def laid_out(part: PartType) -> PartType:
    lay_out(part)
    return part
