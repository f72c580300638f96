"""What a straight line misses of the target, and the doubt about that: a Gaussian process with the model's kernel.

The kernel's terms in time take up coal, weather and drift while it learns. It answers as if from far ahead, where
those have faded, so an answer depends on the operating point alone.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from softsensor.jit import compiled
from softsensor.model.kernel import CURVED, DRIFT, LINEAR, NOISE, ProcessKernel, composite, distances, rate_after, thin
from softsensor.model.linalg import dot, inverse_factor
from softsensor.state import Floats, Stateful

# An answer costs the square of this many rows. The line, which has learned every block, does the rest.
_MOST_ROWS = 256
# These of them are spread evenly over the baseline, and stay. The others are thinned to span the operating range.
_ANCHORS = 96
# Neighbouring blocks are much alike, so a turn offers only about this many.
_ROWS_A_TURN = 64
_FEWEST_ANCHORS = 24  # with fewer, their mean is noisier than what it corrects
# A step takes under a millisecond. The steps shrink to their lasting size within the ten turns of the first two days.
_TUNING_ROWS, _STEPS_A_TURN, _FIRST_STEPS = 128, 8, 80
# The kernel's priors count in minutes of a boiler. Block means have lost its fastest upsets, so they are set slower.
_TIME_UNIT = 0.3
_FAR_FUTURE = 1e12


class _Posterior(NamedTuple):
    kernel_rows: Callable[[Floats], Floats]
    whitener: Floats
    duals: Floats  # in the target's unit
    prior: Floats  # the variance at the centre, then its growth with the square of each feature
    baseline_mean: float
    baseline_variance: float


class GaussianProcess(Stateful):
    """A row is a block's means, its lagged means and its number. Rows are oldest first."""

    STATE = ("kernel", "recent", "vetting", "window", "anchors", "blocks")
    RESIZABLE = ("recent", "vetting", "window", "anchors")

    def __init__(self, count: int) -> None:
        self.kernel = ProcessKernel(2, count, _TIME_UNIT)
        self.recent = self.vetting = self.window = self.anchors = np.zeros((0, 2 * count + 1))
        self.blocks = 0
        self.set_scaling(*np.zeros((3, count)))

    def set_scaling(self, mean: Floats, inverse_scale: Floats, line: Floats) -> None:
        """A tag with no inverse scale is not read. A block's means times `line` are what is to be explained."""
        self._centre = np.append(np.tile(mean, 2), 0.0)
        self._inverse_scale, self._line = np.append(np.tile(inverse_scale, 2), 1.0), line
        self._posterior: _Posterior | None = None

    def note(self, block: Floats, blocks_a_turn: int) -> None:
        self.blocks += 1
        if self.blocks % max(blocks_a_turn // _ROWS_A_TURN, 1) == 0:
            self.recent = np.vstack([self.recent, np.append(block, self.blocks)])

    def turn_over(self, to_baseline: bool) -> None:
        """Learn the rows that have been vetted, and begin to vet the recent ones."""
        vetted, self.vetting, self.recent = self.vetting, self.recent, self.recent[:0]
        if to_baseline and len(vetted):
            rows = np.vstack([self.anchors, vetted])
            is_anchor = np.zeros(len(rows), np.bool_)
            is_anchor[np.searchsorted(rows[:, -1], np.linspace(rows[0, -1], rows[-1, -1], _ANCHORS))] = True
            self.anchors, vetted = rows[is_anchor], rows[~is_anchor]
        self.window, self._posterior = _in_order(self.window, vetted), None
        if (excess := len(self.window) + len(self.anchors) - _MOST_ROWS) > 0:
            features = self._points(np.vstack([self.window, self.anchors]))[:, :-1] * self.kernel.weights[CURVED]
            self.window = self.window[thin(distances(features), excess, len(self.anchors))[: len(self.window)]]
        if (samples := self._samples()) is not None:
            self._tune(*samples[:2])

    def discard_unvetted(self) -> None:
        self.recent = self.vetting = self.recent[:0]

    def forget_rows(self) -> None:
        self.recent = self.vetting = self.window = self.anchors = self.recent[:0]
        self._posterior = None

    def predict(self, block: Floats) -> tuple[float, float]:
        """How much further the target is above the line here than over the baseline, and how many times less sure."""
        self._posterior = known = self._posterior or self._condition()
        if known is None:
            return 0.0, 1.0
        point = _far_point(block, self._centre, self._inverse_scale)
        mean, variance = _answer(known.kernel_rows(point)[0], point[0], known.whitener, known.duals, known.prior)
        return mean - known.baseline_mean, (max(variance, 0.0) / known.baseline_variance) ** 0.5

    def _points(self, rows: Floats) -> Floats:
        points: Floats = np.nan_to_num((rows - self._centre) * self._inverse_scale)
        return points

    def _samples(self) -> tuple[Floats, Floats, float] | None:
        """Standardised points and labels, and the labels' scale."""
        if len(self.anchors) < _FEWEST_ANCHORS:
            return None
        rows = _in_order(self.window, self.anchors)
        labels = np.nan_to_num(rows - self._centre)[:, : len(self._line)] @ self._line
        scale = float(labels.std())
        return (self._points(rows), labels / scale, scale) if scale else None

    def _tune(self, points: Floats, labels: Floats) -> None:
        stride = -(-len(labels) // _TUNING_ROWS)
        for _ in range(_STEPS_A_TURN):
            part, rate = slice(self.kernel.steps % stride, None, stride), rate_after(self.kernel.steps / _FIRST_STEPS)
            self.kernel.improve(points[part, :-1], points[part, -1], labels[part], rate)

    def _condition(self) -> _Posterior | None:
        if (samples := self._samples()) is None:
            return None
        (points, labels, scale), variances, weights = samples, self.kernel.variances, self.kernel.weights
        kernel_rows = composite(weights, variances, self.kernel.times).against(points)
        whitener = inverse_factor(kernel_rows(points) + variances[NOISE] * np.eye(len(labels)))
        duals = scale * (whitener.T @ (whitener @ labels))
        of_line = variances[LINEAR] + variances[DRIFT]
        prior = np.append(1 + variances.sum() - of_line, of_line * weights[LINEAR] ** 2)
        anchors = self._points(self.anchors)
        anchors[:, -1] = _FAR_FUTURE
        pairs = zip(kernel_rows(anchors), anchors, strict=True)
        answers = np.array([_answer(row, point, whitener, duals, prior) for row, point in pairs])
        usual = max(float(np.median(answers[:, 1])), float(variances[NOISE]))
        return _Posterior(kernel_rows, whitener, duals, prior, float(answers[:, 0].mean()), usual)


def _in_order(*parts: Floats) -> Floats:
    rows = np.vstack(parts)
    return rows[np.argsort(rows[:, -1])]


@compiled()
def _far_point(block: Floats, centre: Floats, inverse_scale: Floats) -> Floats:
    point = np.full((1, len(centre)), _FAR_FUTURE)
    for column, value in enumerate(block.ravel()):
        feature = (value - centre[column]) * inverse_scale[column]
        point[0, column] = 0.0 if np.isnan(feature) else feature
    return point


@compiled()
def _answer(row: Floats, point: Floats, whitener: Floats, duals: Floats, prior: Floats) -> tuple[float, float]:
    """The mean and the variance of a new label (Rasmussen and Williams, equations 2.25 and 2.26)."""
    variance = prior[0]
    for column in range(len(prior) - 1):
        variance += prior[1 + column] * point[column] ** 2
    for index in range(len(row)):
        variance -= dot(whitener[index, : index + 1], row) ** 2
    return dot(row, duals), variance
