"""The watch: says which readings to trust, and raises the alarms.

Readings pass the screen; their residuals go to control charts; isolation says who is to blame; and the alarm table
decides what the operator sees.
"""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from softsensor.config import SensorConfig
from softsensor.events import Action, Alarm, AlarmKind, Command, Forecast, Tick
from softsensor.record import Record
from softsensor.state import Flags, Floats, State
from softsensor.times import LATEST_MS
from softsensor.watch import screen
from softsensor.watch.conditions import ConditionFinder
from softsensor.watch.detectors import Detectors
from softsensor.watch.laboratory import Laboratory
from softsensor.watch.operation import Operation, running_bounds
from softsensor.watch.table import AlarmTable, Cause

# Readings that `learn` takes between two pauses: about 20 ms of work.
_CELLS_A_PIECE = 10_000
_CELLS_SURVEYED = 300_000
# An estimate rests on the readings before it, so it is unverified for this long after a loss or a correction.
_RECOVERY_TICKS = 3
# Healthy steam may move by a step limit or two over a long outage, and the model needs the readings that follow.
_UNLEARNED_LIMITS = 3
_DRIFT_KINDS = {AlarmKind.SENSOR_DRIFT, AlarmKind.PROCESS_DRIFT}


class Verdict(NamedTuple):
    """What the model may make of one tick. Tags are named only if they are the target or an input."""

    values: Floats  # corrected where the error is known; NaN where unusable, and for a target that is merely held
    learn: bool
    doubt: float = 0.0  # the standard deviation of the target's value, where that is more than its noise
    tainted_since_ms: int | None = None  # the readings since then have just turned out to be wrong
    reckoned: float = math.nan  # a second opinion of a frozen target that has no twin
    departure: float | None = None  # of the target from its baseline, in all
    lost: tuple[str, ...] = ()
    unverified: tuple[str, ...] = ()
    corrected: tuple[str, ...] = ()


class Watch:
    VERSION = 3

    def __init__(self, config: SensorConfig) -> None:
        self._config = config
        self._tags = config.all_tags
        self._modelled = self._tags[: 1 + len(config.inputs)]
        self._detectors = Detectors(config)
        self._operation = Operation(config)
        self._laboratory = Laboratory(config)
        self._conditions = ConditionFinder(config, self._laboratory)
        self._table = AlarmTable(config.name, config.alarms)
        self._unfamiliar_since_ms: int | None = None
        self._recovering = 0
        self._signals = 0  # of the last tick
        self.learning_frozen = False
        self.is_learning = False  # whether the last tick taught the model, or will once its laboratory value comes

    @staticmethod
    def shape(config: SensorConfig) -> State:
        """The settings that a snapshot depends on."""
        twins = sorted(sorted(set(group)) for group in config.redundant)
        return {"tags": config.all_tags, "inputs": config.inputs, "redundant": twins, "period": int(config.period)}

    @property
    def is_running(self) -> bool:
        return self._operation.is_running

    @property
    def is_unfamiliar(self) -> bool:
        return self._unfamiliar_since_ms is not None

    def suspects(self) -> Flags:
        """The tags whose readings are distrusted."""
        screened = self._detectors.screen
        is_corrected = (self._detectors.offset != 0) | (screened.steps.tags["jump"] != 0)
        suspects: Flags = screened.lines["frozen"] | screened.envelope["wild"] | is_corrected
        return suspects

    def standing(self) -> list[Cause]:
        """The kind and tag of each active alarm."""
        return self._table.standing()

    def active_alarms(self) -> list[Alarm]:
        return self._table.active()

    def learn(self, record: Record) -> Generator[float, None, Record]:
        """Learn what is normal, in pieces; it yields shares that sum to 1, and returns the record with trust marks.

        The facts stay, and nothing is learned from the onset of a departure that stands.
        """
        facts, found, count = self._detectors.facts(), self._detectors.departure, len(self._tags)
        until_ms = LATEST_MS if found is None else found.onset_ms
        self._detectors = detectors = Detectors(self._config)
        detectors.drift.is_commissioning = True
        trusted, learned = record.trusted.copy(), record.learned.copy()
        values, fresh = trusted[:, :count].copy(), record.fresh[:, :count].copy()
        bounds = running_bounds(self._tags, values[:: 1 + values.size // _CELLS_SURVEYED])
        operation, times = Operation(self._config), record.time_ms.tolist()
        for each in (operation, self._operation):
            each.adopt({tag: least.min for tag, least in bounds.items()} or self._operation.found)
        rows_a_piece = max(_CELLS_A_PIECE // count, 1)
        for row, time_ms in enumerate(times):
            operation.check_bounds(time_ms, values[row])
            operation.check_envelope(time_ms, is_idle=False, is_outside=False)
            may_learn = bool(learned[row]) and time_ms < until_ms
            learned[row] &= operation.is_running or operation.learns_stops
            screened, signals = detectors.observe(time_ms, values[row], fresh[row], operation.is_running, may_learn)
            if signals & screen.DISTRUSTED:
                trusted[row, :count][np.isnan(screened)] = np.nan
            if detectors.tainted_since_ms is not None and detectors.screen.lines["frozen"][0]:
                trusted[np.searchsorted(record.time_ms, detectors.tainted_since_ms) : row, 0] = np.nan
            if row % rows_a_piece == rows_a_piece - 1:
                yield rows_a_piece / len(times)
        detectors.finish_commissioning()
        detectors.restore_facts(facts)
        yield len(times) % rows_a_piece / len(times) if times else 1.0
        return replace(record, trusted=trusted, learned=learned)

    def inspect(self, tick: Tick) -> Verdict:
        """The first half of a tick, before the model sees it."""
        detectors, operation, time_ms = self._detectors, self._operation, tick.time_ms
        operation.check_bounds(time_ms, tick.values)
        was_running = operation.is_running
        if tick.is_after_cut:
            detectors.screen.interrupt()
        values, signals = detectors.observe(time_ms, tick.values, tick.fresh, was_running, not self.learning_frozen)
        self._signals, tainted_since_ms = signals, detectors.tainted_since_ms
        if signals or not was_running or self.is_unfamiliar:
            self._follow_operation(time_ms, signals)
            if was_running and not (operation.is_running or operation.learns_stops):
                # The unit was on its way down before it looked stopped.
                tainted_since_ms = min(time_ms - self._config.alarms.settle, tainted_since_ms or LATEST_MS)
        if tick.fresh[0]:
            self._laboratory.note(time_ms, time_ms)
        self.is_learning = (operation.is_running or operation.learns_stops) and not self.learning_frozen
        doubt, departure = detectors.unverified_change(), detectors.total_departure
        verdict = Verdict(values, self.is_learning, doubt, tainted_since_ms, math.nan, departure)
        if signals & (screen.DISTRUSTED | screen.UNREAD):
            verdict = self._qualified(tick, verdict)
        if verdict.lost[:1] == self._tags[:1] or verdict.corrected[:1] == self._tags[:1]:
            self._recovering = _RECOVERY_TICKS
        elif self._recovering:
            self._recovering -= 1
            verdict = verdict._replace(unverified=tuple(dict.fromkeys((self._tags[0], *verdict.unverified))))
        return verdict

    def admits_label(self, time_ms: int, value: float | None, expected: Forecast) -> bool:
        """Whether a late target reading may be learned. None withdraws the one of that time.

        `expected` is the estimate that was published for its tick.
        """
        detectors, known = self._detectors, self._detectors.screen.envelope
        self._laboratory.note(time_ms, max(time_ms, detectors.screen.last_beat_ms))
        if time_ms >= known["wild_since_ms"][0]:  # it replaces one that came in time
            known["wild"][0] = False
        label = math.nan if value is None else value
        # However narrow its interval has been, the estimate may miss by a quarter of the target's range.
        least_error = float(np.nan_to_num(known["high"][0] - known["low"][0])) / 4
        if not self._laboratory.admits(time_ms, label, expected, detectors.screen.is_wild(0, label), least_error):
            return False
        detectors.observe_label(time_ms, label, self.is_running and not self.learning_frozen)
        return True

    def annunciate(self, tick: Tick, verdict: Verdict, forecasts: tuple[Forecast, ...]) -> list[Alarm]:
        """The second half of a tick: the alarm events that it causes."""
        conditions, gather = {}, self._conditions
        if self._signals & (screen.DISTRUSTED | screen.ANY_UNREAD) or gather.has_faults:
            conditions = gather.faults(tick, self._detectors, self.is_running)
        if self._detectors.departure is not None or self._signals & screen.DISTRUSTED:
            conditions |= gather.drifts(tick.time_ms, self._detectors)
        if self._unfamiliar_since_ms is not None and self.is_running:
            conditions |= gather.unfamiliar(self._unfamiliar_since_ms, self._detectors, self._table.standing())
        if gather.excursion.is_set:
            conditions |= gather.excursions(tick, float(verdict.values[0]), forecasts, self.is_running)
        return self._table.update(tick.time_ms, conditions)

    def fall_silent(self, time_ms: int, duration_ms: int) -> list[Alarm]:
        self.is_learning = False
        return self._table.raise_now(
            time_ms, (AlarmKind.SENSOR_FAULT, self._tags[0]), self._conditions.silence(time_ms)
        )

    def obey(self, time_ms: int, command: Command) -> list[Alarm]:
        match command.action:
            case Action.FREEZE | Action.RESUME:
                self.learning_frozen = command.action is Action.FREEZE
                self.is_learning &= not self.learning_frozen
                return []
            case Action.REBASELINE:
                self._detectors.rebaseline(self.is_running)
                self._unfamiliar_since_ms = None
                return self._table.clear_now(time_ms, {*_DRIFT_KINDS, AlarmKind.UNFAMILIAR_OPERATION})
            case _:
                return self._table.obey(time_ms, command)

    def facts(self) -> State:
        """What outlasts any edit, by tag name. A newly commissioned model replaces the `baseline`."""
        facts = self._detectors.facts()
        facts["baseline"]["running_above"] = dict(self._operation.found)
        return facts | {
            "operation": self._operation.snapshot(),
            "laboratory": self._laboratory.snapshot(),
            "conditions": self._conditions.snapshot(),
            "table": self._table.snapshot(),
            "unfamiliar_since_ms": self._unfamiliar_since_ms,
            "recovering": self._recovering,
            "learning_frozen": self.learning_frozen,
            "is_learning": self.is_learning,
        }

    def restore_facts(self, facts: State) -> None:
        """Call it after `restore`, or before `learn`."""
        self._detectors.restore_facts(facts)
        self._operation.restore(facts["operation"])
        self._operation.adopt(facts["baseline"]["running_above"])
        self._laboratory.restore(facts["laboratory"])
        self._conditions.restore(facts["conditions"])
        self._table.restore(facts["table"])
        self._unfamiliar_since_ms, self._recovering = facts["unfamiliar_since_ms"], facts["recovering"]
        self.learning_frozen, self.is_learning = facts["learning_frozen"], facts["is_learning"]

    def snapshot(self) -> State:
        return self._detectors.snapshot()

    def restore(self, state: State) -> None:
        self._detectors.restore(state)
        self._detectors.take_stock()

    def _follow_operation(self, time_ms: int, signals: int) -> None:
        if not signals & screen.OUTSIDE:
            self._unfamiliar_since_ms = None
        elif signals & screen.FAR_OUTSIDE and not self.is_unfamiliar:
            self._unfamiliar_since_ms = time_ms
        self._operation.check_envelope(time_ms, bool(signals & screen.IDLE), bool(signals & screen.SEVERAL_OUTSIDE))

    def _qualified(self, tick: Tick, verdict: Verdict) -> Verdict:
        """The verdict on a tick at which something is missing or distrusted."""
        detectors, values, modelled = self._detectors, verdict.values, self._modelled
        screened, steps = detectors.screen, detectors.steps.tags
        is_lost = np.isnan(values[: len(modelled)])
        # A value that is held until the next one is due is not lost, and a late label may yet teach the model.
        is_awaited = self._laboratory.is_awaited(tick) and not screened.lines["frozen"][0]
        is_lost[0] &= not is_awaited
        doubt, reckoned = math.hypot(verdict.doubt, detectors.correction_doubt()), math.nan
        if is_lost[0]:
            values[0], doubt = detectors.stand_in(values)
            if math.isnan(values[0]):
                reckoned = detectors.reckoned()
        is_unverified = steps["jump"][: len(modelled)] != 0
        unexplained = steps["unverified"][0] / steps["limit"][0]
        is_distrusted = steps["offset"][0] or is_unverified.any() or unexplained > _UNLEARNED_LIMITS
        is_unverified[0] |= unexplained > 1
        is_wild = tick.fresh[: len(modelled)] & is_lost
        learn = verdict.learn and not (is_distrusted or is_lost[1:].all() or is_wild[0])
        self.is_learning = learn and not is_lost[0]

        def named(flags: Flags | Floats) -> tuple[str, ...]:
            return tuple(modelled[index] for index in flags[: len(modelled)].nonzero()[0])

        # The model may not learn a twin's reading, nor a tick that no label is coming for.
        learn &= not is_lost[0] or (math.isnan(values[0]) and not screened.lines["frozen"][0])
        departure = None if verdict.departure is None else verdict.departure + float(steps["offset"][0])
        marks = named(is_lost), named(is_unverified), named(steps["offset"])
        return Verdict(values, bool(learn), doubt, verdict.tainted_since_ms, reckoned, departure, *marks)
