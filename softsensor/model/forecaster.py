"""Readings of one tick in, a forecast for each horizon out."""

import math
from collections.abc import Iterator

import msgspec
import numpy as np

from softsensor.config.sensor import SensorConfig
from softsensor.events import Forecast, Score
from softsensor.model.answers import Answers
from softsensor.model.change import TARGET_CHANGES, ChangeModel, MotionLayout
from softsensor.model.estimator import Estimate, Estimator, linear_layers
from softsensor.model.hampel import HampelScreen
from softsensor.model.inputs import Inputs
from softsensor.model.lags import Lags
from softsensor.model.outages import LONG_AGO
from softsensor.model.part import Part, entry_point, internal, laid_out
from softsensor.model.ridge import BayesianRidge
from softsensor.model.scorecard import Scorecard
from softsensor.model.svr import WindowedSvr
from softsensor.model.target import Target
from softsensor.record import Record
from softsensor.state import Floats, Ints, State
from softsensor.times import DAY_MS

# The regressions remember this many readings, or this long if that is more, so that they outlast a quiet night.
_MEMORY = 3000
_MEMORY_MS = 2 * DAY_MS
_SCALE_MEMORIES = 7  # the inputs' scales outlast a week of those nights
_TUNING_ROWS = 2400  # of a record; tuning has no time to look at more
_TUNING_STEPS_A_TICK = 2  # or else one refit. Either takes some milliseconds, and many horizons want them at once
_UNANSWERED = Estimate(math.nan, math.nan, math.nan)


@laid_out
class Forecaster(Part):
    """The estimator gives the target's present level, and a change model for each horizon adds where it is going.

    While the target is not read, its estimate stands in for it, so every horizon carries on from the inputs.
    A tick is two compiled halves, `_observe` and `_forecast`. Between them, whatever is due is solved for.
    """

    VERSION = 5
    STATE = (
        *("lags_ms", "screen", "inputs", "target", "target_lags", "estimator", "change_models", "scorecards"),
        *("tick", "time_ms", "paused_for"),
    )

    inputs: Inputs
    target: Target
    target_lags: Lags
    estimator: Estimator
    change_models: list[ChangeModel]
    scorecards: list[Scorecard]
    tick: int  # counts periods, and never runs backwards
    paused_for: int  # ticks in a row without any fresh reading

    _ridges: list[BayesianRidge]
    _svrs: list[WindowedSvr]
    _answers: Answers
    _filters: int
    _lead: int  # its place in the motion
    # Of this tick.
    _readings: Floats  # the target, then the inputs
    _estimate: Floats  # the three numbers of an `Estimate`
    _motion: Floats
    _level: Floats  # for `target_lags`: the one value, and for how long it was guessed

    def __init__(self, config: SensorConfig, lags_ms: list[int] | None = None) -> None:
        self._config, self._period_ms, self._tags = config, int(config.period), (config.target, *config.inputs)
        self._horizons_ms = [int(horizon) for horizon in config.horizons]
        self._horizons = [horizon // self._period_ms for horizon in self._horizons_ms]
        self.screen, self._readings = HampelScreen(len(self._tags)), np.zeros(len(self._tags))
        self._start_afresh(lags_ms or [int(lag) for lag in config.model.lags_for(config.period)])

    def _start_afresh(self, lags_ms: list[int]) -> None:
        count, window = len(self._config.inputs), self._config.model.window
        self.lags_ms, self.tick, self.paused_for = lags_ms, 0, 0
        self.time_ms: int | None = None
        self._time_constants = time_constants = np.array(lags_ms) / self._period_ms
        memory = max(_MEMORY, _MEMORY_MS / self._period_ms)
        self._filters = max(len(time_constants) - 1, 1)  # the slowest matters only to the level
        self.inputs = Inputs(
            self._readings[1:], time_constants, _SCALE_MEMORIES * memory, linear_layers(time_constants)
        )
        self.target, self.target_lags = Target(TARGET_CHANGES), Lags(1, time_constants, TARGET_CHANGES)
        self.estimator = estimator = Estimator(self.inputs, time_constants, window, memory)
        layout = MotionLayout.of(count, time_constants[: self._filters])
        self.change_models = [ChangeModel(ticks, layout, window, memory) for ticks in self._horizons]
        self.scorecards = [Scorecard(ticks) for ticks in self._horizons]
        of_changes = [ridge for model in self.change_models for ridge in (model.momentum, model.ridge)]
        self._ridges = [estimator.gls.ridge, estimator.static.ridge, *of_changes]
        self._svrs = [estimator.svr, *(model.svr for model in self.change_models)]
        self._answers, self._lead = Answers(self._tags, self._horizons_ms), layout.own - 1
        self._estimate, self._motion, self._level = np.zeros(3), np.zeros(layout.size), np.zeros(2)

    @staticmethod
    def shape(config: SensorConfig) -> State:
        """The settings that a snapshot depends on, by their keys in the configuration."""
        shape = {key: getattr(config, key) for key in ("target", "inputs", "period", "horizons")}
        plain: State = msgspec.to_builtins(shape | {"lags": config.model.lags}, enc_hook=int)
        return plain

    def restore(self, state: State) -> None:
        """A model keeps the lags that it has learned with, also where the default has changed since."""
        if state.get("lags_ms", self.lags_ms) != self.lags_ms:
            self._start_afresh(state["lags_ms"])
        super().restore(state)

    def tune(self, record: Record) -> Iterator[float]:
        """Fit the kernels to a record whose ticks are then stepped through. It yields shares that sum to 1."""
        record = record.select(self._tags)
        values = self.screen.preview(record.trusted)
        labels, ticks = np.where(record.learned, values[:, 0], np.nan), record.time_ms // self._period_ms
        for horizon, svr in zip([None, *self._horizons], self._svrs, strict=True):
            taught = labels
            if horizon is not None:
                later = np.searchsorted(ticks, ticks + max(horizon, 1)).clip(max=len(ticks) - 1)
                taught = np.where(ticks[later] == ticks + max(horizon, 1), labels[later] - labels, np.nan)
            known = np.flatnonzero(~np.isnan(taught))
            rows = known[:: 1 + len(known) // _TUNING_ROWS].copy()
            features = self._svr_features(values, ticks, rows, horizon)
            for share in svr.tune(features, ticks[rows].astype(float), taught[rows], len(known)):
                yield share / len(self._svrs)

    def step(
        self, time_ms: int, inputs: Floats, target: float, learn: bool, is_held: bool = False
    ) -> tuple[Forecast, ...]:
        """NaN is a lost input, or no target reading. Without `learn`, readings are used but nothing is learned.

        With `is_held`, no input has been read in this tick: all are held from earlier ones.
        """
        self._readings[0], self.inputs.readings[:] = target, inputs
        if self.screen.screen(self._readings):
            self._start_afresh(self.lags_ms)  # it has learned from a few readings only
        if self.inputs.note_losses():
            self.inputs.couple()
        steps = 1 if self.time_ms is None else (time_ms - self.time_ms) // self._period_ms
        self.time_ms = time_ms
        if self._observe(steps if 0 < steps < LONG_AGO else LONG_AGO, learn, is_held):
            self._solve()
        self._forecast()
        return self._answers.forecasts()

    def scores(self) -> list[Score]:
        return [card.score(horizon_ms) for card, horizon_ms in zip(self.scorecards, self._horizons_ms, strict=True)]

    def _solve(self) -> None:
        for part in (*self._ridges, *self._svrs):
            if part.is_due:
                part.solve()
        for svr in self._svrs:
            if svr.wants_refit():
                svr.refit()
                return
        waiting = sorted((svr for svr in self._svrs if svr.wants_tuning()), key=lambda svr: svr.tuning_due)
        for svr in waiting[:_TUNING_STEPS_A_TICK]:
            svr.improve_kernel()

    def _svr_features(self, values: Floats, ticks: Ints, rows: Ints, horizon: int | None) -> Floats:
        """What an SVR would read at these rows of a record: the estimator's if there is no horizon."""
        if horizon == 0:  # it has the inputs of the tick that it answers for, and the target of the one before
            values = np.column_stack([values[:, 0], np.roll(values[:, 1:], -1, axis=0)])
        levels, changes = Lags(len(self._tags), self._time_constants, 1).history(values, ticks, rows)
        grid = levels[:, :, 1:]
        if horizon is not None:
            grid = np.hstack([levels[:, :1], changes[:, None], -np.diff(levels[:, : 1 + self._filters], axis=1)])
        return grid.reshape(len(rows), grid.shape[1] * grid.shape[2])

    @entry_point
    def _observe(self, steps: int, learn: bool, is_held: bool) -> bool:
        """Estimate the target before looking at its reading, and then learn. Returns whether a solution is due."""
        inputs, target, estimator = self.inputs, self.target, self.estimator
        self.tick += steps
        self._readings[0] = reading = target.screen(self._readings[0])
        is_read = not math.isnan(reading)
        is_paused = is_held and not is_read
        inputs.advance(steps, is_paused)
        learn = learn and not inputs.are_all_lost()
        if learn and inputs.learn(target.is_lost() and not is_read):
            estimator.rescale()
        value, linear, width = estimator.predict(self.tick, target.spacing)
        # With no news, the estimate is no surer than "no change". It takes a reading to make up for the missed ticks.
        self.paused_for += steps * is_paused
        estimate = self._bounded(Estimate(value, linear, max(width, target.unseen_half_width(self.paused_for))))
        self.paused_for *= is_paused
        self._estimate[0], self._estimate[1], self._estimate[2] = estimate
        inputs.lags.write_motion(self._filters, self._motion[self._lead + 1 :])
        for index in range(len(self.change_models)):
            if not self.change_models[index].horizon:
                self._answer_now(index, estimate)

        self._level[0], self._level[1] = (reading, float(target.missed)) if is_read else (estimate.value, 0.0)
        self.target_lags.advance(self._level[:1], self._level[1:], steps)
        target.note(reading)
        if learn and not is_paused:
            target.learn_variogram(self.target_lags.changes)
        if is_read:
            for card in self.scorecards:
                card.judge(self.tick, reading)
        if is_read and learn:
            inputs.note_label()
            estimator.learn(self.tick, reading)
            for model in self.change_models:
                model.learn(self.tick, reading, target.spacing)
        return self._is_work_due(learn)

    @internal
    def _is_work_due(self, learn: bool) -> bool:
        is_due = False
        for ridge in self._ridges:
            is_due |= ridge.is_due
        for svr in self._svrs:
            is_due |= svr.is_due or (learn and (svr.wants_refit() or svr.wants_tuning()))
        return is_due

    @entry_point
    def _forecast(self) -> None:
        reading, inputs = self._readings[0], self.inputs
        self.estimator.conclude(self.tick, reading, self.target.spacing)
        start = estimate = Estimate(self._estimate[0], self._estimate[1], self._estimate[2])
        if not math.isnan(reading):
            start = Estimate(reading, reading, 0.0)
        for index in range(len(self.change_models)):
            if self.change_models[index].horizon:
                answer = _UNANSWERED
                if not (inputs.are_all_lost() or math.isnan(start.half_width)):
                    answer = self._predict_change(index, start, estimate, not self.target.is_overdue())
                self._issue(index, answer, start.value)

    @internal
    def _answer_now(self, index: int, estimate: Estimate) -> None:
        """One tick after a reading, the target's own momentum says more than the inputs do."""
        answer, last = _UNANSWERED, self.target.last
        if self.tick - self.estimator.read_tick == 1 and self.target.spacing == 1 and not self.paused_for:
            answer = self._predict_change(index, Estimate(last, last, 0.0), estimate, True)
        if math.isnan(answer.half_width):
            answer = estimate
            self.estimator.explain(self.tick, self._answers.amounts[1:])
        self._issue(index, _UNANSWERED if self.inputs.are_all_lost() else answer, last)

    @internal
    def _predict_change(self, index: int, start: Estimate, estimate: Estimate, keep: bool) -> Estimate:
        model, motion = self.change_models[index], self._motion
        self.target_lags.write_motion(self._filters, motion)
        motion[self._lead] = 0.0 if math.isnan(estimate.value) else estimate.linear - start.linear
        answer = model.predict(motion, start, self.inputs.width_factor, self.tick, keep)
        if not math.isnan(answer.half_width):
            model.explain(motion, self._answers.amounts)
        return answer

    @internal
    def _bounded(self, estimate: Estimate) -> Estimate:
        if math.isnan(estimate.half_width):
            return _UNANSWERED
        value = self.target.bounded(estimate.value)
        # The bound may be the one that is wrong.
        width = math.hypot(estimate.half_width, estimate.value - value)
        return Estimate(value, self.target.bounded(estimate.linear), width)

    @internal
    def _issue(self, index: int, answer: Estimate, present: float) -> None:
        card, last, amounts = self.scorecards[index], self.target.last, self._answers.amounts
        value, linear, width = self._bounded(answer)
        # The score is for the target's usual rhythm. In an outage, an old reading is no refuge.
        if not (math.isnan(value) or self.target.is_overdue()):
            card.note(self.tick, value, last)
            if card.overrules(value - last):
                value = last
                for tag in range(len(amounts)):
                    amounts[tag] = 0.0
        self._answers.write(index, Estimate(value, linear, width), present)
