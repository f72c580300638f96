"""The target's present level from the inputs, however long ago it was last read."""

import math
from typing import NamedTuple

import numpy as np

from softsensor.config.model import LONGEST_LAG_PERIODS
from softsensor.model.inputs import Inputs
from softsensor.model.intervals import NORMAL_DEVIATIONS
from softsensor.model.kalman import KalmanParameters, KalmanRegression
from softsensor.model.linalg import add_scaled, copy, flat
from softsensor.model.outages import BIAS, LIVE, LONG_AGO, OUTAGES, Outages
from softsensor.model.part import Part, internal, laid_out
from softsensor.model.ridge import GlsRidge, StaticRidge
from softsensor.model.scaling import INVERSE_SCALE, standardise
from softsensor.model.stacker import age_band
from softsensor.model.svr import WindowedSvr
from softsensor.state import Floats
from softsensor.svm.native.struct import Matrix

# One filter reads every lag and drifts slowly, for smooth targets. One reads the present inputs, for changing ground.
_SMOOTH = KalmanParameters(prior=250.0, drift=1e-6, bias_variance=100.0, bias_time=30.0)
_CHANGING = KalmanParameters(prior=10.0, drift=1e-3, bias_variance=3.0, bias_time=10.0)
_GLS, _STATIC = 2, 3  # their rows, after those two
_SVR_BIAS_TIME = 30.0  # it has a bias only while learning is off
# Once so many readings have given the mix a start, every third tells it enough. That still reaches each band of ages.
_EAGER_READINGS, _SCORING_STRIDE = 600, 3
# Fewer readings hold too few outages to show how wildly a young kernel can extrapolate, so its part is phased in.
_PROVING_READINGS = 250
# An input's gain is trusted to this share outside the range of the labels: a square law's, when the flow grows by half.
_GAIN_ERROR = 0.25
_FARTHEST = 1000.0  # standard deviations; an interval that allows for more says no more, and might overflow
_GAUGING_STRIDE = 4  # ticks; the predictive variance costs more than the prediction, and moves slowly


class Estimate(NamedTuple):
    value: float
    linear: float
    half_width: float  # NaN while warming up


def linear_layers(time_constants: Floats) -> int:
    """The fastest filter is so like the present value that it costs the linear models more than it gives them."""
    return max(len(time_constants), 2)


@laid_out
class Estimator(Part):
    """Mixes the SVR with four linear models. A tick calls `predict`, then maybe `learn`, and last `conclude`.

    The linear models' time constants count in a unit that is a fixed share of the longest lag. That is one tick for a
    boiler read each minute, so the same models serve any period.
    """

    STATE = (
        *("linear_models", "svr", "outages", "read_levels", "read_tick", "unanchored"),
        *("origin", "count", "learned_tick"),
    )

    kalmans: list[KalmanRegression]
    gls: GlsRidge
    static: StaticRidge
    svr: WindowedSvr
    outages: Outages
    read_levels: Matrix  # the inputs' levels at the last reading
    read_tick: int
    unanchored: float  # that reading, until the SVR's members pass through it; then NaN
    origin: float  # the first reading; the linear models learn differences from it, which keeps their precision
    count: int
    learned_tick: int

    _inputs: Inputs
    _time_unit: float
    # Of this tick.
    _features: Floats
    _svr_values: Floats
    _width_factor: float
    _is_scoring: bool
    _elapsed: float  # time units since the reading that was learned before
    _mixed_weights: Floats
    _read_features: Floats

    def __init__(self, inputs: Inputs, time_constants: Floats, window: int, memory: float) -> None:
        """`time_constants` are in ticks, and `memory` in target readings."""
        self._inputs, tags = inputs, len(inputs.readings)
        self._time_unit = unit = max(1.0, float(time_constants[-1]) / LONGEST_LAG_PERIODS)
        size = 1 + tags * linear_layers(time_constants)
        self.kalmans = [KalmanRegression(size, _SMOOTH), KalmanRegression(1 + tags, _CHANGING)]
        self.gls, self.static = GlsRidge(size, tags, memory, unit), StaticRidge(tags, memory, unit)
        self.linear_models: list[KalmanRegression | GlsRidge | StaticRidge] = [*self.kalmans, self.gls, self.static]
        self.svr = WindowedSvr(np.append(0.0, time_constants), tags, window, marks=OUTAGES)
        bias_times = [*(model.bias_time for model in self.linear_models), _SVR_BIAS_TIME]
        self.outages = Outages(size, unit * np.array(bias_times), unit)
        self.read_levels, self.unanchored = np.full_like(inputs.lags.levels, np.nan), math.nan
        self.read_tick = self.learned_tick = -LONG_AGO
        self._features, self._read_features, self._mixed_weights = np.ones((3, size))
        self._svr_values = np.zeros(1 + OUTAGES)

    @internal
    def predict(self, tick: int, spacing: float) -> Estimate:
        """Readings come `spacing` ticks apart."""
        inputs, svr, age = self._inputs, self.svr, tick - self.read_tick
        levels = flat(inputs.lags.levels)
        self._write_features(inputs.lags.levels, self._features)
        # One tick after a reading the SVR can add next to nothing, so it is asked only in order to score it.
        is_routine = age == 1 and spacing == 1
        self._is_scoring = not is_routine or self.count < _EAGER_READINGS or tick % _SCORING_STRIDE == 0
        if self._is_scoring:
            svr.predict(levels, tick)
            for k in range(len(svr.answers)):
                self._svr_values[k] = svr.answers[k] - self.origin
        if not is_routine:
            self._anchor_svr()
            if age % _GAUGING_STRIDE == 1:
                svr.gauge(levels)
        self._width_factor = max(inputs.width_factor, svr.width_factor)
        value, linear, promised = self.outages.estimate(
            self._features, 0.0 if is_routine else self._svr_values[LIVE], tick
        )
        share = 0.0 if is_routine else min(self.count / _PROVING_READINGS, 1.0)
        width = self._width_factor * promised
        if age > 1:  # no reading makes up for what is wrong with the inputs
            width = self._widened(width, age)
        return Estimate(self.origin + linear + share * (value - linear), self.origin + linear, width)

    @internal
    def learn(self, tick: int, target: float) -> None:
        features = self._features
        if not self.count:
            self.origin, self._is_scoring = target, False
        elif self._is_scoring:
            # After a spell without learning, the live members are not what they usually are at this age.
            is_usual = self.read_tick == self.learned_tick
            self.outages.score(features, self._svr_values, tick, target - self.origin, self._width_factor, is_usual)
        label, self._elapsed = target - self.origin, (tick - self.learned_tick) / self._time_unit
        self.count, self.learned_tick = self.count + 1, tick
        for kalman in self.kalmans:
            kalman.learn(features, label, self._elapsed)
        self.gls.learn(features, label, self._elapsed)
        self.static.learn(features, label, self._elapsed)
        self.svr.learn(flat(self._inputs.lags.levels), target, tick)

    @internal
    def conclude(self, tick: int, target: float, spacing: float) -> None:
        """Once the ridges and the SVR are solved: pass through the reading, if there is one, learned or not."""
        outages, label, is_learned = self.outages, target - self.origin, tick == self.learned_tick
        self._publish_weights()
        if math.isnan(target):
            return
        if is_learned:
            self.static.update_bias(self._features, label, self._elapsed)
            biases = outages.shifts[LIVE, BIAS]
            for row in range(len(self.kalmans)):
                biases[row] = self.kalmans[row].state[-1]
            biases[_GLS], biases[_STATIC] = self.gls.bias(), self.static.bias
        outages.anchor(self._features, tick, label, is_learned)
        copy(flat(self._inputs.lags.levels), flat(self.read_levels))
        self.read_tick, self.unanchored = tick, target
        for outage in range(OUTAGES if is_learned and self._is_scoring else 0):
            length = outages.length_due(outage, self.count, spacing)
            if length:
                self._anchor_svr()
                outages.begin(outage, length)
                self.svr.mark(outage)

    @internal
    def explain(self, tick: int, amounts: Floats) -> None:
        """Adds what each input's move since the last reading does to the linear mix."""
        self._mix_weights(tick - self.read_tick)
        self._write_features(self.read_levels, self._read_features)
        for j in range(1, len(self._features)):
            amounts[(j - 1) % len(amounts)] += self._mixed_weights[j] * (self._features[j] - self._read_features[j])

    @internal
    def rescale(self) -> None:
        scaler = self._inputs.scaler
        for kalman in self.kalmans:
            kalman.rescale(scaler)
        self.gls.rescale(scaler)
        self.static.ridge.rescale(scaler)
        self.outages.rescale(scaler)
        self._publish_weights()

    @internal
    def _publish_weights(self) -> None:
        weights = self.outages.weights[LIVE]
        for row in range(len(self.kalmans)):
            copy(self.kalmans[row].state[:-1], weights[row])
        copy(self.gls.ridge.weights, weights[_GLS])
        copy(self.static.ridge.weights, weights[_STATIC])

    @internal
    def _write_features(self, levels: Floats, features: Floats) -> None:
        """After the constant: the present values, and the slowest filters."""
        scaling, tags = self._inputs.scaler.scaling, levels.shape[1]
        layers = (len(features) - 1) // tags
        for layer in range(layers):
            standardise(levels[layer - layers if layer else 0], scaling, features[1 + layer * tags :])

    @internal
    def _mix_weights(self, age: int) -> None:
        mix, weights = self.outages.stacker.weights[age_band(age)], self.outages.weights[LIVE]
        for row in range(len(weights)):
            add_scaled(self._mixed_weights, 1.0 if row else 0.0, weights[row], mix[2 * row] + mix[2 * row + 1])

    @internal
    def _widened(self, half_width: float, age: int) -> float:
        """For inputs that are lost or held back, and for those that have gone where no label has been."""
        inputs, from_errors, from_gains = self._inputs, 0.0, 0.0
        inputs.gauge_errors(age)
        self._mix_weights(age)
        for j in range(len(inputs.errors)):
            gain, inverse_scale = 0.0, inputs.scaler.scaling[INVERSE_SCALE, j]
            for feature in range(1 + j, len(self._features), len(inputs.errors)):
                gain += self._mixed_weights[feature]
            beyond = min(inputs.beyond_labels(j), abs(inputs.lags.levels[0, j] - self.read_levels[0, j]))
            from_errors += (gain * min(inputs.errors[j] * inverse_scale, _FARTHEST)) ** 2
            from_gains += (_GAIN_ERROR * gain * min(beyond * inverse_scale, _FARTHEST)) ** 2
        # The calibration has seen some extrapolation too, so the two do not add up.
        calibrated = max(half_width, NORMAL_DEVIATIONS * math.sqrt(from_gains))
        return math.hypot(calibrated, NORMAL_DEVIATIONS * math.sqrt(from_errors))

    @internal
    def _anchor_svr(self) -> None:
        """Put off until it is needed, since most readings are followed by another."""
        if not math.isnan(self.unanchored):
            miss = self.unanchored - self.svr.predict(flat(self.read_levels), self.read_tick)
            self.outages.anchor_svr(miss, self.read_tick == self.learned_tick)
            self.unanchored = math.nan
