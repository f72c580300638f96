"""What is known of the target's readings themselves: the last one, their range and how often they come."""

import math

import numpy as np

from softsensor.model.linalg import median_low
from softsensor.model.part import Part, internal, laid_out
from softsensor.state import Floats, Ints

# The usual spacing is the median of this many, so that an outage does not pass for a laboratory's routine.
_INTERVALS_KEPT = 25
# No answer strays further from the last reading than this many times the range of all readings.
_REACH = 2.0
# A reading that leaps this many ranges is believed only when it persists, since one such label spoils a regression.
_WILD_RANGES = 3.0
_WILD_PATIENCE = 2
_SETTLED_COUNT = 50  # fewer readings say too little about the range
# A closed valve's flow or a full tank's level repeats exactly. So does any coarse reading, but not only at one end.
_LEAST_REST, _TELLING_REST = 10, 4  # repeats, and times as many as anywhere between the ends
_RUN, _LOW, _INSIDE, _HIGH = range(4)


@laid_out
class Target(Part):
    STATE = ("last", "lowest", "highest", "intervals", "spacing", "count", "missed", "doubted", "rests")

    last: float
    lowest: float
    highest: float
    intervals: Floats
    spacing: float  # the usual number of ticks from one reading to the next
    count: int
    missed: int  # ticks since the last reading; gaps in all the data do not count
    doubted: int  # wild readings in a row
    rests: Ints  # readings that repeated the one before: in this run, and in the longest at each end and between them

    def __init__(self) -> None:
        self.last, self.lowest, self.highest = math.nan, math.inf, -math.inf
        self.intervals, self.spacing = np.zeros(_INTERVALS_KEPT), 1.0
        self.rests = np.zeros(4, np.int64)

    @internal
    def is_overdue(self) -> bool:
        return self.missed >= 2 * self.spacing - 1

    @internal
    def bounded(self, value: float) -> float:
        """A value at which the readings have come to rest, and never passed, is a physical limit."""
        reach = _REACH * (self.highest - self.lowest)
        telling = max(_LEAST_REST, _TELLING_REST * self.rests[_INSIDE])
        floor = self.lowest if self.rests[_LOW] >= telling else self.last - reach
        ceiling = self.highest if self.rests[_HIGH] >= telling else self.last + reach
        return min(max(value, floor), ceiling)

    @internal
    def screen(self, target: float) -> float:
        """The reading, or NaN if it is too wild to believe yet."""
        if math.isnan(target) or self.count < _SETTLED_COUNT:
            return target
        is_wild = abs(target - self.last) > _WILD_RANGES * (self.highest - self.lowest)
        self.doubted = self.doubted + 1 if is_wild else 0
        return math.nan if 0 < self.doubted <= _WILD_PATIENCE else target

    @internal
    def note(self, target: float) -> None:
        if math.isnan(target):
            self.missed += 1
            return
        if self.count:
            self._note_interval(self.missed + 1)
        self._note_rest(target)
        self.last, self.missed, self.count = target, 0, self.count + 1
        if target < self.lowest:
            self.lowest, self.rests[_LOW] = target, 0
        if target > self.highest:
            self.highest, self.rests[_HIGH] = target, 0

    @internal
    def _note_rest(self, target: float) -> None:
        rests = self.rests
        rests[_RUN] = rests[_RUN] + 1 if target == self.last and self.lowest < self.highest else 0
        if rests[_RUN]:
            where = _LOW if target == self.lowest else _HIGH if target == self.highest else _INSIDE
            rests[where] = max(rests[where], rests[_RUN])

    @internal
    def _note_interval(self, interval: int) -> None:
        slot = (self.count - 1) % _INTERVALS_KEPT
        if self.intervals[slot] != interval:
            self.intervals[slot] = interval
            self.spacing = median_low(self.intervals[: self.count])
