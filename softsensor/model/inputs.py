"""The inputs as the learners see them: scaled, with wild values held back and lost ones substituted."""

import math

import numpy as np

from softsensor.model.lags import Lags
from softsensor.model.linalg import add_scaled, dot
from softsensor.model.part import Part, entry_point, internal, laid_out
from softsensor.model.scaling import COUNT, LIMIT, MEAN, SETTLED_COUNT, VARIANCE, Scaler
from softsensor.state import Flags, Floats
from softsensor.svm.native.struct import Matrix

# Relations between inputs change slowly, so every tick need not be counted.
_COVARIANCE_STRIDE = 8
# Keeps near-copies among the inputs from amplifying each other's noise in a substitute.
_SUBSTITUTE_RIDGE = 0.05
_FAMILIAR_DEVIATIONS = 3.0  # ordinary running stays within so many
# The variance of an answer triples if all inputs are lost, and doubles if all are two deviations past the familiar.
_LOST_VARIANCE, _UNFAMILIAR_VARIANCE = 2.0, 1 / 4


@laid_out
class Inputs(Part):
    STATE = ("scaler", "covariance", "counted", "lags", "lost_for", "lost", "couplings", "labelled_range")
    RESIZABLE = ("couplings",)
    SYMMETRIC = ("covariance",)

    scaler: Scaler
    covariance: Matrix
    counted: int
    lags: Lags
    lost_for: Floats  # ticks, in which it was lost or all readings paused
    lost: Flags
    couplings: Matrix  # how each lost input follows the others
    labelled_range: Matrix  # the lowest and the highest value that a label has been learned with

    # Of this tick.
    readings: Floats
    width_factor: float  # for intervals, since inputs are lost or unfamiliar
    errors: Floats  # see `gauge_errors`

    _memory: float
    _slowest: float
    _values: Floats
    _moves: Floats
    _guessed_for: Floats

    def __init__(self, readings: Floats, time_constants: Floats, memory: float, layers: int) -> None:
        """The owner writes each tick's `readings`; NaN is a lost input. The linear models make `layers` of features."""
        self.readings, size = readings, len(readings)
        self._memory, self._slowest = memory, time_constants[-1]
        self.scaler, self.lags = Scaler(size, memory, layers), Lags(size, time_constants, kept_changes=1)
        self.covariance, self.couplings = np.zeros((size, size)), np.zeros((0, size))
        self.lost, self.labelled_range = np.zeros(size, np.bool_), np.repeat([[np.inf], [-np.inf]], size, axis=1)
        self.lost_for, self.errors, self._values, self._moves, self._guessed_for = np.zeros((5, size))

    @entry_point
    def note_losses(self) -> bool:
        """Call it first at each tick. It returns whether other inputs are lost than before: then call `couple`."""
        has_changed = False
        for j in range(len(self.lost)):
            has_changed |= self.lost[j] != math.isnan(self.readings[j])
            self.lost[j] = math.isnan(self.readings[j])
        return has_changed

    def couple(self) -> None:
        lost, spread = self.lost, np.sqrt(self.covariance.diagonal())
        guides = ~lost & (spread > 0)
        scaled = self.covariance[:, guides] / spread[guides]
        correlation = scaled[guides] / spread[guides, None] + _SUBSTITUTE_RIDGE * np.eye(guides.sum())
        self.couplings = np.zeros((lost.sum(), len(lost)))
        self.couplings[:, guides] = np.linalg.solve(correlation, scaled[lost].T).T / spread[guides]

    @internal
    def advance(self, steps: int, is_paused: bool) -> None:
        """A wild reading waits until the scale has grown to include it: by then the weights have shrunk to match."""
        readings, values, moves, moments = self.readings, self._values, self._moves, self.scaler.moments
        previous, unfamiliarity = self.lags.levels[0], 0.0
        for j in range(len(readings)):
            values[j] = previous[j] if self.lost[j] else readings[j]
            if not self.lost[j] and moments[COUNT, j] > SETTLED_COUNT and readings[j] != moments[MEAN, j]:
                distance = abs(readings[j] - moments[MEAN, j]) / math.sqrt(moments[VARIANCE, j])
                unfamiliarity += max(min(distance, LIMIT) - _FAMILIAR_DEVIATIONS, 0.0) ** 2
                if distance > LIMIT:
                    values[j] = previous[j]
            moves[j] = _or_zero(values[j] - previous[j])
        row = 0
        for j in range(len(readings)):
            is_guessed = self.lost[j] or is_paused
            self._guessed_for[j] = 0.0 if is_guessed else self.lost_for[j]
            self.lost_for[j] = self.lost_for[j] + steps if is_guessed else 0.0
            if self.lost[j]:  # it carries on from its last value, moving as the others imply
                values[j] += dot(self.couplings[row], moves)
                row += 1
        self.lags.advance(values, self._guessed_for, steps)
        self.width_factor = math.sqrt(1 + (_LOST_VARIANCE * row + _UNFAMILIAR_VARIANCE * unfamiliarity) / len(readings))

    @internal
    def are_all_lost(self) -> bool:
        return len(self.couplings) == len(self.lost)

    @internal
    def gauge_errors(self, ticks: int) -> None:
        """How far the values in use may have strayed within so many ticks, for inputs that are lost or held back."""
        row = 0
        for j in range(len(self.errors)):
            if self.lost[j]:
                unexplained = max(self.covariance[j, j] - dot(self.couplings[row], self.covariance[j]), 0.0)
                # Two independent values differ by twice the variance, which an input takes its slowest lag to reach.
                share = -2 * math.expm1(-min(self.lost_for[j], ticks) / self._slowest)
                self.errors[j], row = math.sqrt(share * unexplained), row + 1
            else:
                self.errors[j] = abs(self.readings[j] - self.lags.levels[0, j])

    @internal
    def beyond_labels(self, j: int) -> float:
        """How far an input is outside the range in which its effect has been seen."""
        value, lowest, highest = self.lags.levels[0, j], self.labelled_range[0, j], self.labelled_range[1, j]
        return float(max(0.0, value - highest, lowest - value)) if lowest <= highest else 0.0

    @internal
    def note_label(self) -> None:
        for j, value in enumerate(self.lags.levels[0]):
            if not self.lost[j]:
                self.labelled_range[0, j] = min(self.labelled_range[0, j], value)
                self.labelled_range[1, j] = max(self.labelled_range[1, j], value)

    @internal
    def learn(self, is_outage: bool) -> bool:
        """Returns whether the scaling has changed.

        It does not in an outage: a wider scale shrinks the weights, and no label would come to restore them.
        """
        is_rescaled = not is_outage and self.scaler.learn(self.readings)
        self.counted += 1
        if self.counted % _COVARIANCE_STRIDE == 0:
            rate, deviations = _COVARIANCE_STRIDE / min(self.counted, self._memory), self._moves
            for j in range(len(deviations)):
                deviations[j] = math.sqrt(rate) * _or_zero(self.lags.levels[0, j] - self.scaler.moments[MEAN, j])
            for i in range(len(deviations)):
                add_scaled(self.covariance[i], 1 - rate, deviations, deviations[i])
        return is_rescaled


@internal
def _or_zero(value: float) -> float:
    return 0.0 if math.isnan(value) else value
