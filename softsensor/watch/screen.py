"""Screens each reading before anything uses it: is it wild, frozen or stepped, and is the plant on known ground?

The checks run once a beat. That is a tick, or about a minute where ticks are shorter, so that they behave alike at any
period. A tick is one compiled call, which reports what needs a decision as bits of one number.
"""

from typing import Any

import numpy as np

from softsensor.config import SensorConfig
from softsensor.jit import compiled
from softsensor.state import Flags, Floats, Stateful
from softsensor.times import DAY_MS, MINUTE_MS
from softsensor.watch import envelope, flatline, steps
from softsensor.watch.record_array import RecordArray
from softsensor.watch.roles import causes_of

# Levels are compared as means over blocks this long, or of one tick if that is longer.
BLOCK_MS = 10 * MINUTE_MS
# All that is seen in the first turn of the daily load pattern is familiar; a day counts as at least this many beats.
_FEWEST_BEATS_A_DAY = 72
# After that, the envelope moves this share of the way to new ground in a block.
_GROWTH = 0.02
# A gateway may start with a stand-in value, so a tag counts once it has changed, or has repeated itself this often.
_FIRST_REPEATS = 60

# What a tick can signal.
DISTRUSTED = 1 << 0  # some tag is wild, frozen, on trial or corrected
UNREAD = 1 << 1  # the target or an input has no usable value
ANY_UNREAD = 1 << 2
JUST_FROZEN = 1 << 3
TRIAL_OVER = 1 << 4
ROW_TO_LEARN = 1 << 5
OUTSIDE = 1 << 6  # an input is further out of its range than `FAMILIAR`
FAR_OUTSIDE = 1 << 7  # and than `UNFAMILIAR`
SEVERAL_OUTSIDE = 1 << 8  # of any tags
IDLE = 1 << 9  # the plant looks stopped

_TAG_FIELDS = [
    ("pending", "f8"),  # the latest new reading of the open beat
    ("total", "f8"),  # of the open block's values
    ("count", "i8"),
]
_SETTINGS = [
    ("allowed_repeats", "f8"),
    ("fewest_repeats", "i8"),
    ("is_target", "?"),
    ("is_modelled", "?"),
    ("is_cause", "?"),
    ("young_beats", "i8"),
    ("growth", "f8"),
]


class Screen(Stateful):
    STATE = ("lines", "envelope", "steps", "tags", "last_beat_ms", "block_beats")

    def __init__(self, config: SensorConfig) -> None:
        count = len(config.all_tags)
        self.beat_ms = max(1, round(MINUTE_MS / config.period)) * int(config.period)
        self._beats_a_block = max(1, round(BLOCK_MS / self.beat_ms))
        self.block_ms = self._beats_a_block * self.beat_ms
        self._beats_a_day = max(DAY_MS // self.beat_ms, _FEWEST_BEATS_A_DAY)
        allowed, fewest = flatline.allowed_repeats(config, self.beat_ms)
        self._settings = RecordArray(
            _SETTINGS,
            count,
            allowed_repeats=allowed,
            fewest_repeats=fewest,
            is_target=np.arange(count) == 0,
            is_modelled=np.arange(count) <= len(config.inputs),
            is_cause=np.isin(np.arange(count), causes_of(config)),
            young_beats=self._beats_a_day,
            growth=_GROWTH / self._beats_a_block,
        )
        self._period_ms = int(config.period)
        self.lines = flatline.flat_lines(count)
        self.envelope = envelope.envelope(count)
        self.steps = steps.StepDetector(config, self.beat_ms)
        self.tags = RecordArray(_TAG_FIELDS, count, pending=np.nan)
        self.last_beat_ms = 0
        self.block_beats = 0

    def observe(
        self, time_ms: int, readings: Floats, fresh: Flags, running: bool, learn: bool, trusting: bool
    ) -> tuple[Floats, int]:
        """The readings less every error of known size, with NaN where unusable; and the signals.

        While `trusting`, all that the plant does is taken as normal.
        """
        beats = 0
        if self.beat_ms == self._period_ms or time_ms % self.beat_ms == 0:
            # Time that runs backwards is a gap of unknown length.
            beats = (time_ms - self.last_beat_ms) // self.beat_ms
            beats = min(beats, self._beats_a_day) if beats > 0 else self._beats_a_day
            self.last_beat_ms = time_ms
            self.block_beats += running
        model, values = self.steps.model, np.empty(len(readings))
        signals = _observe(
            self._settings.records,
            self.tags.records,
            self.lines.records,
            self.envelope.records,
            self.steps.tags.records,
            model.row,
            model.weights,
            model.batch[model.filled],
            time_ms,
            readings,
            fresh,
            beats,
            running,
            learn and running,
            trusting,
            values,
        )
        return values, signals

    def interrupt(self) -> None:
        """An unknown time has passed, whatever the next tick's stamp says."""
        self.last_beat_ms = 0

    def take_block(self) -> Floats | None:
        """Once a block is full, its means; NaN for a tag without a value."""
        if self.block_beats < self._beats_a_block:
            return None
        self.block_beats = 0
        return _take_means(self.tags.records)

    def newly_frozen(self, time_ms: int) -> list[int]:
        """Tags that stopped moving at one moment have one cause, so the first that is found gives the rest away."""
        lines = self.lines
        is_found = lines["frozen"] & (lines["frozen_ms"] == time_ms)
        is_alike = np.isin(lines["since_ms"], lines["since_ms"][is_found]) & (lines["value"] != 0)
        is_found |= is_alike & (lines["repeats"] > lines["longest"]) & (self._settings["allowed_repeats"] != np.inf)
        lines["frozen"][is_found] = True
        return [int(index) for index in np.flatnonzero(is_found)]

    def is_wild(self, index: int, value: float) -> bool:
        return envelope.is_wild(self.envelope.records[index], value, self.lines["changes"][index], np.inf)

    def believe(self, index: int, value: float, learn: bool) -> None:
        """Take a reading that has come outside the ticks."""
        known = self.envelope.records[index]
        known["latest"] = value
        self.lines["changes"][index] += 1
        if learn:
            known["low"], known["high"] = np.fmin(known["low"], value), np.fmax(known["high"], value)

    def accept_flat_inputs(self) -> None:
        """Take the inputs' present flat spells as normal. The target never parks, so its spell still counts."""
        lines = self.lines
        lines["longest"][1:] = np.maximum(lines["longest"], lines["repeats"])[1:]
        lines["frozen"][1:] = False

    def finish_commissioning(self) -> None:
        """What follows may come much later, and is judged afresh."""
        self.lines["repeats"][:], self.lines["frozen"][:], self.envelope["wild"][:] = 0, False, False
        self.steps.tags["unverified"][:] = 0.0

    def accept_position(self) -> None:
        """Take the latest readings as familiar, however wild."""
        known = self.envelope
        latest = np.where(known["wild"], known["wild_value"], self.lines["value"])
        known["low"][:], known["high"][:] = np.fmin(known["low"], latest), np.fmax(known["high"], latest)
        known["beyond"][:], known["wild"][:] = 0.0, False
        self.tags["total"][:], self.tags["count"][:], self.block_beats = 0.0, 0, 0


@compiled()
def _observe(
    settings: Any,
    tags: Any,
    lines: Any,
    known: Any,
    stepping: Any,
    row: Floats,
    weights: Floats,
    lesson: Floats,
    time_ms: int,
    readings: Floats,
    fresh: Flags,
    beats: int,
    running: bool,
    learn: bool,
    trusting: bool,
    values: Floats,
) -> int:
    """`beats` is 0 between beats. Fills `values`, and `lesson` if the beat's changes are to be learned."""
    signals, is_code = 0, _is_code(lines, known, stepping, readings)
    for index, tag in enumerate(tags):
        if fresh[index] and not np.isnan(readings[index]):
            tag.pending = readings[index]
    if beats:
        tracked = np.empty(len(tags))
        for index, tag in enumerate(tags):
            line, place, step, rule = lines[index], known[index], stepping[index], settings[index]
            # In a stop, and so in any history, a lively input may well go to zero and stay there.
            may_rest = not rule.is_target and (trusting or not running)
            _test_leap(line, place, step, time_ms, tag.pending, beats, is_code, may_rest)
            tracked[index] = (
                np.nan if place.wild else _test_flat(line, place, step, rule, time_ms, tag.pending, running)
            )
            signals |= JUST_FROZEN if line.frozen and line.frozen_ms == time_ms else 0
            tag.pending = np.nan
        if steps.track(stepping, row, weights, time_ms, tracked, beats, running, learn, lesson):
            signals |= ROW_TO_LEARN

    for index, tag in enumerate(tags):
        line, place, step, rule = lines[index], known[index], stepping[index], settings[index]
        value = readings[index] - step.offset - step.jump
        is_leap = not beats and (
            is_code or (fresh[index] and _is_early_leap(line, place, step, readings[index], row[0, index]))
        )
        is_withheld = place.wild or is_leap or line.frozen
        values[index] = np.nan if is_withheld or (rule.is_target and not fresh[index]) else value
        if beats and not is_withheld and _has_begun(line):
            _take(tag, place, step, rule, value, running, learn, trusting)
        signals |= _signals_of(step, rule, values[index], is_withheld)
    if is_code or trusting:
        return signals
    return signals | _locate(settings, known, stepping, readings, values)


@compiled()
def _has_begun(line: Any) -> bool:
    return bool(line.changes > 1 or line.repeats >= _FIRST_REPEATS)


@compiled()
def _is_wild(line: Any, known: Any, step: Any, reading: float, beats: float) -> bool:
    """With its correction and without, since a repair is no leap."""
    is_wild_raw = envelope.is_wild(known, reading, line.changes, beats)
    return is_wild_raw and envelope.is_wild(known, reading - step.offset - step.jump, line.changes, beats)


@compiled()
def _is_early_leap(line: Any, known: Any, step: Any, reading: float, last_change: float) -> bool:
    """Between beats, a reading that the next beat would not believe is withheld until then."""
    change = abs(reading - step.offset - step.jump - step.level)
    is_jump = step.is_smooth and not step.unread and change > step.limit * step.slack + 2 * abs(last_change)
    return is_jump or _is_wild(line, known, step, reading, 1.0)


@compiled()
def _is_code(lines: Any, known: Any, stepping: Any, readings: Floats) -> bool:
    """One number for all of three or more tags is a gateway's way of saying that it has none.

    It must be wild for one of them, or new to all and out of range for one: a plant may read zero all over at night.
    """
    first, count, is_wild, is_new, is_outside = np.nan, 0, False, True, False
    for index, reading in enumerate(readings):
        if not np.isnan(reading):
            if count and reading != first:
                return False
            first, count = reading, count + 1
            is_wild |= _is_wild(lines[index], known[index], stepping[index], reading, 1.0)
            is_new &= reading != lines[index].value
            is_outside |= reading < known[index].low or reading > known[index].high
    return count >= 3 and (is_wild or (is_new and is_outside))


@compiled()
def _test_leap(
    line: Any, known: Any, step: Any, time_ms: int, reading: float, beats: int, is_code: bool, may_rest: bool
) -> None:
    if np.isnan(reading):
        return
    if not (is_code or _is_wild(line, known, step, reading, float(step.unread + beats))):
        known.wild = False
        return
    is_absurd = line.changes >= envelope.FEWEST_CHANGES and envelope.is_absurd(known, reading)
    must_move = is_code or is_absurd or (flatline.is_lively(line) and not may_rest)
    envelope.hold_wild(known, time_ms, reading - step.offset, must_move)
    if not known.wild:  # it has kept to its leap, which is now judged as of its first beat
        step.unread = max(step.unread - envelope.STEADY_READINGS, 0)


@compiled()
def _test_flat(line: Any, known: Any, step: Any, rule: Any, time_ms: int, reading: float, running: bool) -> float:
    """Returns the reading, or NaN if it tells nothing of the tag's course."""
    if np.isnan(reading):
        return reading
    flatline.note_reading(line, time_ms, reading, running)
    if rule.allowed_repeats == np.inf:
        line.frozen = False
    elif line.repeats and running and not line.frozen:
        # A shut valve, or a damper at its stop, reads a round number at the edge of its range, but did not jump there.
        is_at_stop = reading == 0 or (reading % 1 == 0 and not known.low < reading < known.high)
        if rule.is_target or step.jump or step.offset or not is_at_stop:
            line.frozen = flatline.is_overdue(line, rule.allowed_repeats, rule.fewest_repeats, rule.is_target)
            line.frozen_ms = time_ms
        if line.frozen:
            step.jump = 0.0
    # Dead reckoning begins with a spell that is longer than any before, well before that is called frozen.
    is_stuck = line.frozen or (line.repeats > line.longest + 1 and flatline.is_lively(line))
    is_stuck &= rule.allowed_repeats != np.inf
    return np.nan if is_stuck or not _has_begun(line) else reading


@compiled()
def _take(tag: Any, known: Any, step: Any, rule: Any, value: float, running: bool, learn: bool, trusting: bool) -> None:
    """A value that is believed, at a beat."""
    # A held target says nothing new, but one that was read between two beats does.
    if rule.is_target:
        value = np.nan if step.unread else step.level
    if np.isnan(value):
        return
    known.latest = value
    if learn:
        known.is_young = known.age < rule.young_beats
        envelope.extend(known, value, 1.0 if trusting or known.is_young else rule.growth)
    if running:
        tag.total += value
        tag.count += 1


@compiled()
def _signals_of(step: Any, rule: Any, value: float, is_withheld: bool) -> int:
    signals = DISTRUSTED if is_withheld or step.jump or step.offset or (rule.is_target and step.unverified) else 0
    if step.jump and step.heard >= step.trial_beats:
        signals |= TRIAL_OVER
    if np.isnan(value):
        signals |= ANY_UNREAD | (UNREAD if rule.is_modelled else 0)
    return signals


@compiled()
def _locate(settings: Any, known: Any, stepping: Any, readings: Floats, values: Floats) -> int:
    """Wild readings count here, since a trip is sudden."""
    signals = idle = outside = unread = 0
    for index, place in enumerate(known):
        rule, value = settings[index], readings[index] - stepping[index].offset - stepping[index].jump
        if np.isnan(value) or place.age < rule.young_beats:
            unread += np.isnan(value)
            continue
        envelope.locate(place, value)
        idle += envelope.is_idle(place, value)
        if place.beyond > envelope.FAMILIAR:
            outside += 1
            if rule.is_cause and not np.isnan(values[index]):
                signals |= OUTSIDE | (FAR_OUTSIDE if place.beyond > envelope.UNFAMILIAR else 0)
    # One flow at zero may be its transmitter. In a stop, much of the plant leaves its range or stops reporting.
    if outside >= 2:
        signals |= SEVERAL_OUTSIDE | (IDLE if idle and outside + unread >= len(known) // 3 else 0)
    return signals


@compiled()
def _take_means(tags: Any) -> Floats:
    means = np.full(len(tags), np.nan)
    for index, tag in enumerate(tags):
        if tag.count:
            means[index] = tag.total / tag.count
        tag.total, tag.count = 0.0, 0
    return means
