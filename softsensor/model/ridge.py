"""Ridge regression that forgets, and finds a penalty for each feature from the data.

The penalties follow MacKay's evidence updates (automatic relevance determination), one step at each solution. Samples
only add to a Gram matrix, so inputs that are constant or collinear cannot wind it up.
"""

import math

import numpy as np

from softsensor.model.linalg import add_scaled, copy, dot, inverse_factor
from softsensor.model.part import Part, entry_point, internal, laid_out
from softsensor.model.scaling import Scaler
from softsensor.state import Floats
from softsensor.svm.native.simd import LANES
from softsensor.svm.native.struct import Matrix

# A relevance is the prior variance of a weight, as a share of the label's variance.
_FIRST_RELEVANCE = 0.1  # as if ten features explained the label between them
_FREE_RELEVANCE = 1e4  # the constant's, which is not to be penalised
_LEAST_RELEVANCE = 1e-6  # low enough to silence a feature, high enough for it to come back
_POOLING = 0.15  # the pull towards the typical relevance, without which one unlucky solution silences a feature
_PRIOR_FEATURES = 2  # imagined ones of typical relevance in each row and column of a grid, since those are short
# A solution is due when this share of the samples is new, or after so many ticks: the weights are never far behind.
_NEW_SHARE, _TICKS_BETWEEN_SOLUTIONS = 1 / 20, 128
_USUAL_SIZE = 150  # 20 inputs
# In the time units of `Estimator`.
_GLS_BIAS_TIME = 25.0  # as long as a boiler's unmeasured disturbances last
_SMOOTHING_TIME = 4.0  # a bias is the mean of a few errors, or it would carry the noise of one
_GLS_SHARED_TIME, _STATIC_SHARED_TIME = 6.0, 3.0  # samples this close together count as one


@laid_out
class BayesianRidge(Part):
    """Its owner calls `solve` whenever `is_due`."""

    STATE = ("gram", "relevance", "weights", "count", "unsolved_ticks", "overlap", "noise_share")
    SYMMETRIC = ("gram",)

    gram: Matrix  # of the features, then the label; only the lower triangle counts
    relevance: Floats
    weights: Floats
    count: float
    unsolved_ticks: float
    overlap: float  # so many samples share one error
    noise_share: float  # of the label's variance
    is_due: bool
    _tags: int
    _kept: float
    _patience: float

    def __init__(self, size: int, memory: float, tags: int = 0) -> None:
        """`size` counts the constant, which comes first. `memory` is in samples.

        With `tags`, the other features form a grid: a row for each filter, and a column for each of so many tags.
        """
        self._tags, self._kept = tags, 1 - 1 / memory
        # A solution costs the cube of the size and a sample the square; this keeps them in proportion.
        self._patience = _TICKS_BETWEEN_SOLUTIONS * max(1.0, size / _USUAL_SIZE)
        self.gram, self.weights = np.zeros((size + 1, size + 1)), np.zeros(size)
        self.relevance = np.append(_FREE_RELEVANCE, np.full(size - 1, _FIRST_RELEVANCE))
        self.overlap = self.noise_share = 1.0

    @internal
    def learn(self, features: Floats, label: float, spacing: float, shared_ticks: float) -> None:
        """Samples come `spacing` ticks apart, and those within `shared_ticks` of each other share their error.

        Longer feature vectors are read only as far as the weights go.
        """
        gram, size, kept = self.gram, len(self.weights), self._kept
        for i in range(size):  # whole vectors are quicker, though they pass the diagonal
            add_scaled(gram[i, : min(i // LANES * LANES + LANES, size)], kept, features, features[i])
        add_scaled(gram[size, :size], kept, features, label)
        gram[size, size] = kept * gram[size, size] + label * label
        self.count = kept * self.count + 1
        self.overlap = shared_ticks / spacing if shared_ticks > spacing else 1.0
        self.unsolved_ticks += spacing
        self.is_due |= self.unsolved_ticks >= min(self._patience, _NEW_SHARE * self.count)

    @internal
    def rescale(self, scaler: Scaler) -> None:
        gram, size = self.gram, len(self.weights)
        scaler.convert_weights(self.weights)
        scaler.convert_sample(gram[size, :size])
        for i in range(size - 1, 0, -1):  # each row needs the first column above it as it was
            for j in range(i, -1, -1):
                gram[i, j] = scaler.ratio[i] * gram[i, j] + scaler.offset[i] * gram[j, 0]
            scaler.convert_sample(gram[i, : i + 1])
        self.is_due = True

    def solve(self) -> None:
        size = len(self.weights)
        matrix = np.empty((size, size))
        if variance := self._pose(matrix):
            self._fit(inverse_factor(matrix), variance, *np.zeros((3, size)))

    @entry_point
    def _pose(self, matrix: Floats) -> float:
        """Writes the penalised Gram matrix, and returns the label's variance; or 0 if there is nothing to explain."""
        gram, size = self.gram, len(self.weights)
        self.unsolved_ticks, self.is_due = 0.0, False
        if not gram[0, 0] > 0:
            return 0.0
        variance: float = (gram[size, size] - gram[size, 0] ** 2 / gram[0, 0]) / self.count
        if not variance > 1e-12 * gram[size, size] / self.count:
            for j in range(size):
                self.weights[j] = 0.0 if j else gram[size, 0] / gram[0, 0]
            return 0.0
        for i in range(size):
            copy(gram[i, : i + 1], matrix[i])
            matrix[i, i] += self.overlap * self.noise_share / self.relevance[i]
        return variance

    @entry_point
    def _fit(self, whitener: Floats, variance: float, weights: Floats, uncertainty: Floats, typical: Floats) -> None:
        """The last three are zeros to work in."""
        size, moments = len(weights), self.gram[-1]
        for i in range(size):
            row = whitener[i, : i + 1]
            add_scaled(weights[: i + 1], 1.0, row, dot(row, moments))
            for j in range(i + 1):
                uncertainty[j] += row[j] * row[j]
        if not math.isfinite(dot(weights, weights)):
            return
        self._write_typical_logs(typical)
        unexplained, freedom = moments[size], self.count
        for j in range(size):
            penalty = self.overlap * self.noise_share / self.relevance[j]
            determined = min(max(1 - penalty * uncertainty[j], 0.0), 1.0)
            unexplained -= weights[j] * (moments[j] + penalty * weights[j])
            freedom -= determined
            relevance = (weights[j] ** 2 / variance + _POOLING * math.exp(typical[j])) / (determined + _POOLING)
            self.weights[j], self.relevance[j] = weights[j], max(relevance, _LEAST_RELEVANCE)
        # One imagined sample that nothing explains keeps a few real ones from being fitted perfectly.
        imagined = math.exp(-self.count / size) + 1e-5
        self.noise_share = min((max(unexplained, 0.0) / variance + imagined) / (max(freedom, 0.0) + 1), 1.0)

    @internal
    def _write_typical_logs(self, typical: Floats) -> None:
        """In a grid, a feature is likely to matter if others of its tag do, or others of its filter."""
        size, tags = len(typical), self._tags
        self._pool(typical, 1, size, 1, 0)
        typical[0] = typical[1]
        if tags:
            for first in range(1, 1 + tags):
                self._pool(typical, first, size, tags, _PRIOR_FEATURES)
            for first in range(1, size, tags):
                self._pool(typical, first, first + tags, 1, _PRIOR_FEATURES)

    @internal
    def _pool(self, typical: Floats, first: int, stop: int, stride: int, imagined: int) -> None:
        """Move a group's typical logarithms by the mean of what they miss."""
        missed, count = 0.0, imagined
        for j in range(first, stop, stride):
            missed, count = missed + math.log(self.relevance[j]) - typical[j], count + 1
        for j in range(first, stop, stride):
            typical[j] += missed / count


@laid_out
class GlsRidge(Part):
    """Generalised least squares: what the recent bias explains is taken out of each sample before it is learned.

    Otherwise unmeasured disturbances, which last for hours, would be credited to whichever input moved with them.
    """

    STATE = ("ridge", "recent")
    bias_time = _GLS_BIAS_TIME

    ridge: BayesianRidge
    recent: Floats  # the smoothed features, then the label
    _whitened: Floats
    _time_unit: float

    def __init__(self, size: int, inputs: int, memory: float, time_unit: float) -> None:
        self._time_unit = time_unit
        self.ridge = BayesianRidge(size, memory, tags=inputs)
        self.recent, self._whitened = np.zeros(size + 1), np.zeros(size)

    @internal
    def learn(self, features: Floats, label: float, elapsed: float) -> None:
        recent, whitened, unit = self.recent, self._whitened, self._time_unit
        kept, rate = math.exp(-elapsed / _GLS_BIAS_TIME), -math.expm1(-elapsed / _SMOOTHING_TIME)
        for j in range(len(features)):
            whitened[j] = features[j] - kept * recent[j]
            recent[j] += rate * (features[j] - recent[j])
        spacing = min(elapsed, _GLS_BIAS_TIME) * unit
        self.ridge.learn(whitened, label - kept * recent[-1], spacing, _GLS_SHARED_TIME * unit)
        recent[-1] += rate * (label - recent[-1])

    @internal
    def bias(self) -> float:
        return float(self.recent[-1] - dot(self.ridge.weights, self.recent))

    @internal
    def rescale(self, scaler: Scaler) -> None:
        scaler.convert_sample(self.recent[:-1])
        self.ridge.rescale(scaler)


@laid_out
class StaticRidge(Part):
    """On the present inputs alone: so few weights that a few dozen readings find them. Its bias is its recent error."""

    STATE = ("ridge", "bias")
    bias_time = 10.0  # shorter than the others', since its errors are mostly the transients that it cannot see

    ridge: BayesianRidge
    bias: float
    _time_unit: float

    def __init__(self, inputs: int, memory: float, time_unit: float) -> None:
        self._time_unit = time_unit
        self.ridge = BayesianRidge(1 + inputs, memory)

    @internal
    def learn(self, features: Floats, label: float, elapsed: float) -> None:
        self.ridge.learn(features, label, elapsed * self._time_unit, _STATIC_SHARED_TIME * self._time_unit)

    @internal
    def update_bias(self, features: Floats, label: float, elapsed: float) -> None:
        """With the sample that was learned last, once the weights have been solved for."""
        error = label - dot(self.ridge.weights, features)
        self.bias -= math.expm1(-elapsed / _SMOOTHING_TIME) * (error - self.bias)
