"""The members of the estimate as they stood at a target reading, and simulated outages to score them on.

A healthy thermocouple never shows how the estimate fares without it, but a stale copy of the members does. So beside
the live ones stand copies that each ignore the readings for a while, and are scored on those.
"""

import math

import numpy as np

from softsensor.model.intervals import calibrate, half_width, new_table
from softsensor.model.linalg import copy, dot, flat
from softsensor.model.part import Part, internal, laid_out
from softsensor.model.scaling import Scaler
from softsensor.model.stacker import AGE_BANDS, Stacker, age_band, blend
from softsensor.state import Floats
from softsensor.svm.native.struct import IntMatrix, Matrices, Matrix

# Long enough for every filter and bias to have forgotten, and for every waiting sample to have expired.
LONG_AGO = 100_000
LIVE = 0  # the copy that ignores nothing

# Each outage spends most of its time in a band of ages of its own, so that every band is scored all the time.
_OUTAGE_TICKS = np.array([9, 27, 81, 243])
_LEAST_OUTAGE_READINGS = (2, 4, 8, 16)  # for laboratory values, which may come days late
OUTAGES = len(_OUTAGE_TICKS)
_SCORED_PER_OUTAGE = 14  # errors within one outage are much alike
_TREND_INTERVALS = 2.0  # between readings: a trend that was seen over one says little beyond the next two

# In scored errors. The mix has more to find out than the interval, and the size of errors changes sooner than either.
_MIX_MEMORY, _MIX_SCALE_MEMORY, _ERROR_MEMORY = 300, 50, 60.0
_CALIBRATION_RATE = 0.04  # a run of 20 misses doubles the width
# So much of the error's variance is taken to follow the members' spread, up to so many times the usual spread.
# That at most doubles the width, since one wild member need not mean a wrong mix.
_SPREAD_SHARE, _WIDEST_SPREAD = 0.2, 4.0

BIAS, RESIDUAL, TREND = range(3)  # rows of the shifts
# Columns of the clocks: two in ticks, and the others in readings, so that a copy outlasts a real gap.
_TICK, _INTERVAL, _READINGS, _LENGTH, _SCORED = range(5)


@laid_out
class Outages(Part):
    """There is a row for each linear model, and the SVR comes last.

    Each gives two members: as it is, and shifted to pass through the last reading. The first model's also goes on with
    its trend.
    """

    STATE = ("weights", "shifts", "clocks", "stacker", "calibration", "spreads", "stale_mixes", "stale_calibrations")

    # The live members first, and then the copies.
    weights: Matrices
    shifts: Matrices
    clocks: IntMatrix

    stacker: Stacker
    calibration: Matrix
    spreads: Floats  # by band: how far the members usually lie from their mix
    # By outage. A copy must not profit from what its own errors have taught the mix and the interval.
    stale_mixes: Matrices
    stale_calibrations: Matrices

    _bias_times: Floats  # in ticks
    _outage_ticks: Floats
    _members: Floats  # of the copy that was evaluated last
    _first_answer: float  # the first model's own, at this tick

    def __init__(self, size: int, bias_times: Floats, time_unit: float) -> None:
        self._bias_times, self._members = bias_times, np.zeros(2 * len(bias_times))
        self._outage_ticks = _OUTAGE_TICKS * np.geomspace(1, time_unit, OUTAGES)
        self.weights = np.zeros((1 + OUTAGES, len(bias_times) - 1, size))
        self.shifts = np.zeros((1 + OUTAGES, 3, len(bias_times)))
        self.clocks = np.tile([-LONG_AGO, 1, 0, 0, 0], (1 + OUTAGES, 1))  # a copy of no length has not begun
        self.stacker = Stacker(2 * len(bias_times), AGE_BANDS, _MIX_MEMORY, _MIX_SCALE_MEMORY)
        self.calibration, self.spreads = new_table(AGE_BANDS), np.zeros(AGE_BANDS)
        self.stale_mixes = np.array([self.stacker.weights] * OUTAGES)
        self.stale_calibrations = np.array([self.calibration] * OUTAGES)

    @internal
    def estimate(self, features: Floats, svr_value: float, tick: int) -> tuple[float, float, float]:
        """The whole mix, the linear one and the half-width."""
        age = self._evaluate(LIVE, features, svr_value, tick)
        band, self._first_answer = age_band(age), self._members[0]
        value, linear = blend(self.stacker.weights[band], self._members)
        return value, linear, half_width(self.calibration, age) * self._disagreement(value, band)[1]

    @internal
    def score(
        self, features: Floats, svr_values: Floats, tick: int, label: float, width_factor: float, with_live: bool
    ) -> None:
        clocks, spreads = self.clocks, self.spreads
        for which in range(0 if with_live else 1, len(clocks)):
            mix, calibration = self.stacker.weights, self.calibration
            if which != LIVE:
                reading, began, length = clocks[LIVE, _READINGS] + 1, clocks[which, _READINGS], clocks[which, _LENGTH]
                is_due = length > 0 and reading - max(clocks[which, _SCORED], began) >= length / _SCORED_PER_OUTAGE
                if not is_due or reading == began + 1:  # at first, it is no different from the live members
                    continue
                clocks[which, _SCORED] = reading
                mix, calibration = self.stale_mixes[which - 1], self.stale_calibrations[which - 1]
            age = self._evaluate(which, features, svr_values[which], tick)
            band = age_band(age)
            mixed = blend(mix[band], self._members)[0]
            spread, widening = self._disagreement(mixed, band)
            miss, promised = (mixed - label) / (width_factor * widening), half_width(calibration, age)
            self.stacker.learn(band, self._members, label)
            if band:  # one tick after a reading, the SVR is not always asked
                memory = min((self.stacker.counts[band] + 1) / 2, _ERROR_MEMORY) if spreads[band] else 1.0
                spreads[band] += (spread - spreads[band]) / memory
            calibrate(self.calibration[band], age, miss, promised, _ERROR_MEMORY, _CALIBRATION_RATE)

    @internal
    def anchor(self, features: Floats, tick: int, label: float, learned: bool) -> None:
        """Take in a reading, after `estimate`. Linear models that have not learned it follow it with their biases."""
        weights, shifts, clock = self.weights[LIVE], self.shifts[LIVE], self.clocks[LIVE]
        for k in range(len(weights)):
            miss = label - dot(weights[k], features)
            if not learned:
                shifts[BIAS, k] = miss
            shifts[RESIDUAL, k] = miss - shifts[BIAS, k]
        interval = tick - clock[_TICK]
        # After an outage, a miss is no news of a trend.
        is_usual = learned and interval <= 2 * clock[_INTERVAL] and interval < LONG_AGO
        shifts[TREND, 0] = label - self._first_answer if is_usual else 0.0
        clock[_INTERVAL], clock[_TICK], clock[_READINGS] = interval, tick, clock[_READINGS] + 1

    @internal
    def anchor_svr(self, miss: float, learned: bool) -> None:
        self.shifts[LIVE, BIAS, -1], self.shifts[LIVE, RESIDUAL, -1] = (0.0, miss) if learned else (miss, 0.0)

    @internal
    def length_due(self, outage: int, experience: int, spacing: float) -> int:
        """In readings, if this outage should start again; else 0. `experience` counts the readings learned."""
        clocks = self.clocks
        if clocks[LIVE, _READINGS] - clocks[1 + outage, _READINGS] < clocks[1 + outage, _LENGTH]:
            return 0
        length: int = max(round(self._outage_ticks[outage] / spacing), _LEAST_OUTAGE_READINGS[outage])
        # A copy that knows less than it must ignore would say little about the model that follows it.
        return length if 2 * experience >= length else 0

    @internal
    def begin(self, outage: int, length: int) -> None:
        copy(flat(self.weights[LIVE]), flat(self.weights[1 + outage]))
        copy(flat(self.shifts[LIVE]), flat(self.shifts[1 + outage]))
        copy(flat(self.stacker.weights), flat(self.stale_mixes[outage]))
        copy(flat(self.calibration), flat(self.stale_calibrations[outage]))
        for column in range(self.clocks.shape[1]):
            self.clocks[1 + outage, column] = length if column == _LENGTH else self.clocks[LIVE, column]

    @internal
    def rescale(self, scaler: Scaler) -> None:
        for which in range(len(self.weights)):
            for k in range(self.weights.shape[1]):
                scaler.convert_weights(self.weights[which, k])

    @internal
    def _evaluate(self, which: int, features: Floats, svr_value: float, tick: int) -> int:
        """Writes the members of one copy, and returns the age of its last reading."""
        weights, shifts, clock, members = self.weights[which], self.shifts[which], self.clocks[which], self._members
        age: int = min(tick - clock[_TICK], LONG_AGO)
        carried = -_TREND_INTERVALS * math.expm1(-age / (_TREND_INTERVALS * clock[_INTERVAL]))
        for k in range(len(self._bias_times)):
            value = dot(weights[k], features) if k < len(weights) else svr_value
            members[2 * k] = value + shifts[BIAS, k] * math.exp(-age / self._bias_times[k])
            members[2 * k + 1] = members[2 * k] + shifts[RESIDUAL, k] + shifts[TREND, k] * carried
        return age

    @internal
    def _disagreement(self, mixed: float, band: int) -> tuple[float, float]:
        """The members' spread, and a factor for the interval: they part ways where the plant does something new."""
        squares, usual = 0.0, self.spreads[band]
        for value in self._members:
            squares += (value - mixed) ** 2
        spread = math.sqrt(squares / len(self._members))
        ratio = min(spread / usual, _WIDEST_SPREAD) if usual > 0 else 1.0
        return spread, math.sqrt(1 + _SPREAD_SHARE * (ratio**2 - 1))
