"""Runs the screen and the drift monitor, and keeps the corrections, each of which must go on earning its place."""

import math

import numpy as np

from softsensor.config import SensorConfig
from softsensor.state import Flags, Floats, State, Stateful
from softsensor.watch import screen
from softsensor.watch.chart import FAST, FAST_BLOCKS, ControlChart
from softsensor.watch.drift import DriftMonitor
from softsensor.watch.isolation import Departure, isolate
from softsensor.watch.record_array import RecordArray
from softsensor.watch.reference import Residuals

# A correction is dropped when the levels are this much likelier without it, as a logarithm: about 150 to 1.
_REFUTED = 5.0
# A plant's disturbances last about a shift, so it takes this many blocks to make one independent piece of evidence.
_BLOCKS_A_SAMPLE = 48
# Doubt about an unexplained change moves this share of the way to what a block shows, and fades in a day at the latest.
_VERIFIED_SHARE, _FADING_SHARE = 0.3, 0.01


class Detectors(Stateful):
    STATE = ("screen", "drift", "refutation")

    def __init__(self, config: SensorConfig) -> None:
        self._tags = config.all_tags
        self._modelled = 1 + len(config.inputs)
        self.screen = screen.Screen(config)
        self.steps = self.screen.steps
        self.drift = DriftMonitor(config, self.screen.block_ms, self.steps.model)
        self.offset: Floats = self.steps.tags["offset"]
        self._unverified = self.steps.tags["unverified"]
        self.refutation = np.zeros(len(self._tags))  # a CUSUM of the evidence against each correction
        self.departure: Departure | None = None  # one that no instrument has been named for
        self.total_departure: float | None = None
        self.tainted_since_ms: int | None = None  # the model was given wrong readings since then

    def observe(self, time_ms: int, readings: Floats, fresh: Flags, running: bool, learn: bool) -> tuple[Floats, int]:
        """The readings as far as they can be trusted, and the screen's signals."""
        self.tainted_since_ms = None
        is_trusting = self.drift.is_commissioning
        values, signals = self.screen.observe(time_ms, readings, fresh, running, learn, is_trusting)
        if signals & screen.ROW_TO_LEARN and self.steps.model.learn():
            self.steps.fade()
            self.calibrate_steps()
        if signals & screen.JUST_FROZEN:
            for index in self.screen.newly_frozen(time_ms):
                values[index] = np.nan
                self._taint(index, int(self.screen.lines["since_ms"][index]) + 1)
            if is_trusting:
                self.screen.accept_flat_inputs()
        if signals & screen.TRIAL_OVER:
            for index in self.steps.due():
                self._close_trial(index, values, running)
        if (means := self.screen.take_block()) is not None:
            self._act_on(self.drift.observe(time_ms, means, learn, bool(self.offset[0])))
        return values, signals

    def observe_label(self, time_ms: int, label: float, learn: bool) -> None:
        """A late target reading."""
        self.screen.believe(0, label, learn)
        residuals = self.drift.observe_label(time_ms, label - self.offset[0], learn, bool(self.offset[0]))
        if residuals is not None:
            self._act_on(residuals)

    def finish_commissioning(self) -> None:
        for index in np.flatnonzero(self.steps.tags["jump"]).tolist():
            self.steps.dismiss(index)
        self.screen.finish_commissioning()
        self.drift.finish_commissioning()
        self.calibrate_steps()

    def correct_ramp(self, index: int, size: float, onset_ms: int) -> None:
        tag = self.steps.tags.records[index]
        if not tag["offset"]:
            tag["onset_ms"], tag["is_ramp"] = onset_ms, True
        self.steps.correct(index, tag["offset"] + size)
        self.drift.start_again(of_target=index == 0)
        # An input's ramp is named while it is small, and undoing days of learning would do more harm than it did.
        if index == 0:
            self._taint(index, onset_ms)

    def take_stock(self) -> None:
        """Work out again what follows from the state."""
        found, judge = isolate(self.drift), self.drift.judge
        self.departure = found if found is not None and len(found.suspects) != 1 else None
        level = judge["level"][judge.speed_of(0), 0]
        self.total_departure = float(level) if judge["onset_ms"][FAST, 0] else None

    def calibrate_steps(self) -> None:
        self.steps.calibrate(self.drift.reference.unexplained, self.drift.reference.spread)

    def unverified_change(self) -> float:
        """How much of the target's recent change nothing explains, nor has its level borne out."""
        return float(self._unverified[0])

    def correction_doubt(self) -> float:
        """The standard deviation of what is taken off the target. A jump on trial is as likely to be real as not."""
        tag = self.steps.tags.records[0]
        noise = self._twin_doubt() if tag["is_ramp"] else min(tag["deviation"], abs(tag["offset"]))
        return math.hypot(tag["jump"] / 2, noise if tag["offset"] else 0.0)

    def reckoned(self) -> float:
        """Where the inputs have taken a frozen target; NaN if that is not known.

        Controls that read a frozen thermocouple wind away and take the steam with them. A model that was learned with
        the loop closed expects the set point; the model of changes knows what the actuators do.
        """
        is_known = self.screen.lines["frozen"][0] and self.steps.model.gains() is not None
        return float(self.steps.tags["level"][0]) if is_known else math.nan

    def stand_in(self, values: Floats) -> tuple[float, float]:
        """What a lost target would read by its twins, and the doubt of that; NaN without one."""
        reference = self.drift.reference
        implied = (values - reference.baseline)[reference.twins[0]] + reference.baseline[0]
        known = implied[~np.isnan(implied)]
        return (float(known.mean()), self._twin_doubt()) if len(known) else (math.nan, 0.0)

    def rebaseline(self, running: bool) -> None:
        """Ordered in an overhaul, it must not make the stop a part of normal operation."""
        for index in np.flatnonzero(self.offset).tolist():
            if not self.steps.tags["is_ramp"][index]:
                self.steps.excuse(index, float(self.offset[index]))
            self.steps.correct(index, 0.0)
        self.refutation[:] = 0.0
        self.steps.tags["unverified"][:] = 0.0
        if running:
            self.screen.accept_flat_inputs()
            self.screen.accept_position()
        self.drift.rebaseline()
        self.calibrate_steps()
        self.take_stock()

    def facts(self) -> State:
        tags, lines = self.steps.tags, self.screen.lines

        def by_tag(columns: RecordArray, names: tuple[str, ...]) -> State:
            """Of the tags for which the first of these is set."""
            indices = np.flatnonzero(columns[names[0]])
            return {self._tags[index]: {name: columns[name][index].item() for name in names} for index in indices}

        return {
            "baseline": self.drift.facts(),
            "corrections": by_tag(tags, ("offset", "onset_ms", "is_ramp")),
            "habits": by_tag(tags, ("habit",)),
            "frozen": by_tag(lines, ("frozen", "value", "since_ms", "repeats")),
        }

    def restore_facts(self, facts: State) -> None:
        for kind, columns in (
            ("corrections", self.steps.tags),
            ("habits", self.steps.tags),
            ("frozen", self.screen.lines),
        ):
            for index, tag in enumerate(self._tags):
                for name, value in facts[kind].get(tag, {}).items():
                    columns[name][index] = value
        self.drift.restore_facts(facts["baseline"])
        self.take_stock()

    def _act_on(self, residuals: Residuals) -> None:
        if self._unverified[0]:
            self._verify(residuals)
        for index in self.offset.nonzero()[0].tolist():
            self._retest(index, residuals)
        if np.count_nonzero(self.offset[1:]) > 1:
            self._retest_together()
        found = isolate(self.drift)
        if found is not None and len(found.suspects) == 1:
            self.correct_ramp(found.suspects[0], found.size, found.onset_ms)
        self.take_stock()

    def _verify(self, residuals: Residuals) -> None:
        """The target's level bounds the error that it may have taken on. What that leaves is the slow average's job."""
        level = np.fmax(abs(residuals.relation[0] * residuals.doubts[0]), abs(residuals.balance[0]))
        doubt, bound = self._unverified[0], np.nan_to_num(max(level - self.drift.reference.unexplained[0], 0.0))
        doubt -= max(_VERIFIED_SHARE * (doubt - bound), doubt * _FADING_SHARE)
        self._unverified[0] = doubt if doubt > self.steps.tags["deviation"][0] else 0.0

    def _twin_doubt(self) -> float:
        deviation = float(self.drift.twin.deviation[FAST, 0])
        return deviation if deviation < math.inf else 0.0

    def _taint(self, index: int, since_ms: int) -> None:
        if index < self._modelled:
            self.tainted_since_ms = min(since_ms, self.tainted_since_ms or since_ms)

    def _close_trial(self, index: int, values: Floats, running: bool) -> None:
        tag, reference = self.steps.tags.records[index], self.drift.reference
        jump = float(tag["jump"])
        if self.drift.is_commissioning:
            self.steps.excuse(index, jump)
            self.steps.dismiss(index)
        elif not (running or tag["offset"]):
            self.steps.dismiss(index)
        elif not tag["offset"] and reference.is_ready and self._is_acquitted(index, jump, values):
            self.steps.dismiss(index)
            if self.drift.departed:
                self.drift.start_again(of_target=index == 0)
                self.take_stock()
        else:
            self.refutation[index] = 0.0
            self.steps.confirm(index)

    def _is_acquitted(self, index: int, jump: float, values: Floats) -> bool:
        """Whether the levels acquit the tag: one that crept away and snapped back has not stepped from the others."""
        drift = self.drift
        if index == 0 and self.steps.tags["is_smooth"][0]:
            # The target's level says little at any one moment, but a departure that an alarm stands for is known.
            found = self.departure
            return found is not None and _undoes(jump, found.size)
        # Other jumps that are on trial may be real, and have this one for their effect.
        values = values + self.steps.tags["jump"]
        values[index] = self.steps.tags["level"][index]
        residuals = drift.reference.residuals(np.tile(drift.reference.filled(values), (2, 1)), values)
        residual = residuals.twin[index]
        if np.isnan(residual):
            residual = residuals.relation[index] * residuals.doubts[index]
        # On new ground or in a trip there is no residual, and any input may do what it never has.
        return bool(index if np.isnan(residual) else _undoes(jump, residual))

    def _retest(self, index: int, residuals: Residuals) -> None:
        """An error can grow, fade away, be mended while no readings come, or never have been there."""
        drift, offset = self.drift, float(self.offset[index])
        if drift.twin["limit"][FAST, index] < np.inf and not np.isnan(residuals.twin[index]):
            self._follow(index, drift.twin, residuals.twin[index])
        elif index and drift.relation["limit"][FAST, index] < np.inf and not np.isnan(residuals.relation[index]):
            self._follow(index, drift.relation, residuals.relation[index])
        else:
            # Controls hold a wrong reading at its set point, where its relation looks right. The balance must agree.
            witnesses = [(drift.relation, residuals.relation), (drift.balance, residuals.balance)][: 1 if index else 2]
            ratios = [
                (values[index] ** 2 - (values[index] + offset) ** 2) / (2 * chart.deviation[FAST, index] ** 2)
                for chart, values in witnesses
                if not np.isnan(values[index])
            ]
            evidence = min(ratios, default=0.0) * drift.spacing / _BLOCKS_A_SAMPLE
            self.refutation[index] = max(0.0, self.refutation[index] + min(evidence, _REFUTED / 3))
            if self.refutation[index] >= _REFUTED:
                self._drop(index)

    def _retest_together(self) -> None:
        """Tags that pin each other down keep each other's corrections alive, though the raw readings agree again."""
        chart, indices = self.drift.relation, 1 + np.flatnonzero(self.offset[1:] * self.steps.tags["is_ramp"][1:])
        raw = chart["level"][FAST] + self.drift.reference.effect_of(self.offset)
        limits = chart["limit"][FAST, indices]
        if len(indices) > 1 and np.isfinite(limits).all() and (np.abs(raw[indices]) < limits / 2).all():
            for index in indices.tolist():
                self._drop(index)

    def _follow(self, index: int, chart: ControlChart, residual: float) -> None:
        """Other instruments pin this one down, so its error can be measured."""
        offset = self.offset[index] + residual / FAST_BLOCKS
        self.steps.correct(index, offset)
        if abs(offset) < min(chart["limit"][FAST, index], self.steps.tags["limit"][index]) / 2:
            self._drop(index)

    def _drop(self, index: int) -> None:
        self.steps.correct(index, 0.0)
        self.refutation[index] = 0.0
        self.drift.start_again(of_target=index == 0)


def _undoes(jump: float, departure: float) -> bool:
    """Most of it, for any new fault makes a departure the other way a little smaller."""
    return abs(departure + jump) < abs(departure) / 2
