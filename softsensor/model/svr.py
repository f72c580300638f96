"""The online SVR as a member of a mix: its process kernel, its units, and which samples its window keeps.

Samples are learned one by one until the window is full. Then comes a refit: the window is thinned, and the solver
starts again with the scales and the kernel that have been learned meanwhile.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softsensor.model.kernel import CURVED, NOISE, ProcessKernel, composite, distances, rate_after, thin
from softsensor.model.linalg import copy, dot
from softsensor.model.part import Part, entry_point, internal, laid_out
from softsensor.model.scaling import (
    CENTRE,
    INVERSE_SCALE,
    VARIANCE,
    adopt_moments,
    no_scaling,
    standard,
    standardise,
    update_moments,
)
from softsensor.state import Flags, Floats, Ints, State, StateMismatch
from softsensor.svm.native import stream
from softsensor.svm.native.struct import Matrix, SingleMatrix
from softsensor.svm.native.workspace import attach, whole_tiles
from softsensor.svm.problem import Problem
from softsensor.svm.solver import Samples, Solver

_LARGEST_SINGLE = 1e38  # beyond it, single precision overflows

# In deviations of the fitted noise: errors inside the tube are free, and those past the second pull no harder.
_TUBE, _OUTLIER = 0.1, 3.0
_LEAST_SAMPLES = 8  # fewer give no scales to speak of
_OUTGROWN = 2.0  # labels whose spread has grown by this factor cannot wait for the next refit
_SCALE_MEMORY = 4000.0  # samples: about as far back as the window reaches

_GROWTH = 1.15  # between refits while the window fills: then they are cheap, and the kernel changes fast
_KEPT = 3 / 4  # of a full window; the room that this makes lasts for some thousand ticks
_LATEST = 30  # samples that thinning spares, since they tell the fading terms where the plant is now
_RETIRED_SHARE = 0.005  # the oldest go at each refit however unusual they are, so that nothing is kept for ever
# Neighbouring ticks are much alike, and each new one matters less the more have been seen. So the stride between
# samples grows with the square of their number. Past the longest, upsets would slip through between two samples.
_LABELS_AT_A_STRIDE, _LONGEST_STRIDE = 2000, 24
_LABELS_PER_EARLY_STRIDE = 64  # a cold start cannot wait for samples at the least stride, and works up to it

# Many steps on few rows each did as well as fewer on 600 rows, and one takes about a millisecond.
_TUNING_ROWS, _BATCH_ROWS, _BATCH_STEPS = 128, 200, 120
# The pause between steps grows likewise, up to this many ticks.
_STEPS_AT_A_PAUSE, _LONGEST_PAUSE = 24, 512
# With fewer labels a kernel fitted in advance knows them by heart, and the stacker would take that for skill.
_LEAST_BATCH = 150

_FAR_FUTURE = 1e12  # in ticks
_NOVELTY_MEMORY = 200  # samples
_USUAL_NOVELTY = 2.0  # ordinary running stays within this multiple of the mean variance
_WIDEST = 3.0  # further out, the members' disagreement says more than the SVR's own variance
_BY_SAMPLE = ("samples", "ticks", "labels")


@laid_out
class WindowedSvr(Part):
    """It also answers as it would have at earlier marks, which is how outages are simulated.

    Its owner calls `solve` whenever `is_due`, and `refit` and `improve_kernel` soon after it wants them. The solver is
    no part of the state: fitting the first samples and learning the rest again repeats it to the last bit.
    """

    STATE = (
        *("kernel", "moments", "origin", "fitted", "marks", "scaling", "weights", "variances", "times", "refit_at"),
        *("seen", "tuned_on", "tuning_due", "sample_due", "usual_variance", "width_factor"),
    )

    moments: Matrix  # of the features, then the label
    # Oldest first. Rows are only ever added to these three arrays, so that snapshots can share them.
    samples: SingleMatrix  # single precision halves the state, and is enough for differences from the origin
    ticks: Floats
    labels: Floats
    origin: Floats
    held: int
    marks: Ints  # how many samples each mark knows; negative until it is set

    # As of the last refit.
    fitted: int  # samples
    scaling: Matrix
    variances: Floats
    refit_at: int

    seen: int  # labels
    tuned_on: int  # in advance, on the labels up to this one
    tuning_due: float  # after this tick
    sample_due: float  # from this tick
    usual_variance: float
    width_factor: float
    is_due: bool
    answers: Floats  # of `predict`: now, and then at each mark

    _least_stride: float
    _workspace: int  # the solver's address, or 0 until there is one
    _duals: Matrix  # by slot of the solver, for each answer
    _biases: Floats
    _point: Floats  # the features, then the tick or the label
    _kernel_row: Floats

    def __init__(self, lags: Floats, tags: int, window: int, least_stride: float = 0.0, marks: int = 0) -> None:
        """There is a layer of features for each of `lags`."""
        self._tags, self._window, self._least_stride = tags, window, least_stride
        size = len(lags) * tags
        self.kernel = ProcessKernel(len(lags), tags, lags=lags)
        self.weights, self.variances, self.times = self.kernel.weights, self.kernel.variances, self.kernel.times
        self.moments, self.scaling, self.origin = np.zeros((3, size + 1)), no_scaling(size + 1), np.full(size, np.nan)
        self.marks, self.refit_at = np.full(marks, -1, np.int64), _LEAST_SAMPLES
        self._keep(np.zeros((0, size), np.float32), np.zeros(0), np.zeros(0))
        self.sample_due, self.width_factor = -math.inf, 1.0
        self._solver: Solver | None = None
        self._duals, self._kernel_row = np.zeros((1 + marks, whole_tiles(window))), np.zeros(whole_tiles(window))
        self._biases, self.answers, self._point = np.zeros(1 + marks), np.zeros(1 + marks), np.zeros(size + 1)

    @internal
    def predict(self, values: Floats, tick: int) -> float:
        slots = 0
        if self._workspace:
            self._write_point(values, float(tick))
            stream.kernel_row(self._workspace, self._point, self._kernel_row)
            slots = attach(self._workspace).extent
        for k in range(len(self.answers)):
            self.answers[k] = self._biases[k] + dot(self._kernel_row[:slots], self._duals[k])
        return float(self.answers[0])

    @internal
    def mark(self, index: int) -> None:
        self.marks[index], self._biases[1 + index] = self.held, self._biases[0]
        copy(self._duals[0], self._duals[1 + index])

    @internal
    def gauge(self, values: Floats) -> float:
        """Sets `width_factor` by how far these features are from experience, and returns their predictive variance."""
        if not self._workspace:
            return 0.0
        # Seen from far ahead, the terms in time are the same for every tick: the intervals allow for age themselves.
        self._write_point(values, self.ticks[self.held - 1] + _FAR_FUTURE)
        variance: float = stream.evaluate_with_variance(self._workspace, self._point)[1] + self.variances[NOISE]
        if self.usual_variance:
            self.width_factor = min(math.sqrt(max(variance / (_USUAL_NOVELTY * self.usual_variance), 1.0)), _WIDEST)
        return variance

    @internal
    def learn(self, values: Floats, label: float, tick: int) -> None:
        """It takes only some of the labels as samples."""
        self.seen += 1
        if tick < self.sample_due or self.held == len(self.labels):
            return
        stride = min(0.5 + (max(self.seen, self.tuned_on) / _LABELS_AT_A_STRIDE) ** 2, _LONGEST_STRIDE)
        self.sample_due = tick + max(stride, min(self._least_stride, self.seen / _LABELS_PER_EARLY_STRIDE))
        variance, usual = self.gauge(values), self.usual_variance
        if usual:
            variance = usual + (min(variance, _WIDEST**2 * usual) - usual) / min(self.held / 4, _NOVELTY_MEMORY)
        self.usual_variance, self.is_due = variance, True
        self._add(values, label, float(tick))

    def solve(self) -> None:
        """Pass the newest sample on to the solver."""
        self.is_due = False
        if self._solver is None:
            self._rebuild()
        else:
            self._learn_samples(self.held - 1)

    @entry_point
    def wants_refit(self) -> bool:
        variance = self.moments[VARIANCE, -1]
        stretch = math.sqrt(variance) * self.scaling[INVERSE_SCALE, -1]
        return self.held >= self.refit_at or bool(self.fitted and variance > 0 and not 0 < stretch < _OUTGROWN)

    @entry_point
    def wants_tuning(self) -> bool:
        return bool(self.fitted and self.seen > self.tuned_on and self.ticks[self.held - 1] > self.tuning_due)

    def improve_kernel(self) -> None:
        stride = -(-self.held // _TUNING_ROWS)
        points, labels = self._standard_samples(np.arange(self.kernel.steps % stride, self.held, stride))
        self.kernel.improve(points[:, :-1], points[:, -1], labels, rate_after(self.kernel.steps / _BATCH_STEPS))
        self.tuning_due = self.ticks[self.held - 1] + min((self.kernel.steps / _STEPS_AT_A_PAUSE) ** 2, _LONGEST_PAUSE)

    def tune(self, values: Floats, ticks: Floats, labels: Floats, count: int) -> Iterator[float]:
        """Fit scales and kernel to rows that stand for `count` labels yet to be learned. Yields shares of the work."""
        if len(labels) < _LEAST_BATCH:
            yield 1.0
            return
        rows = np.ascontiguousarray(np.column_stack([values, labels]))
        for row in rows:
            update_moments(self.moments, self.scaling, row, _SCALE_MEMORY)
        self._adopt_moments()
        self.tuned_on = self.seen + count
        for row in rows:
            standardise(row, self.scaling, row)
        for _ in self.kernel.tune(rows[:, :-1], ticks, rows[:, -1], _BATCH_STEPS, _BATCH_ROWS):
            yield 1 / _BATCH_STEPS

    def fit(self, values: Floats, ticks: Floats, labels: Floats) -> None:
        """Start an empty window with these rows."""
        self.refit_at = len(labels)
        self._keep(*self._held_rows())
        for row, label, tick in zip(values, labels, ticks, strict=True):
            self._add(row, label, tick)
        self.refit()

    def refit(self) -> None:
        was_still = self._still_tags()
        self._adopt_moments()
        if (newcomers := was_still & ~self._still_tags()).any() and not was_still.all():
            self.kernel.mute(newcomers)
            self.kernel.steps = min(self.kernel.steps, _BATCH_STEPS)  # so that tuning picks up its pace again
        self.weights, self.variances, self.times = self.kernel.weights, self.kernel.variances, self.kernel.times
        kept = self._thinned()
        known = np.searchsorted(kept, self.marks)
        # What came after the oldest mark is learned one by one, so that the solver passes through every mark.
        self.fitted = max(known[self.marks >= 0].min(initial=len(kept)), 1)
        self.marks = np.where(self.marks < 0, -1, np.maximum(known, self.fitted))
        self.refit_at = self._window if _GROWTH * len(kept) > _KEPT * self._window else math.ceil(_GROWTH * len(kept))
        self._keep(self.samples[kept], self.ticks[kept], self.labels[kept])
        self._rebuild()

    def snapshot(self) -> State:
        return super().snapshot() | dict(zip(_BY_SAMPLE, self._held_rows(), strict=True))

    def restore(self, state: State) -> None:
        super().restore({name: value for name, value in state.items() if name not in _BY_SAMPLE})
        samples, ticks, labels = (state[name] for name in _BY_SAMPLE)
        if samples.shape != (len(labels), len(self.origin)) or len(ticks) != len(labels):
            raise StateMismatch("the stored samples of an SVR have another shape")
        self.refit_at = min(self.refit_at, self._window)
        self._keep(samples, ticks, labels)
        if self.held > self._window:  # it has been set smaller
            self.refit()
        else:
            self._rebuild()

    def _held_rows(self) -> list[NDArray[Any]]:
        return [getattr(self, name)[: self.held] for name in _BY_SAMPLE]

    def _keep(self, *columns: NDArray[Any]) -> None:
        """Start new arrays of samples, with room until the next refit."""
        self.held = len(columns[0])
        for name, column in zip(_BY_SAMPLE, columns, strict=True):
            array = np.empty((max(self.held, self.refit_at), *column.shape[1:]), column.dtype)
            array[: self.held] = column
            setattr(self, name, array)

    def _rebuild(self) -> None:
        self._solver, self._workspace, fitted = None, 0, self.fitted
        self._duals.fill(0.0)
        if not fitted:
            self._biases[:] = [self.labels[: max(count, 0)].sum() / max(count, 1) for count in (self.held, *self.marks)]
            return
        noise, (points, labels) = math.sqrt(self.variances[NOISE]), self._standard_samples(np.arange(fitted))
        # The noise on the kernel's diagonal makes the loss quadratic beyond the tube, and the box linear again.
        self._box, ones = _OUTLIER / noise, np.ones(fitted)
        kernel = composite(self.weights, self.variances, self.times)
        problem = Problem(kernel, 0.0, 0, 0.0, epsilon=_TUBE * noise, window=self._window, features=points.shape[1])
        self._solver = solver = Solver.fitted(
            problem, Samples(points, labels, -self._box * ones, self._box * ones, ones)
        )
        self._workspace = solver.workspace.address
        self._publish()
        solver.evaluate_with_variance(points[0])  # this completes the factor, which compiled code takes for granted
        self._learn_samples(fitted)

    def _learn_samples(self, first: int) -> None:
        assert self._solver is not None
        for index in range(first, self.held):
            label = self._write_sample(index, self._point)
            self._solver.learn(self._point, label, -self._box, self._box, 1.0)
            self._publish()

    def _standard_samples(self, indexes: Ints) -> tuple[Floats, Floats]:
        points, labels = np.empty((len(indexes), len(self._point))), np.empty(len(indexes))
        self._write_samples(indexes, points, labels)
        return points, labels

    def _thinned(self) -> Ints:
        """The samples that span the operating range: of the two closest, as the kernel sees them, the older goes."""
        count, room = self.held, int(_KEPT * self._window)
        if count <= room:
            return np.arange(count)
        retired = math.ceil(_RETIRED_SHARE * self._window)
        points = self._standard_samples(np.arange(retired, count))[0][:, :-1] * self.weights[CURVED]
        spared = min(_LATEST, room // 4)
        return retired + np.flatnonzero(thin(distances(points), count - retired - room, spared))

    def _still_tags(self) -> Flags:
        still: Flags = self.scaling[INVERSE_SCALE, :-1].reshape(-1, self._tags).max(axis=0) == 0
        return still

    @entry_point
    def _adopt_moments(self) -> None:
        for j in range(len(self._point)):
            adopt_moments(self.moments, self.scaling, j)

    @entry_point
    def _add(self, values: Floats, label: float, tick: float) -> None:
        for j in range(len(values)):
            if math.isnan(self.origin[j]):
                self.origin[j] = values[j]
            offset = values[j] - self.origin[j]
            self.samples[self.held, j] = (
                math.copysign(_LARGEST_SINGLE, offset) if abs(offset) > _LARGEST_SINGLE else offset
            )
            self._point[j] = values[j]
        self.ticks[self.held], self.labels[self.held], self._point[-1] = tick, label, label
        self.held += 1
        update_moments(self.moments, self.scaling, self._point, _SCALE_MEMORY)

    @internal
    def _write_point(self, values: Floats, tick: float) -> None:
        standardise(values, self.scaling, self._point)
        self._point[-1] = tick

    @entry_point
    def _write_sample(self, index: int, point: Floats) -> float:
        """As the solver takes it. Returns its label."""
        scaling, origin, offsets = self.scaling, self.origin, self.samples[index]
        for j in range(len(origin)):
            point[j] = standard(origin[j] + offsets[j], scaling[CENTRE, j], scaling[INVERSE_SCALE, j])
        point[-1] = self.ticks[index]
        return standard(self.labels[index], scaling[CENTRE, -1], scaling[INVERSE_SCALE, -1])

    @entry_point
    def _write_samples(self, indexes: Ints, points: Floats, labels: Floats) -> None:
        for row in range(len(indexes)):
            labels[row] = self._write_sample(indexes[row], points[row])

    @entry_point
    def _publish(self) -> None:
        """The solver's function as it now is, in the label's units. No sample leaves its slot between two refits."""
        w, inverse_scale = attach(self._workspace), self.scaling[INVERSE_SCALE, -1]
        scale = 1 / inverse_scale if inverse_scale else 0.0
        for k in range(len(self._biases)):
            if k == 0 or self.marks[k - 1] == w.held:
                self._biases[k] = self.scaling[CENTRE, -1] + scale * w.bias
                for slot in range(w.extent):
                    self._duals[k, slot] = scale * w.weight[slot]
