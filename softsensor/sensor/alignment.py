"""Turns readings, however they arrive, into ticks on multiples of the period in event time.

Tick T holds each tag's last reading stamped at or before T. It closes once every tag has given it a reading and has
reached T, or once event time passes T plus the allowed lateness, so the order of arrival does not change it.

Two clocks a few periods apart would make every reading of the slower one late, and nothing would ever be learned from
it. So unless the lateness is configured, it stretches for as long as a tag lags.

A target reading whose tick has closed is handed on as a late label.
"""

import math
import operator
from statistics import median_low
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from msgspec.structs import replace

from softsensor.config import SensorConfig
from softsensor.events import Pending, Readings, TagState, Tick, Timeout
from softsensor.sensor.derivation import recorded_tags
from softsensor.sensor.held import DerivedTag, HeldTag
from softsensor.sensor.timeline import Timeline
from softsensor.state import State

# A stamp further ahead than the lateness and this many periods needs confirming.
JUMP_PERIODS = 3
# Held values fill a gap of at most this many ticks, however slow the tags are.
MAX_BRIDGED_TICKS = 120
# When only sparse or stale tags are outstanding, they get this much wall time to come in the same burst as the rest.
SETTLE_MS = 2000
# Bounds memory: 100 readings a second at a period of a minute. Further ones only replace the last.
_MOST_AVERAGED = 6000
# A feed is behind a deadband once this share of its tags plainly is.
_COMPRESSED_SHARE = 0.25
_LATE_STAMPS_KEPT = 100  # three days of hourly samples

_Sample: TypeAlias = tuple[int, float | None, bool]  # time_ms, value, by_exception


class LateLabel(NamedTuple):
    tick_ms: int
    readings: dict[str, float]  # of the target, or those of its operands that came late; NaN withdraws one
    may_replace: bool  # a reading that the tick has already


class _Routine:
    """A run of readings that each make a whole, good tick, as a table's rows do. The held tags catch up at its end."""

    def __init__(self, held: dict[str, HeldTag]) -> None:
        self.next_ms: int | None = None  # the stamp that would carry it on
        self._held, self._ticks = held, 0
        self._lowest, self._highest = zip(*(tag.bounds for tag in held.values()), strict=True)
        self._values: list[Any] = []
        self._fresh, self._states = np.ones(len(held), np.bool_), np.full(len(held), TagState.OK, np.int64)

    def take(self, readings: Readings, period_ms: int) -> Tick | None:
        values: list[Any] = list(map(readings.values.get, self._held))
        if readings.by_exception or None in values:
            return None
        if not (all(map(operator.le, self._lowest, values)) and all(map(operator.ge, self._highest, values))):
            return None
        self.next_ms, self._values, self._ticks = readings.time_ms + period_ms, values, self._ticks + 1
        return Tick(readings.time_ms, np.array(values, np.float64), self._fresh, self._states)

    def end(self) -> int:
        """Returns how many ticks it lasted."""
        ticks, self._ticks, self.next_ms = self._ticks, 0, None
        if ticks:
            for held, value in zip(self._held.values(), self._values, strict=True):
                held.take_many(ticks, value)
        return ticks


class Aligner:
    def __init__(self, config: SensorConfig) -> None:
        self._config = config
        self._period_ms = int(config.period)
        self._lateness_ms = int(config.lateness_ms)
        self._jump_ms = self._lateness_ms + JUMP_PERIODS * self._period_ms
        self._timeline = Timeline(self._jump_ms, len(config.source_tags))
        self._counts = {"late": 0, "repeated": 0}
        self.late_labels: list[LateLabel] = []  # for the caller to take
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._held = {tag: HeldTag(self._config.tag(tag), self._period_ms) for tag in self._config.source_tags}
        self._derived = {
            tag: DerivedTag(self._config.tag(tag), formula, [self._held[operand] for operand in formula.operands])
            for tag, formula in self._config.formulas.items()
        }
        self._columns = {tag: self._derived.get(tag) or self._held[tag] for tag in self._config.all_tags}
        self._recorded = recorded_tags(self._config)
        target = self._derived.get(self._config.target)
        self._label_tags = target.formula.operands if target else (self._config.target,)
        self._went_back = self._is_cut = False  # since the last tick: far, and with other values than before
        self._late_operands: dict[int, dict[str, float]] = {}  # of a derived target, by stamp
        self.is_compressed = False
        self._is_repeating = False  # the inputs' latest readings are from the past: a backlog, or a clock set back
        self.closed_ms: int | None = None
        self._open: dict[int, dict[str, _Sample]] = {}
        self._earlier: dict[int, dict[str, dict[int, float | None]]] = {}  # the other readings of open ticks, by time
        self._reached_ms: dict[str, float] = dict.fromkeys(self._held, -math.inf)
        self._newest_ms: float = -math.inf
        self._lagging: set[str] = set()
        self._routine = _Routine(self._held)

    @property
    def columns(self) -> dict[str, HeldTag | DerivedTag]:
        self._end_routine()
        return self._columns

    @property
    def counters(self) -> dict[str, int]:
        return {**self._counts, "wrong_time": self._timeline.discarded, "rewinds": self._timeline.rewinds}

    def add(self, readings: Readings) -> list[Tick]:
        if readings.time_ms == self._routine.next_ms and (tick := self._routine.take(readings, self._period_ms)):
            self.closed_ms = self._newest_ms = self._timeline.newest_ms = tick.time_ms
            return [tick]
        self._end_routine()
        ticks = self._add(readings)
        if ticks and self._is_routine(ticks[-1].time_ms):
            self._routine.next_ms = ticks[-1].time_ms + self._period_ms
        return ticks

    def _add(self, readings: Readings) -> list[Tick]:
        if not readings.values.keys() <= self._held.keys():
            ours = {tag: value for tag, value in readings.values.items() if tag in self._held}
            readings = Readings(readings.time_ms, ours, readings.by_exception)
        if not readings.values:
            return []
        if readings.time_ms < self._newest_ms - self._jump_ms and self._is_late_result(readings):
            # However many come in a row, they do not take event time back.
            return self._file_and_close([readings])
        rewinds = self._timeline.rewinds
        admitted = self._timeline.admit(readings)
        if self._timeline.rewinds != rewinds:
            self._start_afresh()
        if not admitted:  # its stamp may never be confirmed
            for tag in [tag for tag, value in readings.values.items() if value is None]:
                self._mark_bad(tag)
        return self._file_and_close(admitted)

    def time_out(self, timeout: Timeout) -> list[Tick]:
        self._end_routine()
        ticks = self._close(through_ms=timeout.time_ms)
        return ticks + self._file_and_close(self._timeline.confirm_if_current(timeout.wall_ms))

    def finish(self) -> list[Tick]:
        """The end of a file confirms any jump, and closes every tick up to the last stamp."""
        self._end_routine()
        ticks = []
        while admitted := self._timeline.confirm():
            ticks += self._file_and_close(admitted)
        return ticks + self._close(through_ms=self._newest_ms)

    def label_of(self, readings: dict[str, float]) -> float:
        """The target's value for these readings of it, or of its operands; NaN if there is none that it may have."""
        target, values = self._columns[self._config.target], [readings.get(tag, math.nan) for tag in self._label_tags]
        value = target.formula.evaluate(values) if isinstance(target, DerivedTag) else values[0]
        return value if target.accepts(value) else math.nan

    def pending(self) -> Pending | None:
        settle_ms = min(SETTLE_MS, self._lateness_ms)
        if not self._open:
            stamp_ms = self._timeline.unconfirmed_ms
            return None if stamp_ms is None else Pending(stamp_ms, settle_ms)
        tick_ms = min(self._open)
        until_due_ms = tick_ms - int(self._newest_ms)
        if self.closed_ms is None or self._awaits_a_tag(tick_ms, self.closed_ms):
            return Pending(tick_ms, max(until_due_ms + self._patience_ms(), settle_ms))
        return Pending(tick_ms, max(until_due_ms, 0) + settle_ms)

    def snapshot(self) -> State:
        self._end_routine()
        return {
            "timeline": self._timeline.snapshot(),
            "counts": dict(self._counts),
            "closed_ms": self.closed_ms,
            "held": {tag: held.snapshot() for tag, held in self._held.items()},
            "reached_ms": dict(self._reached_ms),
            "lagging": sorted(self._lagging),
            "open": [[tag, *sample] for samples in self._open.values() for tag, sample in samples.items()],
            "earlier": [
                [tag, *sample, False]
                for tags in self._earlier.values()
                for tag, samples in tags.items()
                for sample in samples.items()
            ],
            "compressed": self.is_compressed,
            "late_operands": [[time_ms, dict(values)] for time_ms, values in self._late_operands.items()],
            "cut": [self._went_back, self._is_cut],
            "repeating": self._is_repeating,
        }

    def restore(self, state: State) -> None:
        """Tags are matched by name, so that an edit keeps the rest."""
        self._start_afresh()
        self._timeline.restore(state["timeline"])
        self._counts, self.closed_ms = dict(state["counts"]), state["closed_ms"]
        if self.closed_ms is not None:
            self.closed_ms -= self.closed_ms % self._period_ms  # the period may have been edited
        for tag in self._held.keys() & state["held"].keys():
            self._held[tag].restore(state["held"][tag])
            self._reached_ms[tag] = state["reached_ms"][tag]
        for tag, time_ms, value, by_exception in sorted(state["earlier"] + state["open"], key=lambda sample: sample[1]):
            if tag in self._held:
                self._file_sample(time_ms + -time_ms % self._period_ms, tag, (time_ms, value, by_exception))
        self._newest_ms = max(self._reached_ms.values())
        self._lagging = self._held.keys() & state["lagging"]
        self._late_operands = {time_ms: dict(values) for time_ms, values in state["late_operands"]}
        self._went_back, self._is_cut = state["cut"]
        self.is_compressed, self._is_repeating = state["compressed"], state["repeating"]

    def _is_routine(self, closed_ms: int) -> bool:
        """Whether the next tick would need nothing but a good reading of each tag, stamped with its own time."""
        if self._open or self._derived or self._lagging or self._is_repeating or not self._timeline.is_at(closed_ms):
            return False
        return all(held.is_routine_at(closed_ms) for held in self._held.values())

    def _end_routine(self) -> None:
        if self._routine.end():
            self._reached_ms = dict.fromkeys(self._held, self._newest_ms)

    def _is_of_laboratory(self, readings: Readings) -> bool:
        return all(
            tag in self._label_tags or (tag in self._held and self._held[tag].is_sparse) for tag in readings.values
        )

    def _is_late_result(self, readings: Readings) -> bool:
        has_steady_inputs = not all(held.is_sparse for held in self._held.values())
        return (
            has_steady_inputs
            and any(tag in readings.values for tag in self._label_tags)
            and self._is_of_laboratory(readings)
        )

    def _patience_ms(self) -> int:
        """How far event time may pass a tick that is incomplete."""
        if not self._lagging or self.closed_ms is None or self._config.lateness is not None:
            return self._lateness_ms
        is_expected = any(self._held[tag].is_awaited(self.closed_ms) for tag in self._lagging)
        return self._jump_ms if is_expected else self._lateness_ms

    def _awaits_a_tag(self, tick_ms: int, closed_ms: int) -> bool:
        return any(self._reached_ms[tag] < tick_ms and held.is_awaited(closed_ms) for tag, held in self._held.items())

    def _file_and_close(self, admitted: list[Readings]) -> list[Tick]:
        for readings in admitted:
            self._file(readings)
        return self._close(through_ms=self._newest_ms - self._patience_ms() - 1)

    def _file(self, readings: Readings) -> None:
        time_ms = readings.time_ms
        tick_ms = time_ms + -time_ms % self._period_ms
        is_closed = self.closed_ms is not None and tick_ms <= self.closed_ms
        is_late = is_closed or time_ms < self._newest_ms - self._jump_ms
        if self._lagging and tick_ms > self._newest_ms - self._lateness_ms:
            self._lagging.difference_update(readings.values)
        if is_late or self._is_repeating:
            self._note_repetition(readings, is_late)
        if is_late:
            self._file_late(readings, tick_ms)
            return
        samples, reached_ms = self._open.setdefault(tick_ms, {}), self._reached_ms
        for tag, value in readings.values.items():
            if tag not in reached_ms:  # stored under an earlier configuration
                continue
            if tag in samples:
                self._file_sample(tick_ms, tag, (time_ms, value, readings.by_exception))
            else:
                samples[tag] = (time_ms, value, readings.by_exception)
            if time_ms > reached_ms[tag]:
                reached_ms[tag] = time_ms
                if time_ms > self._newest_ms:
                    self._newest_ms = time_ms

    def _file_sample(self, tick_ms: int, tag: str, sample: _Sample) -> None:
        samples = self._open.setdefault(tick_ms, {})
        known = samples.setdefault(tag, sample)
        if known is sample:
            return
        if known[0] == sample[0]:
            # A second word on one stamp counts if it is about quality, or corrects a label.
            is_news = known[1] != sample[1] and (None in (known[1], sample[1]) or tag in self._label_tags)
            samples[tag] = sample if is_news else known
            self._counts["repeated"] += not is_news
            return
        older, samples[tag] = (known, sample) if known[0] < sample[0] else (sample, known)
        earlier = self._earlier.setdefault(tick_ms, {}).setdefault(tag, {})
        if len(earlier) < _MOST_AVERAGED:
            earlier.setdefault(older[0], older[1])
        if older is sample and sample[1] is None:
            self._mark_bad(tag)

    def _note_repetition(self, readings: Readings, is_late: bool) -> None:
        if not self._is_of_laboratory(readings):
            self._is_repeating = is_late
            self._went_back |= readings.time_ms < self._newest_ms - self._jump_ms
            self._is_cut |= self._went_back and is_late and self._contradicts_the_last_tick(readings)

    def _contradicts_the_last_tick(self, readings: Readings) -> bool:
        """A backlog that is delivered again ends with the same values. A clock that was set back does not."""
        for tag, value in readings.values.items():
            held = self._held.get(tag)
            if held is None or held.time_ms is None or value is None or held.noise_ticks:
                continue
            if 0 <= held.time_ms - readings.time_ms < self._period_ms and abs(value - held.value) > 0:
                return True
        return False

    def _file_late(self, readings: Readings, tick_ms: int) -> None:
        if any(tag in readings.values for tag in self._label_tags):
            self._note_late_label(readings, tick_ms)
        for tag, value in readings.values.items():
            if tag in self._held:
                self._hold_late(tag, (readings.time_ms, value, readings.by_exception))

    def _note_late_label(self, readings: Readings, tick_ms: int) -> None:
        ours = [(tag, self._held[tag], readings.values[tag]) for tag in self._label_tags if tag in readings.values]
        values = {tag: value if value is not None and held.accepts(value) else math.nan for tag, held, value in ours}
        if len(self._label_tags) > 1:  # they may come in separate messages
            values = self._late_operands[readings.time_ms] = self._late_operands.get(readings.time_ms, {}) | values
            if len(self._late_operands) > _LATE_STAMPS_KEPT:
                del self._late_operands[next(iter(self._late_operands))]
        # One of many readings in a tick is no correction of their average.
        may_replace = all(held.is_sparse or not (self._is_repeating or held.noise_ticks) for _, held, _ in ours)
        self.late_labels.append(LateLabel(tick_ms, values, may_replace))

    def _hold_late(self, tag: str, sample: _Sample) -> None:
        """Its tick has gone; it may still be the best value for the next."""
        held, (time_ms, value, _), is_label = self._held[tag], sample, tag in self._label_tags
        self._counts["repeated" if time_ms == held.time_ms else "late"] += 1
        if value is None and is_label and held.is_sparse:
            return  # a laboratory value is withdrawn, and nothing is wrong with the instrument
        if held.time_ms is None or time_ms > held.time_ms:
            lag_ms = max(int(self._newest_ms) - time_ms, 0) if self._newest_ms > -math.inf else 0
            held.take(*sample, delay_ms=min(lag_ms, self._config.label_wait) if is_label else 0)
            if lag_ms <= self._jump_ms:
                self._lagging.add(tag)
            else:
                self._lagging.discard(tag)  # too far behind to wait for
        elif time_ms == held.time_ms and (math.isnan(held.value) or (is_label and held.is_sparse)):
            held.replace(value)
        if value is None:
            self._mark_bad(tag)

    def _mark_bad(self, tag: str) -> None:
        """A bad quality is news, whatever its stamp: gateways send it with that of the last good value."""
        newest = max((tick_ms for tick_ms, samples in self._open.items() if tag in samples), default=None)
        if newest is None:
            self._held[tag].replace(None)
        else:
            time_ms, _, by_exception = self._open[newest][tag]
            self._open[newest][tag] = (time_ms, None, by_exception)

    def _close(self, through_ms: float) -> list[Tick]:
        """Close the ticks up to `through_ms`, and any complete ones that follow."""
        ticks = []
        while self._open:
            tick_ms = self._next_tick_ms()
            if tick_ms > through_ms and not self._is_complete(tick_ms):
                break
            tick = self._make_tick(tick_ms, self._open.pop(tick_ms, {}))
            ticks.append(replace(tick, is_after_cut=True) if self._is_cut else tick)
            self.closed_ms, self._went_back, self._is_cut = tick_ms, False, False
        return ticks

    def _is_complete(self, tick_ms: int) -> bool:
        return len(self._open.get(tick_ms, ())) == len(self._held) and min(self._reached_ms.values()) >= tick_ms

    def _next_tick_ms(self) -> int:
        if self.closed_ms is None:
            return min(self._open)
        following_ms = self.closed_ms + self._period_ms
        if following_ms in self._open:
            return following_ms
        resumes_ms = min(self._open)
        return following_ms if self._can_bridge(following_ms, resumes_ms - self._period_ms) else resumes_ms

    def _can_bridge(self, first_ms: int, last_ms: int) -> bool:
        """A gap gets ticks only if most of the held values last to its end."""
        expiries_ms = [held.expiry_ms for held in self._held.values() if held.state_at(first_ms) == TagState.OK]
        is_short = last_ms - first_ms < MAX_BRIDGED_TICKS * self._period_ms
        return is_short and bool(expiries_ms) and median_low(expiries_ms) >= last_ms

    def _make_tick(self, tick_ms: int, samples: dict[str, _Sample]) -> Tick:
        count, earlier = len(self._held), self._earlier.pop(tick_ms, {})
        values, fresh, states = [], [True] * count, [_OK] * count
        for index, (tag, held) in enumerate(self._held.items()):
            sample = samples.get(tag)
            if sample is not None and not earlier and held.take_routine(*sample):
                values.append(held.value)
                continue
            if sample is None:
                held.missed += bool(samples)
            else:
                held.take(*sample)
                if tag in earlier:
                    held.average([*(value for _, value in sorted(earlier[tag].items())), sample[1]])
            # However short the maximum age, a reading is good for its own tick.
            state = held.state_at(tick_ms if sample is None else sample[0])
            is_usable = state is _OK
            values.append(held.value if is_usable else math.nan)
            fresh[index], states[index] = is_usable and (sample is not None or held.by_exception), state
        if len(samples) < len(self._held):
            self._note_compression()
        if self._derived:
            return self._with_derived(
                tick_ms, dict(zip(self._held, zip(values, fresh, states, strict=True), strict=True))
            )
        return Tick(tick_ms, np.array(values, np.float64), np.array(fresh, np.bool_), np.array(states, np.int64))

    def _note_compression(self) -> None:
        count = sum(held.is_compressed for held in self._held.values())
        if self.is_compressed != (count > 1 and count >= _COMPRESSED_SHARE * len(self._held)):
            self.is_compressed = not self.is_compressed
            for held in self._held.values():
                held.follow_feed(self.is_compressed)

    def _with_derived(self, tick_ms: int, cells: dict[str, tuple[float, bool, TagState]]) -> Tick:
        for tag, derived in self._derived.items():
            operands, are_fresh, their_states = zip(*map(cells.__getitem__, derived.formula.operands), strict=True)
            value = derived.formula.evaluate(operands)
            state = derived.state_given(their_states, value)
            # A label must not rest on a held reading.
            is_fresh = (all if tag == self._config.target else any)(are_fresh)
            cells[tag] = (value, is_fresh, state) if state is _OK else (math.nan, False, state)
        values, fresh, states = map(np.array, zip(*map(cells.__getitem__, self._recorded), strict=True))
        count = len(self._columns)
        return Tick(tick_ms, values[:count], fresh[:count], states[:count], (values[count:], fresh[count:]))


_OK = TagState.OK
