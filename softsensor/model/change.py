"""How far the target moves within one horizon, from how it and the inputs have been moving."""

import math
from typing import NamedTuple, Self

import numpy as np

from softsensor.model.estimator import Estimate
from softsensor.model.intervals import calibrate, half_width, new_table
from softsensor.model.linalg import copy, dot
from softsensor.model.part import Part, internal, laid_out
from softsensor.model.ridge import BayesianRidge
from softsensor.model.scaling import INVERSE_SCALE, Scaler, standardise
from softsensor.model.stacker import LINEAR_MIX, Stacker, blend
from softsensor.model.svr import WindowedSvr
from softsensor.model.waiting import Waiting
from softsensor.state import Floats, Ints
from softsensor.svm.native.struct import IntMatrix, Matrix

# A waiting sample holds these five, then its members' answers, and then its motion.
_BASE, _CHANGE, _PROMISED, _WIDTH_FACTOR, _START_VARIANCE, _FIRST_MEMBER = range(6)
_NO_CHANGE, _MOMENTUM, _RIDGE, _LATE_RIDGE, _SVR, _MEMBERS = range(6)
_MOTION = _FIRST_MEMBER + _MEMBERS
TARGET_CHANGES = 6  # the target's own last moves say more than any input's, so more of them are kept

# In labels, at a horizon of one tick. Longer horizons' errors overlap, so these grow with the root of the horizon.
# The mix has the most to find out, and the size of errors changes soonest.
_MIX_MEMORY, _MIX_SCALE_MEMORY, _ERROR_MEMORY, _MOMENTUM_MEMORY = 1000, 500, 40, 300
_CALIBRATION_RATE = 0.03  # a run of 25 misses doubles the width
_SCALE_MEMORIES = 5  # the scales outlast the weights, so that they seldom change under them
# Changes are mostly noise, and overlap, so more samples gain less than they do for the level.
_WINDOW_SHARE, _SVR_STRIDE = 0.75, 4


class MotionLayout(NamedTuple):
    """Of the features: the target's motion, the estimate's lead over the target, and the inputs' motion."""

    own: int  # so many come first and describe the target itself
    size: int
    grid: Ints  # those that the SVR reads, by layer and tag: the present value, the last change, and each filter's step
    lags: Floats  # of those layers, in ticks

    @classmethod
    def of(cls, inputs: int, time_constants: Floats) -> Self:
        filters = len(time_constants)
        own, layers = 2 + TARGET_CHANGES + filters, 2 + filters
        of_target = [0, 1, *range(1 + TARGET_CHANGES, own - 1)]
        grid = np.column_stack([of_target, own + np.arange(layers * inputs).reshape(layers, -1)])
        return cls(own, own + layers * inputs, grid, np.append([0.0, 0.0], time_constants))


@laid_out
class ChangeModel(Part):
    """Mixes no change, the target's own momentum, a ridge regression and an SVR.

    The momentum has few weights and a short memory, so it is of use early, and when the inputs mislead. The
    ridge is also a member of the second level, since its errors and the SVR's cancel best.
    """

    STATE = ("scaler", "momentum", "ridge", "svr", "stacker", "calibration", "usual_start_variance", "waiting")

    scaler: Scaler
    momentum: BayesianRidge
    ridge: BayesianRidge
    svr: WindowedSvr
    stacker: Stacker
    calibration: Matrix
    usual_start_variance: float
    waiting: Waiting
    horizon: int  # in ticks; at 0, the change is from the tick before

    _grid: IntMatrix
    _overlap: float
    _features: Floats
    _svr_features: Floats
    _unkept: Floats

    def __init__(self, horizon: int, layout: MotionLayout, window: int, memory: float) -> None:
        size, span = layout.size, max(horizon, 1)
        self.horizon, self._grid = horizon, layout.grid
        self._overlap = overlap = math.sqrt(span)
        self.scaler = Scaler(size, _SCALE_MEMORIES * memory)
        self.momentum = BayesianRidge(1 + layout.own, _MOMENTUM_MEMORY * overlap)
        self.ridge = BayesianRidge(1 + size, memory)
        self.svr = WindowedSvr(
            layout.lags, layout.grid.shape[1], round(_WINDOW_SHARE * window), max(span / 2, _SVR_STRIDE)
        )
        self.stacker = Stacker(_MEMBERS, 1, _MIX_MEMORY * overlap, _MIX_SCALE_MEMORY * overlap)
        self.calibration, self.waiting = new_table(1), Waiting(horizon, _MOTION + size)
        self._features, self._svr_features = np.ones(1 + size), np.zeros(layout.grid.size)
        self._unkept = np.zeros(_MOTION + size)

    @internal
    def predict(self, motion: Floats, start: Estimate, width_factor: float, tick: int, keep: bool) -> Estimate:
        """`start` is the target's reading, with no width, or else its estimate. With `keep`, the sample waits."""
        waiting, mix = self.waiting, self.stacker.weights[0]
        row = waiting.rows[waiting.reserve(tick + self.horizon)] if keep else self._unkept
        self._write_features(motion)
        members, of_ridge = row[_FIRST_MEMBER:_MOTION], dot(self.ridge.weights, self._features)
        members[_NO_CHANGE], members[_MOMENTUM] = 0.0, dot(self.momentum.weights, self._features)
        members[_RIDGE] = members[_LATE_RIDGE] = of_ridge
        members[_SVR] = self.svr.predict(self._svr_features, tick)
        change, linear = blend(mix, members)
        if mix[-2] > 0:
            linear += (of_ridge - linear) * mix[-2] / (mix[-2] + mix[LINEAR_MIX])
        row[_BASE], row[_CHANGE], row[_PROMISED] = start.value, change, half_width(self.calibration, 1)
        row[_WIDTH_FACTOR], row[_START_VARIANCE] = max(width_factor, self.svr.width_factor), start.half_width**2
        copy(motion, row[_MOTION:])
        # The calibration already holds the usual uncertainty of the start, which between laboratory values is not 0.
        unusual = max(row[_START_VARIANCE] - self.usual_start_variance, 0.0)
        width = math.sqrt((row[_WIDTH_FACTOR] * row[_PROMISED]) ** 2 + unusual)
        return Estimate(start.value + change, start.linear + linear, width)

    @internal
    def explain(self, motion: Floats, amounts: Floats) -> None:
        """Adds what each tag contributes. The ridge speaks for the SVR too: it reads the same features."""
        mix = self.stacker.weights[0]
        self._attribute(self.momentum.weights, mix[LINEAR_MIX] * mix[_MOMENTUM], motion, amounts)
        self._attribute(self.ridge.weights, mix[LINEAR_MIX] * mix[_RIDGE] + mix[-2] + mix[-1], motion, amounts)

    @internal
    def learn(self, tick: int, target: float, spacing: float) -> None:
        slot = self.waiting.due_at(tick)
        if slot < 0:
            return
        row, overlap = self.waiting.rows[slot], self._overlap
        motion, change = row[_MOTION:], target - row[_BASE]
        self.stacker.learn(0, row[_FIRST_MEMBER:_MOTION], change)
        miss = (row[_CHANGE] - change) / row[_WIDTH_FACTOR]
        calibrate(self.calibration[0], 1, miss, row[_PROMISED], _ERROR_MEMORY * overlap, _CALIBRATION_RATE / overlap)
        self.usual_start_variance += (row[_START_VARIANCE] - self.usual_start_variance) / _ERROR_MEMORY
        is_rescaled = self.scaler.learn(motion)
        self._write_features(motion)
        for ridge in (self.momentum, self.ridge):
            if is_rescaled:
                ridge.rescale(self.scaler)
            ridge.learn(self._features, change, spacing, float(max(self.horizon, 1)))
        self.svr.learn(self._svr_features, change, tick - self.horizon)

    @internal
    def _write_features(self, motion: Floats) -> None:
        standardise(motion, self.scaler.scaling, self._features[1:])
        layers, tags = self._grid.shape
        for layer in range(layers):
            for tag in range(tags):
                self._svr_features[layer * tags + tag] = motion[self._grid[layer, tag]]

    @internal
    def _attribute(self, weights: Floats, share: float, motion: Floats, amounts: Floats) -> None:
        """Add what each tag's recent moves do: against its having stood still, at the level of its slowest filter."""
        grid, inverse_scales = self._grid, self.scaler.scaling[INVERSE_SCALE]
        for tag in range(grid.shape[1]):
            level = grid[0, tag]
            if 1 + level >= len(weights):
                return
            for layer in range(1, len(grid)):
                column = grid[layer, tag]
                gain = weights[1 + column] * inverse_scales[column]
                if layer > 1:  # the filters' steps add up to the distance from that level
                    gain += weights[1 + level] * inverse_scales[level]
                if not math.isnan(motion[column]):
                    amounts[tag] += share * gain * motion[column]
