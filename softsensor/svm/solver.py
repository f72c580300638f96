"""The Python face of the compiled solver: it owns the workspace, repairs it, and saves and restores it."""

import contextlib
import math
import warnings
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from softsensor.state import Flags, Floats, Ints, State
from softsensor.svm.errors import Inseparable, NotOptimalWarning
from softsensor.svm.frozen import Evaluator, FrozenModel
from softsensor.svm.inputs import unusable
from softsensor.svm.native import batch, stream
from softsensor.svm.native.active_set import BAD_SAMPLE, NOT_READY, OFF_CENTRE, OPTIMAL, STALLED
from softsensor.svm.native.kernels import LARGEST
from softsensor.svm.native.workspace import (
    COMPOSITE,
    NONE,
    SPARE_ROWS,
    allocate,
    empty_row_cache,
    inputs_of,
    place_inputs,
    whole_tiles,
)
from softsensor.svm.problem import Problem, check_memory, too_large

# A step usually takes five to twenty drives, and a fit from nothing about two for each sample.
_DRIVES_AT_LEAST, _DRIVES_PER_SAMPLE, _REBUILD_ALLOWANCE = 200, 4, 10
# As scikit-learn's `cache_size`.
_FIT_CACHE_BYTES = 200_000_000

_PROGRESS_BY_SLOT = ("error", "floor", "ceiling")
_PROGRESS_BY_MEMBER = ("members", "value", "least", "most", "pivot")
_PROGRESS_SCALARS = ("extent", "size", "tolerance", "blur", "rounding", "wear", "steps_to_centring")


class Samples(NamedTuple):
    """Oldest first, each with the box of its weight."""

    inputs: Floats
    target: Floats
    lower: Floats
    upper: Floats
    sample_weight: Floats


class Solver(Evaluator):
    def __init__(self, problem: Problem, origin: Floats) -> None:
        check_memory(problem)
        try:
            w = allocate(problem.window, problem.features)
        except OSError as error:
            raise too_large(problem, f"the system refused it ({error.strerror})") from None
        super().__init__(problem, w, origin)
        w.epsilon, w.ready = problem.epsilon, 1
        w.drive_limit = _DRIVES_AT_LEAST + _DRIVES_PER_SAMPLE * problem.window
        self.repairs = 0

    @classmethod
    def fitted(cls, problem: Problem, samples: Samples, start: Floats | None = None) -> Self:
        """The optimum for up to a window of samples. It is found sooner from the weights of a similar problem."""
        solver = cls(problem, origin_for(problem, samples.inputs))
        solver._load(samples, solver.reach(samples.inputs))
        w = solver.workspace
        if start is not None:
            w.weight[: w.held] = np.clip(start, samples.lower, samples.upper)
        with solver._many_rows():
            if start is not None or not batch.descend(solver._address):
                solver._finish(solver._rebuild(), may_refuse=True)
        return solver

    def learn(
        self,
        x: Floats,
        target: float,
        lower: float,
        upper: float,
        sample_weight: float,
        leaving: int = NONE,
        may_refuse: bool = False,
    ) -> None:
        """With `may_refuse`, a lost hard margin raises, and the caller must restore an earlier snapshot."""
        status = stream.learn(self._address, x, target, lower, upper, sample_weight, leaving)
        if status == OPTIMAL:
            return
        if status == BAD_SAMPLE:
            raise unusable("x", x, self.problem.features)
        if status == NOT_READY:
            self._make_ready()
            status = stream.learn(self._address, x, target, lower, upper, sample_weight, leaving)
        self._finish(self._centre() if status == OFF_CENTRE else status, may_refuse)

    def forget(self, index: int) -> None:
        self._make_ready()
        self._finish(stream.forget(self._address, index))

    def evaluate_with_variance(self, x: Floats) -> tuple[float, float]:
        self._make_ready()
        value, variance = stream.evaluate_with_variance(self._address, x)
        if math.isnan(value):
            raise unusable("x", x, self.problem.features)
        return value, variance

    def kernel_row(self, x: Floats) -> Floats:
        row = np.empty(self.workspace.extent)
        if not stream.kernel_row(self._address, x, row):
            raise unusable("x", x, self.problem.features)
        return row[self._slots()]

    def reach(self, rows: Floats) -> Floats:
        """Raises if any row cannot be learned."""
        reach = np.empty(len(rows))
        batch.measure_reach(self._address, rows, reach)
        if np.isnan(reach).any():
            raise unusable("X", rows, self.problem.features)
        return reach

    def has_no_box(self) -> bool:
        """As with a hard margin."""
        return bool(np.isinf(self.workspace.upper - self.workspace.lower).any())

    def weights(self) -> Floats:
        return self.workspace.weight[self._slots()]

    def samples(self) -> Samples:
        w, slots = self.workspace, self._slots()
        return Samples(inputs_of(w, slots), w.target[slots], w.lower[slots], w.upper[slots], w.sample_weight[slots])

    def support(self) -> tuple[Floats, Floats]:
        """The inputs and the weights of the samples that have a weight."""
        slots = self._slots()[self.weights() != 0.0]
        return inputs_of(self.workspace, slots), self.workspace.weight[slots]

    def slopes(self) -> Floats:
        """Of a linear model."""
        vectors, weights = self.support()
        return weights @ (vectors - self.workspace.origin)

    def intercept(self) -> float:
        """The bias as it would be without an origin."""
        w = self.workspace
        return w.bias - float(self.slopes() @ w.origin) if self.problem.kernel == "linear" else w.bias

    def freeze(self) -> FrozenModel:
        return FrozenModel(self.problem, self.workspace.origin, *self.support(), self.workspace.bias)

    def snapshot(self, compact: bool = False) -> State:
        w = self.workspace
        state: State = {
            "problem": self.problem.snapshot(),
            "origin": w.origin.copy(),
            "samples": self.samples()._asdict(),
            "reach": w.reach[self._slots()],
            "weights": self.weights(),
            "bias": w.bias,
            "repairs": self.repairs,
        }
        if w.ready and not compact:
            state["progress"] = self._progress()
        return state

    @classmethod
    def restored(cls, state: State) -> Self:
        solver, progress = cls(Problem.restored(state["problem"]), state["origin"]), state.get("progress")
        w = solver.workspace
        if progress:
            w.order[: len(progress["order"])] = progress["order"]
        unweighted = {"sample_weight": np.ones(len(state["weights"]))}  # as every sample was in 0.1.0
        solver._load(Samples(**unweighted | state["samples"]), state["reach"])
        w.weight[solver._slots()], w.bias, solver.repairs = state["weights"], state["bias"], state["repairs"]
        if progress:
            solver._resume(progress)
        return solver

    def _progress(self) -> State:
        """What could be derived from the weights, but not to the last bit."""
        w, slots = self.workspace, self._slots()
        return {
            "order": w.order[: min(w.extent, w.window)].copy(),
            "factor": w.factor[: w.size, : w.size][_below_diagonal(w.size)],
            **{name: getattr(w, name)[slots] for name in _PROGRESS_BY_SLOT},
            **{name: getattr(w, name)[: w.size].copy() for name in _PROGRESS_BY_MEMBER},
            **{name: getattr(w, name) for name in _PROGRESS_SCALARS},
        }

    def _resume(self, progress: State) -> None:
        w = self.workspace
        for name in _PROGRESS_SCALARS:
            setattr(w, name, progress[name])
        for name in _PROGRESS_BY_SLOT:
            getattr(w, name)[self._slots()] = progress[name]
        for name in _PROGRESS_BY_MEMBER:
            getattr(w, name)[: w.size] = progress[name]
        w.factor[: w.size, : w.size][_below_diagonal(w.size)] = progress["factor"]
        w.in_margin[progress["members"]] = 1.0
        w.ready = 1

    def _load(self, samples: Samples, reach: Floats) -> None:
        w = self.workspace
        w.held, w.extent, w.ready = len(samples.target), whole_tiles(len(samples.target)), 0
        slots = self._slots()
        place_inputs(w, slots, samples.inputs)
        w.target[slots], w.lower[slots], w.upper[slots] = samples.target, samples.lower, samples.upper
        w.sample_weight[slots], w.reach[slots] = samples.sample_weight, reach

    def _make_ready(self) -> None:
        if not self.workspace.ready:
            with self._many_rows():
                self._finish(self._rebuild())

    @contextlib.contextmanager
    def _many_rows(self) -> Iterator[None]:
        """Borrow memory for kernel rows while the whole window is being solved."""
        w = self.workspace
        w.spare_rows += _FIT_CACHE_BYTES // (8 * max(w.extent, 1))
        if w.kernel == COMPOSITE and w.rows_used == 0 and w.spare_rows >= w.extent:  # rows that cost the most
            batch.compute_all_rows(self._address)
        yield
        w.spare_rows = SPARE_ROWS
        if batch.has_too_many_rows(self._address):
            empty_row_cache(w)

    def _centre(self) -> int:
        """Move the origin to where the inputs now are."""
        w, inputs = self.workspace, self.samples().inputs
        w.origin[:] = origin_for(self.problem, inputs)
        w.reach[self._slots()] = self.reach(inputs)
        empty_row_cache(w)
        return self._rebuild()

    def _finish(self, status: int, may_refuse: bool = False) -> None:
        """Repair a step that ran out of its allowance of work, and report one that did not end at the optimum."""
        if status == STALLED:
            self.repairs += 1
            status = self._rebuild()
        if status == OPTIMAL:
            return
        # Without a box, weights grow without end on inseparable classes, or until rounding stops them.
        if may_refuse and self.has_no_box():
            raise Inseparable
        self.workspace.wear = LARGEST  # so that the next step trusts no error
        warnings.warn(NotOptimalWarning(), stacklevel=4)

    def _rebuild(self) -> int:
        return batch.rebuild(self._address, _REBUILD_ALLOWANCE * self.workspace.drive_limit)

    def _slots(self) -> Ints:
        return self.workspace.order[: self.workspace.held]


def origin_for(problem: Problem, inputs: Floats) -> Floats:
    """A linear model is the same from any origin, and one amid the inputs keeps unscaled ones precise."""
    return np.median(inputs, axis=0) if problem.kernel == "linear" and len(inputs) else np.zeros(problem.features)


def _below_diagonal(size: int) -> Flags:
    """Where L's entries are in `Workspace.factor`, which holds its columns as rows."""
    return ~np.tri(size, dtype=bool)
