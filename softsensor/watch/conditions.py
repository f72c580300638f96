"""Which alarm conditions hold at a tick. The table decides what becomes of them."""

import math
from functools import partial

import numpy as np

from softsensor.config import SensorConfig
from softsensor.events import AlarmKind, Forecast, TagState, Tick
from softsensor.state import Stateful
from softsensor.times import DAY_MS, HOUR_MS
from softsensor.watch.chart import FAST
from softsensor.watch.detectors import Detectors
from softsensor.watch.excursion import ExcursionDetector
from softsensor.watch.findings import Findings
from softsensor.watch.laboratory import Laboratory
from softsensor.watch.table import Cause, Condition, Conditions

# A tag that has never been read gets this long to turn up.
_FIRST_READING_MS, _FIRST_READING_TICKS = HOUR_MS, 10
# Wild readings for fewer beats are a spike, which is withheld and needs no alarm.
_SPIKE_BEATS = 2


class ConditionFinder(Stateful):
    STATE = ("excursion", "lost_since_ms")

    def __init__(self, config: SensorConfig, laboratory: Laboratory) -> None:
        self._config, self._tags, self._laboratory = config, config.all_tags, laboratory
        self._findings = Findings(config)
        self._first_reading_ms = max(_FIRST_READING_MS, _FIRST_READING_TICKS * config.period)
        self.excursion = ExcursionDetector(config.alarms)
        self.lost_since_ms: dict[str, int] = {}

    @property
    def has_faults(self) -> bool:
        return bool(self.lost_since_ms or self._laboratory.held)

    def silence(self, since_ms: int) -> Condition:
        return Condition(partial(self._findings.silence, since_ms), "silent")

    def faults(self, tick: Tick, detectors: Detectors, running: bool) -> Conditions:
        """Tags that fail in one way at one time make one alarm, under the first of them."""
        groups, known, lines = self._lost(tick), detectors.screen.envelope, detectors.screen.lines
        for index in ((known["wild"] | lines["frozen"]) & (tick.states == 0)).nonzero()[0].tolist():
            since_ms = int(known["wild_since_ms"][index])
            if not known["wild"][index]:
                groups.setdefault(("frozen", int(lines["since_ms"][index])), []).append(index)
            elif running and abs(tick.time_ms - since_ms) >= _SPIKE_BEATS * detectors.screen.beat_ms:
                groups.setdefault(("implausible", since_ms), []).append(index)
        conditions: Conditions = {}
        for (fault, since_ms), indices in groups.items():
            first = indices[0]
            value = (
                known["wild_value"][first] + detectors.offset[first] if fault == "implausible" else tick.values[first]
            )
            describe = partial(self._findings.fault, fault, indices, float(value), since_ms)
            conditions[AlarmKind.SENSOR_FAULT, self._tags[first]] = Condition(describe, fault)
        self._laboratory.expire(tick.time_ms)
        if held := self._laboratory.held:
            sampled_ms, value, estimate = held[-1]
            describe = partial(self._findings.held_back, int(sampled_ms), value, estimate, len(held))
            conditions[AlarmKind.SENSOR_FAULT, self._tags[0]] = Condition(describe, "held back", len(held), 0.5)
        return conditions

    def drifts(self, time_ms: int, detectors: Detectors) -> Conditions:
        """The charts stand still during a stop, so no drift alarm comes or goes then."""
        conditions: Conditions = {}
        for index in detectors.offset.nonzero()[0].tolist():
            step, twins = detectors.steps.tags.records[index], detectors.drift.reference.twins[index]
            size, onset_ms = float(step["offset"]), int(step["onset_ms"])
            ramp_ms = time_ms - onset_ms if step["is_ramp"] else None
            describe = partial(self._findings.correction, index, size, onset_ms, ramp_ms, twins)
            # A ramp is news each time that it has doubled.
            margin = abs(size) / 2 if step["is_ramp"] else float(step["limit"])
            conditions[AlarmKind.SENSOR_DRIFT, self._tags[index]] = Condition(describe, "", size, margin)
        if (found := detectors.departure) is not None:
            unread_ms = detectors.steps.tags["unread"][detectors.drift.reference.twins[0]] * detectors.screen.beat_ms
            has_twin = bool(detectors.drift.twin["limit"][FAST, 0] < np.inf and (unread_ms < DAY_MS).any())
            describe = partial(self._findings.departure, found, time_ms, has_twin)
            nature = " ".join(self._tags[index] for index in found.suspects)
            conditions[AlarmKind.PROCESS_DRIFT, self._tags[0]] = Condition(describe, nature, found.size, found.margin)
        return conditions

    def unfamiliar(self, since_ms: int, detectors: Detectors, standing: list[Cause]) -> Conditions:
        """The episode stays with the input that was furthest out when it was raised."""
        known = detectors.screen.envelope
        index = 1 + int(np.argmax(known["beyond"][1 : 1 + len(self._config.inputs)]))
        value, low, high = (float(known[name][index]) for name in ("latest", "low", "high"))
        cause = (AlarmKind.UNFAMILIAR_OPERATION, self._tags[index])
        cause = next((other for other in standing if other[0] is cause[0]), cause)
        return {cause: Condition(partial(self._findings.unfamiliar, index, value, low, high, since_ms))}

    def excursions(self, tick: Tick, trusted: float, forecasts: tuple[Forecast, ...], running: bool) -> Conditions:
        raw = float(tick.values[0]) if tick.fresh[0] else math.nan
        crossing = self.excursion.observe(tick.time_ms, raw, trusted, forecasts, running)
        if crossing is None:
            return {}
        describe = partial(self._findings.excursion, crossing, forecasts)
        return {(AlarmKind.EXCURSION, self._tags[0]): Condition(describe, crossing.side)}

    def _lost(self, tick: Tick) -> dict[tuple[str, int], list[int]]:
        """The tags that have no reading, by why and since when."""
        groups: dict[tuple[str, int], list[int]] = {}
        before, self.lost_since_ms = self.lost_since_ms, {}
        for index in tick.states.nonzero()[0].tolist():
            tag, state = self._tags[index], TagState(tick.states[index])
            if index == 0 and self._laboratory.is_awaited(tick):
                continue
            self.lost_since_ms[tag] = since_ms = min(before.get(tag, tick.time_ms), tick.time_ms)
            patience_ms = self._config.tag(tag).max_age or self._first_reading_ms
            if state is not TagState.ABSENT or tick.time_ms - since_ms >= patience_ms:
                groups.setdefault((state.name.lower(), since_ms), []).append(index)
        return groups
