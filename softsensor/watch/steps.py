"""Steps: one tag jumps, the rest of the plant does not, and the jump stays.

Each reading is compared with what the innovation model expected over the beats that have really passed, so a gap widens
the test and never switches it off. A jump goes on trial, and is taken off the readings meanwhile.
"""

from typing import Any

import numpy as np

from softsensor.config import SensorConfig
from softsensor.jit import compiled
from softsensor.state import Floats, State, Stateful
from softsensor.times import MINUTE_MS
from softsensor.watch.innovations import (
    KEPT_PER_BATCH,
    LONG_BEAT_MS,
    SHORT_BEAT_MS,
    InnovationModel,
    discount,
    innovate,
)
from softsensor.watch.record_array import RecordArray
from softsensor.watch.roles import causes_of, twins_of

# A target is smooth if its usual innovation is under this share of its spread.
_SMOOTH = 0.18
# A smooth target is judged soon. Flows and pressures have spikes, which must have time to pass.
_SMOOTH_TRIAL, _OTHER_TRIAL = 3, 10
# A plant's innovations have long tails: its largest in a month are about this many standard deviations.
_DEVIATIONS = 7.5
# Any other tag's jump must also pass its largest so far by a margin, and twice what the others leave unexplained of it.
_PEAK_MARGIN, _RESIDUALS = 1.25, 2.0
# Within a beat of many minutes an input can really move by all that the others leave open, so it takes far more.
_SLOW_BEAT_RESIDUALS = 8.0
# A step of a smooth target matters from this share of that.
_SMOOTH_RESIDUALS = 0.6
# A young watch has not seen the rarer moves: after so many batches, limits are still twice their final size.
_STEAM_YOUTH, _OTHER_YOUTH = 4, 24
_FEWEST_MOVES = 60
# The first fits are too rough to measure innovations by.
_WARM_UP_BATCHES = 2
# An innovation of this many deviations is a surprise. A jump must be one against the last twenty beats too.
_SURPRISE, _RECENT_SHARE = 4.5, 0.05
# A jump stays while the innovations that follow add up to less than these shares of it.
# Controls push a false reading back, so more is allowed that way.
_MOST_ONWARD, _MOST_BACK = 0.4, 0.5
# Otherwise its trial starts anew, against a limit that is this much wider.
_RESTART_SLACK = 1.5
# After a break, predictions lack the recent changes: the limit is this many times wider, and halves each beat.
_SETTLING = 4.0
# Over a gap, a change of this many deviations is the plant's. The rest widens the interval.
_EXPLAINED = 2.0
# An input that has stepped away and back this often does so by right, like a rotor that stops in a lull.
_HABITUAL = 2
# The controls answer a jump of the target, seen here or not, and for this long no input is blamed for what they do.
_ANSWER_MS = 15 * MINUTE_MS
# In its first beat most of them move by less than this share of it, each in its own deviations.
_ANSWER_SHARE = 0.15

_FIELDS = [
    ("level", "f8"),  # the last reading less offset and jump, or dead reckoning from there
    ("unread", "i8"),  # beats since that reading
    ("slack", "f8"),  # how many times wider the limit is now
    ("offset", "f8"),  # the correction
    ("onset_ms", "i8"),
    ("is_ramp", "?"),
    ("unverified", "f8"),  # how much of the tag's recent change nothing explains
    ("jump", "f8"),  # on trial
    ("jump_ms", "i8"),
    ("creep", "f8"),  # the innovations since, added up
    ("heard", "i8"),  # their number
    ("restarts", "i8"),
    # Statistics of innovations, over the beats in which the tag moved: a parked valve says nothing of its moves.
    ("squares", "f8"),
    ("moves", "f8"),
    ("peak", "f8"),
    ("recent", "f8"),  # the mean square of the last few
    ("habit", "f8"),  # the largest step that the tag is known to make by right
    ("returns", "i8"),  # its steps that have ended in a jump back
    ("deviation", "f8"),
    ("spread", "f8"),
    ("calibrated", "f8"),
    ("limit", "f8"),  # that, unless one is configured
    ("power", "f8"),  # over a gap, the deviation grows as this power of its beats
    ("is_smooth", "?"),
    ("trial_beats", "i8"),
]


class StepDetector(Stateful):
    STATE = ("tags", "model")

    def __init__(self, config: SensorConfig, beat_ms: int) -> None:
        count = len(config.all_tags)
        self._beat_ms = beat_ms
        self._configured = np.array([config.alarms.step_limit.get(tag, np.nan) for tag in config.all_tags])
        self._is_steam = np.isin(np.arange(count), [0, *twins_of(config)[0]]) & (beat_ms <= SHORT_BEAT_MS)
        self.model = InnovationModel(count, causes_of(config), instant=beat_ms > SHORT_BEAT_MS)
        self.tags = RecordArray(
            _FIELDS, count, level=np.nan, slack=1, power=1, deviation=np.inf, calibrated=np.inf, limit=np.inf
        )

    def restore(self, state: State) -> None:
        super().restore(state)
        self._apply_settings()

    def fade(self) -> None:
        """Call after each batch. Early innovations come from rough fits, so they fade sooner."""
        batches = self.model.batches
        kept = min(KEPT_PER_BATCH, 1 - 1 / batches) * (batches > _WARM_UP_BATCHES)
        self.tags["squares"][:] *= kept
        self.tags["moves"][:] *= kept
        self.tags["peak"][:] *= KEPT_PER_BATCH * (batches > _WARM_UP_BATCHES)

    def calibrate(self, unexplained: Floats, spread: Floats) -> None:
        """Of each tag's level, the standard deviation given the others, and alone; zero if unknown."""
        tags = self.tags
        is_known = (tags["moves"] >= _FEWEST_MOVES) & (tags["squares"] > 0)
        deviation = np.where(is_known, np.sqrt(tags["squares"] / np.maximum(tags["moves"], 1)), np.inf)
        is_smooth = self._is_steam & ((spread == 0) | (deviation < _SMOOTH * spread))
        youth = 1 + np.where(self._is_steam, _STEAM_YOUTH, _OTHER_YOUTH) / max(self.model.batches, 1)
        # The largest innovations are mostly spikes, which a trial weeds out anyway, so they count only so far.
        peak = np.minimum(youth * _PEAK_MARGIN * tags["peak"], np.where(spread > 0, _RESIDUALS * spread, np.inf))
        floor = np.where(is_smooth, _SMOOTH_RESIDUALS * unexplained, np.maximum(peak, _RESIDUALS * unexplained))
        if self._beat_ms > SHORT_BEAT_MS:
            floor[1:] = np.maximum(floor, _SLOW_BEAT_RESIDUALS * unexplained)[1:]
        limit = np.maximum(np.maximum(youth * _DEVIATIONS * deviation, floor), _PEAK_MARGIN * tags["habit"])
        tags["calibrated"][:] = np.inf if self._beat_ms > LONG_BEAT_MS else limit
        tags["deviation"][:], tags["spread"][:], tags["is_smooth"][:] = deviation, spread, is_smooth
        tags["power"][:] = self.model.powers()
        tags["trial_beats"][:] = np.where(is_smooth, _SMOOTH_TRIAL, _OTHER_TRIAL)
        self._apply_settings()

    def due(self) -> list[int]:
        """The tags whose jumps have stayed for a whole trial."""
        tags = self.tags
        return [int(index) for index in np.flatnonzero(tags["jump"] * (tags["heard"] >= tags["trial_beats"]))]

    def confirm(self, index: int) -> None:
        """The jump becomes a correction, or ends one."""
        tag = self.tags.records[index]
        before, after = tag["offset"], tag["offset"] + tag["jump"]
        if not before:
            tag["onset_ms"], tag["is_ramp"] = tag["jump_ms"], False
        tag["offset"], tag["jump"] = after, 0.0
        # What a jump back leaves is noise unless it is a step itself. An overshoot is the plant's doing meanwhile.
        if before and (before * after < 0 or abs(after) < min(abs(before) / 2, tag["limit"] * tag["slack"])):
            self.correct(index, 0.0)
            tag["unverified"] = max(abs(after) - tag["limit"], 0.0)
            tag["returns"] += 1
            if tag["returns"] >= _HABITUAL:
                self.excuse(index, before)

    def dismiss(self, index: int) -> None:
        """The jump was real."""
        tag = self.tags.records[index]
        tag["level"] += tag["jump"]
        tag["jump"] = 0.0

    def correct(self, index: int, offset: float) -> None:
        tag = self.tags.records[index]
        tag["level"] += tag["offset"] - offset
        tag["offset"] = offset

    def excuse(self, index: int, size: float) -> None:
        """An input may make such steps from now on. One gross fault in a history does not blind the watch."""
        tag = self.tags.records[index]
        if index:
            tag["habit"] = max(tag["habit"], min(abs(size), 2 * tag["limit"]))

    def _apply_settings(self) -> None:
        # Even a configured limit waits for the model: before that, every change is a surprise.
        is_set = ~np.isnan(self._configured) & (self.model.batches > _WARM_UP_BATCHES)
        self.tags["limit"][:] = np.where(is_set, self._configured, self.tags["calibrated"])


@compiled()
def track(
    tags: Any,
    row: Floats,
    weights: Floats,
    time_ms: int,
    readings: Floats,
    beats: int,
    running: bool,
    learn: bool,
    lesson: Floats,
) -> bool:
    """Take the readings that come `beats` after the last; NaN is none. True if the model is to learn `lesson`."""
    changes, shown = np.empty(len(tags)), np.empty(len(tags))
    for index, tag in enumerate(tags):
        changes[index] = readings[index] - tag.offset - tag.jump - tag.level
        # What a tag has done while it was unread says nothing of the others' changes in this beat.
        shown[index] = np.nan if tag.unread else changes[index]
        if not tag.jump:
            tag.slack = max(1.0, min(tag.slack / 2, _SETTLING))
        if not np.isnan(changes[index]):
            tag.slack = max(tag.slack, (tag.unread + beats) ** tag.power)
    if beats > 1:
        _scale(row.ravel(), 0.0)
    innovations = innovate(row, weights, shown)
    surprises = np.empty(len(tags))
    is_ordinary = _judge(tags, row, weights, innovations, changes, surprises, time_ms, running)
    _scale(row[0], 1 / beats)
    learn &= is_ordinary and beats == 1
    for column, change in enumerate(row.ravel()):
        lesson[column] = 0.0 if column < len(tags) and np.isnan(shown[column]) else change
    for index, tag in enumerate(tags):
        _advance(tag, readings[index], row[0, index], surprises[index], beats)
        if tag.slack == 1 and not (tag.jump or np.isnan(shown[index]) or shown[index] == 0):
            _measure(tag, surprises[index], learn)
    return learn


@compiled()
def _scale(values: Floats, factor: float) -> None:
    for index in range(len(values)):
        values[index] *= factor


@compiled()
def _judge(
    tags: Any,
    row: Floats,
    weights: Floats,
    innovations: Floats,
    changes: Floats,
    surprises: Floats,
    time_ms: int,
    running: bool,
) -> bool:
    """Goes on with the trials, and may open one. Fills `surprises`: innovations, also of tags that are just back."""
    is_ordinary = True
    for index, tag in enumerate(tags):
        surprise = innovations[index] + changes[index] - row[0, index]
        is_ordinary &= not tag.jump
        # A jump that took two beats may be the start of a swing, whose rest would be predicted and so go unheard.
        heard = changes[index] if tag.restarts and not tag.is_smooth else surprise
        if tag.jump and not np.isnan(surprise) and _hear(tag, heard):
            discount(row, weights, innovations, index)
            changes[index] = row[0, index]
    for index in range(len(tags)):
        surprises[index] = innovations[index] + changes[index] - row[0, index]
    suspect = _suspect(tags, row, changes, surprises, time_ms, running)
    if suspect < 0:
        return is_ordinary
    tag = tags[suspect]
    if _is_way_back(tag, surprises[suspect]) or _is_alone(tags, weights, surprises, suspect):
        tag.jump, tag.jump_ms, tag.creep, tag.heard, tag.restarts = surprises[suspect], time_ms, 0.0, 0, 0
        discount(row, weights, innovations, suspect)
    else:  # a trip of the plant, or a cut in the record
        _leave_unverified(tags[0], surprises[0])
        _scale(row[0], 0.0)
        for other in tags:
            other.slack = max(other.slack, 2 * _SETTLING)
    return False


@compiled()
def _advance(tag: Any, reading: float, predicted: float, surprise: float, beats: int) -> None:
    if np.isnan(reading):
        tag.level += predicted
        tag.unread += beats
        return
    if tag.unread + beats > 1 and not tag.jump:
        _leave_unverified(tag, surprise)
    tag.level, tag.unread = reading - tag.offset - tag.jump, 0


@compiled()
def _leave_unverified(tag: Any, change: float) -> None:
    """A change that is neither ordinary nor a step is believed, but doubted until the levels bear it out."""
    if abs(change) > tag.limit:
        explained = tag.limit if tag.is_smooth else max(tag.limit, _EXPLAINED * _usual(tag))
        tag.unverified = max(tag.unverified, (abs(change) - explained) * (tag.is_smooth or tag.unread > 0))


@compiled()
def _measure(tag: Any, innovation: float, learn: bool) -> None:
    size = min(abs(innovation), tag.limit)
    tag.recent += _RECENT_SHARE * (size**2 - tag.recent)
    if learn:
        tag.squares += size**2
        tag.moves += 1
        tag.peak = max(tag.peak, size)


@compiled()
def _usual(tag: Any) -> float:
    """The standard deviation of an innovation now. However long the gap, it is that of two unrelated readings."""
    widened = tag.deviation * tag.slack
    return float(min(widened, np.sqrt(2) * tag.spread) if tag.spread else widened)


@compiled()
def _is_way_back(tag: Any, jump: float) -> bool:
    """A correction stays under test: a jump that undoes it needs less evidence than a new one."""
    return bool(abs(jump + tag.offset) < abs(jump) and abs(jump) > max(tag.limit / 2, _usual(tag)))


@compiled()
def _hear(tag: Any, innovation: float) -> bool:
    """Go on with a trial. True if the tag has jumped again, which starts it anew or ends it."""
    tag.creep += innovation
    tag.heard += 1
    if -_MOST_BACK <= tag.creep / tag.jump <= _MOST_ONWARD:
        return False
    # A filtered signal takes two beats to make its jump, and a real movement goes on for longer.
    goes_on = tag.creep * tag.jump > 0 and tag.restarts + tag.heard > 1
    first, tag.jump = tag.jump, tag.jump + tag.creep
    tag.creep, tag.heard, tag.restarts, tag.slack = 0.0, 0, tag.restarts + 1, tag.slack * _RESTART_SLACK
    if (goes_on or abs(tag.jump) < tag.limit * tag.slack) and not _is_way_back(tag, tag.jump):
        if goes_on:
            _leave_unverified(tag, tag.jump)
            tag.slack = 2 * _SETTLING
        tag.jump, tag.peak = 0.0, max(tag.peak, abs(first))
    return True


@compiled()
def _suspect(tags: Any, row: Floats, changes: Floats, surprises: Floats, time_ms: int, running: bool) -> int:
    """The tag that has jumped furthest past its limit, or -1."""
    suspect, furthest = -1, 0.0
    target = tags[0]
    may_have_jumped = np.isnan(changes[0]) and target.unread < _ANSWER_MS // MINUTE_MS and target.limit < np.inf
    is_answer = target.is_smooth and (may_have_jumped or 0 <= time_ms - target.jump_ms <= _ANSWER_MS)
    for index, tag in enumerate(tags):
        surprise, change = surprises[index], changes[index]
        if tag.jump or np.isnan(surprise):
            continue
        is_past = running and abs(surprise) > max(tag.limit * tag.slack, _SURPRISE * np.sqrt(tag.recent))
        if not ((is_past and not (index and is_answer)) or _is_way_back(tag, surprise)):
            continue
        # A tag that stood still or kept its course is no suspect, however much it should have turned.
        turn = (change - row[1, index]) / surprise
        turn = turn if tag.is_smooth else max(turn, change / surprise)  # a noisy tag has no course to keep
        if change == 0 or (turn < 0.5 and not tag.unread):
            continue
        if index == 0 and tag.is_smooth:
            return 0
        size = abs(surprise) / min(_DEVIATIONS * tag.deviation, tag.limit)
        if size > furthest:
            suspect, furthest = index, size
    return suspect


@compiled()
def _is_alone(tags: Any, weights: Floats, surprises: Floats, suspect: int) -> bool:
    """Whether the other tags are as expected. One that follows an input's jump, as usual, bears it out."""
    judged = surprised = 0
    usual = min(tags[suspect].deviation, tags[suspect].limit)
    jump = abs(surprises[suspect]) / usual
    # Actuators answer a false reading of the target within the beat: several a little, and the controller in full.
    is_answered = suspect == 0 and tags[0].is_smooth
    deviations = max(_SURPRISE, _ANSWER_SHARE * jump) if is_answered else _SURPRISE
    for index, tag in enumerate(tags):
        if index != suspect and tag.deviation < np.inf and not np.isnan(surprises[index]):
            weight = weights[suspect, index]
            # The jump's own size is only known to within the suspect's deviation.
            without = (surprises[index] - weight * surprises[suspect]) / np.hypot(tag.deviation, weight * usual)
            given, without = abs(surprises[index]) / tag.deviation / tag.slack, abs(without) / tag.slack
            surprise, has_followed = min(given, without), suspect > 0 and without > max(_SURPRISE, 2 * given)
            if has_followed or surprise > 2 * jump:
                return False
            judged += 1
            surprised += surprise > deviations
    return surprised <= judged // (4 if is_answered else 10)
