"""What is known of the target's readings themselves: the last one, their range and how often they come."""

import math

import numpy as np

from softsensor.model.hampel import SCREENED
from softsensor.model.intervals import NORMAL_DEVIATIONS
from softsensor.model.linalg import median_low
from softsensor.model.part import Part, internal, laid_out
from softsensor.state import Floats, Ints

# The usual spacing is the median of this many, so that an outage does not pass for a laboratory's routine.
_INTERVALS_KEPT = 25
# No answer strays further from the last reading than this many times the range of all readings.
_REACH = 2.0
# A reading that leaps this many ranges is believed only when it persists, since one such label spoils a regression.
_WILD_RANGES = 3.0
_WILD_PATIENCE = 2  # readings; a glitch is seldom longer, and a real leap must not wait
# A closed valve's flow or a full tank's level repeats exactly. So does any coarse reading, but not only at one end.
_LEAST_REST, _TELLING_REST = 10, 4  # repeats, and times as many as anywhere between the ends
# A sensor that sticks may do so at its highest reading, but not twice, and it ends with a jump. So a rest is one sign
# of a limit, and leaving it by no more than a usual step is another.
_LEAST_SIGNS = 2
_RUN, _LOW, _INSIDE, _HIGH, _LOW_SIGNS, _HIGH_SIGNS = range(6)
_VARIOGRAM_MEMORY = 200  # ticks: long enough to hold a few moves of the load, and short enough to tell day from night


@laid_out
class Target(Part):
    STATE = (
        "last",
        "lowest",
        "highest",
        "intervals",
        "spacing",
        "count",
        "missed",
        "wild_for",
        "rests",
        "variogram",
        "steps_seen",
    )

    last: float
    lowest: float
    highest: float
    intervals: Floats
    spacing: float  # the usual number of ticks from one reading to the next
    count: int
    missed: int  # ticks since the last reading; gaps in all the data do not count
    wild_for: int  # readings in a row
    # Readings that repeated the one before: in this run, and in the longest at each end and between them. Then the
    # signs of a limit at each end.
    rests: Ints
    variogram: Floats  # the mean squared change of the level over one tick, over two, and so on
    steps_seen: int

    def __init__(self, longest_change: int) -> None:
        self.last, self.lowest, self.highest = math.nan, math.inf, -math.inf
        self.intervals, self.spacing = np.zeros(_INTERVALS_KEPT), 1.0
        self.rests, self.variogram = np.zeros(6, np.int64), np.zeros(longest_change)

    @internal
    def is_overdue(self) -> bool:
        return self.missed >= 2 * self.spacing - 1

    @internal
    def is_lost(self) -> bool:
        """Overdue, and by more than a first few readings can tell."""
        return self.count >= _INTERVALS_KEPT and self.is_overdue()

    @internal
    def unseen_half_width(self, ticks: int) -> float:
        """How far the level moves in so many ticks. Past the variogram's end it is taken for a random walk."""
        if not ticks:
            return 0.0
        known = min(ticks, len(self.variogram))
        return min(NORMAL_DEVIATIONS * math.sqrt(self.variogram[known - 1] * ticks / known), self.highest - self.lowest)

    @internal
    def learn_variogram(self, changes: Floats) -> None:
        """`changes` has a row for each of the last ticks, newest first."""
        self.steps_seen, change = min(self.steps_seen + 1, _VARIOGRAM_MEMORY), 0.0
        for back in range(len(changes)):
            change += changes[back, 0]
            self.variogram[back] += (change**2 - self.variogram[back]) / self.steps_seen

    @internal
    def bounded(self, value: float) -> float:
        """A value at which the readings have come to rest, and never passed, may be a physical limit."""
        rests, reach = self.rests, _REACH * (self.highest - self.lowest)
        telling = max(_LEAST_REST, _TELLING_REST * rests[_INSIDE])
        floor = self.lowest if rests[_LOW] >= telling and rests[_LOW_SIGNS] >= _LEAST_SIGNS else self.last - reach
        ceiling = self.highest if rests[_HIGH] >= telling and rests[_HIGH_SIGNS] >= _LEAST_SIGNS else self.last + reach
        return min(max(value, floor), ceiling)

    @internal
    def screen(self, target: float) -> float:
        """The reading, or NaN if it is too wild to believe yet."""
        if math.isnan(target) or self.count < SCREENED:  # fewer readings say too little about the range
            return target
        is_wild = abs(target - self.last) > _WILD_RANGES * (self.highest - self.lowest)
        self.wild_for = self.wild_for + 1 if is_wild else 0
        return math.nan if 0 < self.wild_for <= _WILD_PATIENCE else target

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
            self.lowest, self.rests[_LOW], self.rests[_LOW_SIGNS] = target, 0, 0
        if target > self.highest:
            self.highest, self.rests[_HIGH], self.rests[_HIGH_SIGNS] = target, 0, 0

    @internal
    def _note_rest(self, target: float) -> None:
        rests, last = self.rests, self.last
        where = _LOW if last == self.lowest else _HIGH if last == self.highest else _INSIDE
        if target == last and self.lowest < self.highest:
            rests[_RUN] += 1
            rests[where], is_sign = max(rests[where], rests[_RUN]), rests[_RUN] == _LEAST_REST
        else:
            rests[_RUN], is_sign = 0, rests[_RUN] >= _LEAST_REST and (target - last) ** 2 <= self.variogram[0]
        if is_sign and where != _INSIDE:
            rests[_LOW_SIGNS if where == _LOW else _HIGH_SIGNS] += 1

    @internal
    def _note_interval(self, interval: int) -> None:
        slot = (self.count - 1) % _INTERVALS_KEPT
        if self.intervals[slot] != interval:
            self.intervals[slot] = interval
            self.spacing = median_low(self.intervals[: self.count])
