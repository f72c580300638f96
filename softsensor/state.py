"""The types that stateful parts exchange, and the one strict way to save and restore them."""

from copy import deepcopy
from functools import cache
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

# What `snapshot()` returns: dicts with text keys, lists, scalars, bytes and arrays. Nothing that it shares with its
# owner is ever written to.
State: TypeAlias = dict[str, Any]

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]


class StateMismatch(ValueError):
    """A snapshot does not fit the part. The part may be half changed, so its owner must discard it."""


class Stateful:
    """A subclass lists the attributes that make up its state: arrays, plain values, other parts or lists of parts.

    Changing a list, or what an attribute means, calls for a new `VERSION` of the section that the part belongs to.
    """

    STATE: ClassVar[tuple[str, ...]] = ()
    SYMMETRIC: ClassVar[tuple[str, ...]] = ()  # matrices among those, stored as one triangle
    RESIZABLE: ClassVar[tuple[str, ...]] = ()  # arrays among those whose shape is not fixed by the configuration

    def snapshot(self) -> State:
        return {name: self._export(name) for name in self.STATE}

    def restore(self, state: State) -> None:
        if odd := sorted(state.keys() ^ set(self.STATE)):
            raise StateMismatch(f"{type(self).__name__} and its stored state differ in {', '.join(odd)}")
        for name in self.STATE:
            self._import(name, state[name])

    def _export(self, name: str) -> Any:
        value = getattr(self, name)
        if type(value) in (int, float, bool):
            return value
        if isinstance(value, np.ndarray):
            if name in self.SYMMETRIC:
                return value.reshape(*value.shape[:-2], -1).take(_triangle(value.shape[-1]), axis=-1)
            return value.copy() if value.flags.writeable else value
        if isinstance(value, Stateful):
            return value.snapshot()
        if _is_list_of_parts(value):
            return [part.snapshot() for part in value]
        return value.item() if isinstance(value, np.generic) else deepcopy(value)

    def _import(self, name: str, stored: Any) -> None:
        value = getattr(self, name)
        if not self._fits(name, value, stored):
            raise StateMismatch(f"the stored {name} of {type(self).__name__} has another shape")
        if name in self.SYMMETRIC:
            rows, columns = np.divmod(_triangle(value.shape[-1]), value.shape[-1])
            value[..., rows, columns] = value[..., columns, rows] = stored
        elif isinstance(value, Stateful):
            value.restore(stored)
        elif _is_list_of_parts(value):
            for part, part_state in zip(value, stored, strict=True):
                part.restore(part_state)
        else:
            setattr(self, name, stored.copy() if isinstance(stored, np.ndarray) else deepcopy(stored))

    def _fits(self, name: str, value: Any, stored: Any) -> bool:
        if isinstance(value, np.ndarray):
            if not isinstance(stored, np.ndarray) or stored.dtype != value.dtype:
                return False
            if name in self.SYMMETRIC:
                return bool(stored.shape == (*value.shape[:-2], value.shape[-1] * (value.shape[-1] + 1) // 2))
            return stored.shape == value.shape or name in self.RESIZABLE
        if _is_list_of_parts(value):
            return isinstance(stored, list) and len(stored) == len(value)
        return isinstance(stored, dict) or not isinstance(value, Stateful)


def _is_list_of_parts(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Stateful)


@cache
def _triangle(size: int) -> Ints:
    """Where the lower one lies in a matrix whose rows are end to end."""
    return np.flatnonzero(np.tri(size, dtype=np.bool_))
