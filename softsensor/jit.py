"""How this package compiles its numerical loops."""

import contextlib
import functools
import hashlib
import inspect
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(sources: Path | Sequence[str] = (), **options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached on disk and releasing the GIL so that the network thread keeps running.

    numba notices edits only in a function's own file. Here it is also compiled again when a constant, a class or a
    compiled function that it uses has changed, in whatever module. Extensions of numba itself, and the methods of
    structs, act without being named. Code that uses them gives their folders as `sources`, and any edit there counts.
    """

    if options.get("no_cpython_wrapper"):
        options["pipeline_class"] = _LinkedOnlyCompiler

    def decorate(function: Function) -> Function:
        dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
        paths = [sources] if isinstance(sources, Path) else sources or [function.__code__.co_filename]
        # numba raises RuntimeError when it finds no writable folder; then every start compiles afresh.
        with contextlib.suppress(RuntimeError):
            dispatcher._cache = _ForgivingCache(function, "".join(_digest(Path(path)) for path in paths))
        return cast(Function, dispatcher)

    return decorate


@functools.cache
def _digest(source: Path) -> str:
    """Of a file, or of a folder's Python files. Code typed at a prompt has neither."""
    paths = [source] if source.is_file() else sorted(source.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _ingredients(function: Any, seen: set[Any]) -> Iterator[str]:
    """All that numba builds into a function's machine code from outside its body."""
    names = list(dict.fromkeys(_names(function.__code__)))
    named = [function.__globals__.get(name) for name in names]
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    return _describe((*named, *enclosed, function.__defaults__), names, seen)


def _describe(value: Any, names: list[str], seen: set[Any]) -> Iterator[str]:
    if isinstance(value, tuple):
        for item in value:
            yield from _describe(item, names, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, int | float | complex | str | bytes | np.generic):
        yield repr(value)
    elif is_jitted(value):
        yield value.__qualname__ + getattr(value._cache, "sources", "")
        if value not in seen:
            seen.add(value)
            yield from _ingredients(value.py_func, seen)
    elif isinstance(value, ModuleType):
        # numpy and numba load their parts on demand, so what they hold varies from run to run.
        if value not in (np, numba) and (value, *names) not in seen:
            seen.add((value, *names))
            yield from _describe(tuple(map(vars(value).get, names)), names, seen)
    elif file := getattr(inspect.getmodule(value), "__file__", None):
        yield _digest(Path(file))


class _LinkedOnlyLibrary(JITCodeLibrary):  # type: ignore[misc]
    """The code of a function that only compiled code calls, and that each caller therefore has a copy of.

    numba would optimise it and make machine code of it at every level of a chain of calls, which doubles the time to
    compile. Here both are left to the entry point at the top.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        names = [variable.name for variable in self._get_module_for_linking().global_variables]
        # numba writes to a function's environment variable, so that much must exist.
        stub = "\n".join(f'@"{name}" = common global i8* null' for name in names if name.startswith("_ZN08NumbaEnv"))
        self._final_module: Any = llvm.parse_assembly(stub)
        super()._finalize_final_module()


class _LinkedOnlyCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedOnlyLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A cache whose damage costs a compilation, never a start: numba does not sync it, so a power cut can tear it."""

    def __init__(self, function: Callable[..., Any], sources: str) -> None:
        super().__init__(function)
        self.sources = sources

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Only now is everything that the function names defined. numba always tries to load before it saves.
        ingredients = hashlib.sha256("\n".join(_ingredients(self._py_func, set())).encode()).hexdigest()
        # numba's own stamp would also serve unchecked code to a run that asks for bounds checks.
        self._cache_file._source_stamp = (self.sources, ingredients, numba.config.BOUNDSCHECK)
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling a torn file can raise nearly anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):  # a full disk, or a torn index that cannot be replaced
            super().save_overload(signature, result)
