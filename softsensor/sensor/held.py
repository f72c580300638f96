"""One tag's latest reading, how long it may be held, and whether to average those within a tick."""

import math
from collections.abc import Sequence
from statistics import median_low

import numpy as np

from softsensor.config import TagConfig
from softsensor.config.derived import Formula
from softsensor.events import TagState
from softsensor.state import State, Stateful
from softsensor.times import HOUR_MS

# No instrument reads this much; past it, squares and sums would swamp every model.
MAX_MAGNITUDE = 1e15
# By default a reading is held for this many periods or, for a slower tag, this many of its usual intervals.
HOLD_PERIODS = 5
HOLD_INTERVALS = 3
# The usual interval is the median of this many, so that one or two outages do not stretch it.
INTERVALS_KEPT = 5

# A tag behind a deadband often pauses for an unusual time while others go on. Outages are rarer.
_PAUSES_TO_BE_SURE = 3
_PAUSE_SHARE = 0.02
_PAUSE_MEMORY = 2000.0  # readings
# Such a tag is held this long, or for so many of its longest pauses: the next quiet night will be quieter yet.
_COMPRESSED_HOLD_MS = 4 * HOUR_MS
_HOLD_PAUSES = 4
# With fewer readings than this, a tag is taken to behave as the rest of its feed does.
_KNOWN_READINGS = 50

# Noise can be told from movement with this many readings in a tick.
_FEWEST_TO_AVERAGE = 5
# Von Neumann's ratio is 1 for pure noise, and at most this for a random walk of so few steps.
_MOSTLY_NOISE = 0.65
_NOISE_MEMORY = 50  # ticks


class HeldTag(Stateful):
    STATE = (
        *("value", "time_ms", "by_exception", "intervals_ms", "delay_ms"),
        *("missed", "readings", "pauses", "longest_pause", "feed_is_compressed", "noise_share", "noise_ticks"),
    )

    def __init__(self, config: TagConfig, period_ms: int) -> None:
        self._config = config
        self._period_ms = period_ms
        self._lowest, self._highest = max(config.min, -MAX_MAGNITUDE), min(config.max, MAX_MAGNITUDE)
        self.value = math.nan
        self.time_ms: int | None = None
        self.by_exception = False
        self.intervals_ms = [period_ms]
        self.delay_ms = 0  # how late the reading came; a laboratory's next one will be as late
        self.missed = 0  # ticks since the reading in which other tags had one
        self.readings = self.pauses = 0.0  # both fade
        self.longest_pause = 0  # in ticks
        self.feed_is_compressed = False
        self.noise_share, self.noise_ticks = 0.0, 0
        self._note_rate()
        self._judge()

    @property
    def bounds(self) -> tuple[float, float]:
        return self._lowest, self._highest

    @property
    def is_compressed(self) -> bool:
        return self.pauses >= max(_PAUSES_TO_BE_SURE, _PAUSE_SHARE * self.readings)

    def take(self, time_ms: int, value: float | None, by_exception: bool, delay_ms: int = 0) -> None:
        """Hold a reading that is newer than the present one."""
        if self.time_ms is not None:
            self._note_interval(time_ms - self.time_ms)
        self.time_ms, self.by_exception, self.delay_ms, self.missed = time_ms, by_exception, delay_ms, 0
        self.replace(value)

    def take_routine(self, time_ms: int, value: float | None, by_exception: bool) -> bool:
        """`take`, for the usual case of a good reading that keeps a steady rate. Otherwise False, with nothing done."""
        if time_ms != self._routine_ms or by_exception or value is None or not self._lowest <= value <= self._highest:
            return False
        self.take_many(1, value)
        return True

    def take_many(self, count: int, value: float) -> None:
        """So many routine readings, of which this is the last."""
        elapsed_ms = count * self._usual_ms
        self._routine_ms += elapsed_ms
        self.time_ms, self.value, self.missed = self._routine_ms - self._usual_ms, value, 0
        self.readings += count
        self.expiry_ms += elapsed_ms

    def is_routine_at(self, tick_ms: int) -> bool:
        """Whether it has been good at every tick, and stamped with the tick's own time, up to this one."""
        return self.time_ms == tick_ms and self._routine_ms == tick_ms + self._period_ms

    def replace(self, value: float | None) -> None:
        """Another word on the present reading."""
        self.value = math.nan if value is None else value
        self._judge()

    def average(self, values: Sequence[float | None]) -> None:
        """Moves the reading towards the median of its tick's, as far as that removes more noise than it adds lag."""
        usable = [value for value in values if value is not None and self.accepts(value)]
        if len(usable) < _FEWEST_TO_AVERAGE or self._state is not TagState.OK or self.by_exception:
            return
        samples = np.array(usable)
        if variance := float(samples.var(ddof=1)):
            ratio = float(np.square(np.diff(samples)).mean()) / (2 * variance)
            self.noise_ticks = min(self.noise_ticks + 1, _NOISE_MEMORY)
            self.noise_share += (ratio - self.noise_share) / self.noise_ticks
        if self.noise_share > _MOSTLY_NOISE:
            # On a ramp, the squared lag of the middle is three times the variance that the ramp adds.
            share = min(self.noise_share, 1.0)
            self.value += share / (3 - 2 * share) * (float(np.median(samples)) - self.value)

    def follow_feed(self, is_compressed: bool) -> None:
        self.feed_is_compressed = is_compressed
        self._note_rate()
        self._judge()

    def accepts(self, value: float) -> bool:
        return self._lowest <= value <= self._highest

    def state_at(self, time_ms: int) -> TagState:
        return TagState.STALE if time_ms > self.expiry_ms else self._state

    def is_awaited(self, time_ms: int) -> bool:
        """Whether a reading can be expected for every tick."""
        return self._is_steady and not self.by_exception and self.state_at(time_ms) not in _SILENT

    def restore(self, state: State) -> None:
        super().restore(state)
        self._note_rate()
        self._judge()

    def _note_interval(self, interval_ms: int) -> None:
        is_pause = self.missed > 0 and abs(interval_ms - self._usual_ms) > max(self._usual_ms / 2, self._period_ms)
        kept = min(_PAUSE_MEMORY / (self.readings + 1), 1.0)
        self.readings, self.pauses = min(self.readings + 1, _PAUSE_MEMORY), kept * self.pauses + is_pause
        if is_pause:
            self.longest_pause = max(self.longest_pause, self.missed) if self.is_compressed else self.missed
        if self.intervals_ms.count(interval_ms) < INTERVALS_KEPT:
            self.intervals_ms = [*self.intervals_ms, interval_ms][-INTERVALS_KEPT:]
        elif self._is_steady and not is_pause:
            return  # a steady rate changes nothing
        self._note_rate()

    def _note_rate(self) -> None:
        self._usual_ms = median_low(self.intervals_ms)
        default_ms = max(HOLD_PERIODS * self._period_ms, HOLD_INTERVALS * self._usual_ms)
        may_pause = self.is_compressed or (self.feed_is_compressed and self.readings < _KNOWN_READINGS)
        if may_pause:
            default_ms = max(default_ms, _COMPRESSED_HOLD_MS, _HOLD_PAUSES * self.longest_pause * self._period_ms)
        self.is_sparse = self._usual_ms >= 2 * self._period_ms
        self._is_steady = not (self.is_sparse or may_pause)
        self._max_age_ms = default_ms if self._config.max_age is None else self._config.max_age

    def _judge(self) -> None:
        self._routine_ms = -1  # the stamp that a routine reading would have next
        if self.time_ms is None:
            self.expiry_ms, self._state = math.inf, TagState.ABSENT
            return
        self.expiry_ms = math.inf if self.by_exception else self.time_ms + self.delay_ms + self._max_age_ms
        self._state = _state_of(self.value, self._config)
        is_regular = self._is_steady and self.intervals_ms.count(self._usual_ms) == INTERVALS_KEPT
        if is_regular and self._state is TagState.OK and not (self.by_exception or self.delay_ms):
            self._routine_ms = self.time_ms + self._usual_ms


class DerivedTag:
    """A formula over held readings. It is as usable as its worst operand, and as old as its newest."""

    def __init__(self, config: TagConfig, formula: Formula, operands: list[HeldTag]) -> None:
        self._config, self.formula, self._operands = config, formula, operands

    @property
    def value(self) -> float:
        return self.formula.evaluate([operand.value for operand in self._operands])

    @property
    def time_ms(self) -> int | None:
        return max((operand.time_ms for operand in self._operands if operand.time_ms is not None), default=None)

    def accepts(self, value: float) -> bool:
        return _state_of(value, self._config) is TagState.OK

    def state_at(self, time_ms: int) -> TagState:
        return self.state_given([operand.state_at(time_ms) for operand in self._operands], self.value)

    def state_given(self, operands: Sequence[TagState], value: float) -> TagState:
        return max(operands) or _state_of(value, self._config)


def _state_of(value: float, config: TagConfig) -> TagState:
    if not abs(value) <= MAX_MAGNITUDE:
        return TagState.BAD
    return TagState.OK if config.min <= value <= config.max else TagState.OUT_OF_RANGE


_SILENT = (TagState.ABSENT, TagState.STALE)
