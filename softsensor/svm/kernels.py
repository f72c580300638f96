"""Kernels that compose with `+` and `*`. They are data to the compiled solver, so a new one compiles nothing.

>>> fading = Matern(columns=[2], weights=1 / 600, nu=0.5)
>>> kernel = 1 + Linear([0, 1]) * (0.5 + 0.5 * fading) + White(0.25)
>>> kernel([[1.0, 2.0, 0.0]]).tolist()
[[6.25]]
"""

import ctypes
import itertools
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from softsensor.state import Floats, State
from softsensor.svm.errors import InvalidInput
from softsensor.svm.inputs import as_floats, as_rows, number, unusable, whole_number
from softsensor.svm.native import batch
from softsensor.svm.native.kernels import LARGEST, MOST_PARTS, SHAPES
from softsensor.svm.native.workspace import COMPOSITE, Workspace, holding

ColumnChoice: TypeAlias = Iterable[int] | None
Weights: TypeAlias = float | Iterable[float]

_MATERN_SHAPES = {0.5: "matern12", 1.5: "matern32", 2.5: "matern52"}


class _BaseKernel(NamedTuple):
    """A kernel that is no sum or product."""

    shape: str
    columns: tuple[int, ...] | None
    weights: tuple[float, ...] | float

    def spelled_out(self, features: int) -> list[tuple[int, float]]:
        """Each column that counts, with its weight."""
        columns = range(features) if self.columns is None else self.columns
        if max(columns) >= features:
            raise InvalidInput(f"the kernel reads column {max(columns)}, but the inputs have only {features} columns")
        weights = (self.weights,) * len(columns) if isinstance(self.weights, float) else self.weights
        if len(weights) != len(columns):
            raise InvalidInput(f"the kernel has {len(weights)} weights for {len(columns)} columns")
        return [(column, weight) for column, weight in zip(columns, weights, strict=True) if weight]

    def __repr__(self) -> str:
        arguments = f"columns={self.columns}, weights={self.weights}"
        for nu, shape in _MATERN_SHAPES.items():
            if shape == self.shape:
                return f"Matern({arguments}, nu={nu})"
        return f"{'RBF' if self.shape == 'rbf' else 'Linear'}({arguments})"


class _Term(NamedTuple):
    size: float
    parts: tuple[_BaseKernel, ...]


class Kernel:
    """A sum of products of the kernels below. It never changes, so models may share it."""

    __array_ufunc__ = None  # so that a numpy number on the left leaves the arithmetic to this class

    def __init__(self, terms: Iterable[_Term], white: float = 0.0) -> None:
        self._terms = tuple(term for term in terms if number("a kernel's size", term.size, 0.0))
        self._white = number("a kernel's noise", white, 0.0)

    def __add__(self, other: "Kernel | float") -> "Kernel":
        other = _as_kernel(other)
        return Kernel(self._terms + other._terms, self._white + other._white)

    def __radd__(self, other: float) -> "Kernel":
        return _as_kernel(other) + self

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        other = _as_kernel(other)
        pairs = itertools.product(self._terms, other._terms)
        white = self._white_times(other) + other._white_times(self)
        return Kernel((_Term(a.size * b.size, a.parts + b.parts) for a, b in pairs), white)

    def __rmul__(self, other: float) -> "Kernel":
        return _as_kernel(other) * self

    def __call__(self, X: Any, Z: Any = None) -> Floats:
        """The kernel between the rows of X and of Z. Without Z it is X's own matrix, with `White` on the diagonal."""
        rows = as_rows("X", X)
        others = rows if Z is None else as_rows("Z", Z)
        if others.shape[1] != rows.shape[1]:
            raise unusable("Z", others, rows.shape[1])
        matrix = self.against(others)(rows)
        if not np.isfinite(matrix).all():
            raise unusable("X", np.vstack([rows, others]), rows.shape[1])
        if Z is None:
            matrix[np.diag_indices(len(rows))] += self._white
        return matrix

    def against(self, others: Floats) -> Callable[[Floats], Floats]:
        """The kernel between any rows and these, prepared once for many calls. It checks nothing."""
        w = holding(others)
        self.install(w)

        def tabulate(rows: Floats) -> Floats:
            matrix = np.empty((len(rows), w.extent))
            batch.tabulate(ctypes.addressof(w), rows, matrix)
            return np.ascontiguousarray(matrix[:, : w.held])

        return tabulate

    def install(self, w: Workspace) -> None:
        """Write the tables from which compiled code evaluates this kernel."""
        parts = list(dict.fromkeys(part for term in self._terms for part in term.parts))
        if len(parts) > MOST_PARTS:
            raise InvalidInput(f"a kernel may be made of {MOST_PARTS} different kernels, and this has {len(parts)}")
        spelled = [part.spelled_out(w.features) for part in parts]
        columns, weights = np.array([*itertools.chain(*spelled)]).reshape(-1, 2).T
        w.kernel, w.white = COMPOSITE, self._white
        w.hold("part_shape", np.array([SHAPES.index(part.shape) for part in parts], np.int64))
        w.hold("part_start", np.cumsum([0, *map(len, spelled)], dtype=np.int64))
        w.hold("part_columns", columns.astype(np.int64))
        w.hold("part_scales", weights**2)
        w.hold("term_size", np.array([term.size for term in self._terms], np.float64))
        w.hold("term_start", np.cumsum([0, *(len(term.parts) for term in self._terms)], dtype=np.int64))
        w.hold("term_parts", np.array([parts.index(part) for term in self._terms for part in term.parts], np.int64))

    def snapshot(self) -> State:
        def plain(part: _BaseKernel) -> State:
            return {name: list(value) if isinstance(value, tuple) else value for name, value in part._asdict().items()}

        terms = [{"size": term.size, "parts": [plain(part) for part in term.parts]} for term in self._terms]
        return {"terms": terms, "white": self._white}

    @staticmethod
    def restored(state: State) -> "Kernel":
        terms = (_Term(term["size"], tuple(_part(**part) for part in term["parts"])) for term in state["terms"])
        return Kernel(terms, state["white"])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Kernel) and (self._terms, self._white) == (other._terms, other._white)

    def __hash__(self) -> int:
        return hash((self._terms, self._white))

    def __repr__(self) -> str:
        terms = [" * ".join(map(repr, parts if size == 1 and parts else (size, *parts))) for size, parts in self._terms]
        return " + ".join([*terms, f"White({self._white})"] if self._white or not terms else terms)

    def _white_times(self, other: "Kernel") -> float:
        if self._white and (other._white or any(term.parts for term in other._terms)):
            raise InvalidInput("White can be multiplied only by a number: add it to the product instead")
        return self._white * sum(term.size for term in other._terms)


class Constant(Kernel):
    """The same value for every pair of samples. In a sum or a product, a plain number means this."""

    def __init__(self, value: float = 1.0) -> None:
        super().__init__([_Term(number("a kernel's constant", value, 0.0), ())])


class White(Kernel):
    """Noise of this variance in each target. It lies on the diagonal of the samples held, and in no prediction."""

    def __init__(self, variance: float = 1.0) -> None:
        super().__init__([], variance)


class Linear(Kernel):
    """The dot product of the chosen columns, each first multiplied by its weight."""

    def __init__(self, columns: ColumnChoice = None, weights: Weights = 1.0) -> None:
        super().__init__([_Term(1.0, (_part("linear", columns, weights),))])


class RBF(Kernel):
    """exp(−r² / 2), where r is the distance over the chosen columns, each first multiplied by its weight."""

    def __init__(self, columns: ColumnChoice = None, weights: Weights = 1.0) -> None:
        super().__init__([_Term(1.0, (_part("rbf", columns, weights),))])


class Matern(Kernel):
    """Like `RBF`, but rougher: `nu` is 0.5, which is exp(−r), or 1.5 or 2.5."""

    def __init__(self, columns: ColumnChoice = None, weights: Weights = 1.0, nu: float = 1.5) -> None:
        if not isinstance(nu, Real) or nu not in _MATERN_SHAPES:
            raise InvalidInput(f"nu must be 0.5, 1.5 or 2.5, not {nu!r}")
        super().__init__([_Term(1.0, (_part(_MATERN_SHAPES[nu], columns, weights),))])


def _as_kernel(value: Kernel | float) -> Kernel:
    return value if isinstance(value, Kernel) else Constant(value)


def _part(shape: str, columns: ColumnChoice, weights: Weights) -> _BaseKernel:
    if isinstance(columns, range) and columns and min(columns[0], columns[-1]) >= 0:
        columns = tuple(columns)  # checking each would take longer than fitting a small window
    elif columns is not None:
        chosen = list(columns) if isinstance(columns, Iterable) else []
        if not chosen or any(isinstance(column, bool) for column in chosen):
            raise InvalidInput(f"columns must be None or a list of one or more column numbers, not {columns!r}")
        columns = tuple(whole_number("a kernel's column", column, 0, np.inf) for column in chosen)
    values = as_floats("weights", weights, 0 if isinstance(weights, Real) else 1)
    if not np.all((values >= 0.0) & (values <= LARGEST**0.5)):
        raise InvalidInput(f"a kernel's weights must be numbers from 0 to {LARGEST**0.5:g}, not {weights!r}")
    if columns and values.ndim and len(values) != len(columns):
        raise InvalidInput(f"the kernel has {len(values)} weights for {len(columns)} columns")
    return _BaseKernel(shape, columns, tuple(values.tolist()) if values.ndim else float(values))


def saved_kernel(kernel: Any) -> Any:
    """An estimator's `kernel`, which may also be a name, as plain data."""
    return kernel.snapshot() if isinstance(kernel, Kernel) else kernel


def restored_kernel(saved: Any) -> Any:
    return Kernel.restored(saved) if isinstance(saved, dict) else saved
