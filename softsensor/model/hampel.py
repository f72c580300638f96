"""Screens each tag's first readings, which set its scale, by Hampel's test: far from their median is wild.

Later readings are judged by that scale, but one code such as -9999 among the first would make it useless for weeks.
Only distinct values count, so a code that is repeated is still outvoted.
A code also repeats exactly, so several distinct values that are far out together are a real move.
"""

import math

import numpy as np

from softsensor.model.linalg import median_low
from softsensor.model.part import Part, entry_point, internal, laid_out
from softsensor.state import Flags, Floats, Ints
from softsensor.svm.native.struct import Matrix

SCREENED = 50  # readings, from a tag's first move; by then its scale can judge
_QUORUM = 5  # distinct values: they outvote two different codes
_LONGEST_HOLD = 10  # readings; a switch or a set point never has a quorum
# In median absolute deviations. Neighbouring readings understate the spread, and a lesser outlier is soon averaged out.
_WILD = 100.0
_MOVE = 3  # distinct values; two may be neighbouring codes, such as 32766 and 32767
_TOGETHER = 0.5  # of the distance from the median: wide enough for a move that is still under way


@laid_out
class HampelScreen(Part):
    """The first tag is the target, which cannot wait for a quorum. An input waits as a constant, which teaches nothing.

    An input is passed on as its distance from an origin: its first reading, or the median if that was wild.
    """

    STATE = ("seen", "distinct", "counts", "origins", "is_released")

    seen: Matrix  # by tag: its distinct values
    distinct: Ints
    counts: Ints  # of the readings since the first move
    origins: Floats
    is_released: Flags
    _distances: Floats

    def __init__(self, tags: int) -> None:
        self.seen, self._distances = np.zeros((tags, 1 + SCREENED)), np.zeros(1 + SCREENED)
        self.distinct, self.counts = np.zeros((2, tags), np.int64)
        self.origins, self.is_released = np.zeros(tags), np.zeros(tags, np.bool_)

    @entry_point
    def screen(self, values: Floats) -> bool:
        """In place; what is wild becomes NaN. Returns whether an earlier target reading has turned out to be wild."""
        was_misled = False
        for tag in range(len(values)):
            if self.counts[tag] < SCREENED and not math.isnan(values[tag]):
                was_misled |= self._note(tag, values[tag]) and tag == 0
                if self._is_wild(tag, values[tag]):
                    values[tag] = math.nan
                elif tag and not self.is_released[tag]:
                    values[tag] = self.origins[tag]
            values[tag] -= self.origins[tag]
        return was_misled

    def preview(self, rows: Floats) -> Floats:
        """Look through a record that is to be screened next, so that no tag waits. Returns it screened."""
        for _ in range(2):
            screened = np.array(rows, order="C")
            self._screen_rows(screened)
            self.counts[:] = 0
        return screened

    @entry_point
    def _screen_rows(self, rows: Floats) -> None:
        for row in range(len(rows)):
            self.screen(rows[row])

    @internal
    def _note(self, tag: int, value: float) -> bool:
        """Returns whether this value makes the quorum, and shows an earlier one to be wild."""
        seen, known = self.seen[tag], self.distinct[tag]
        if tag and not known:
            self.origins[tag] = value
        is_new, found_wild = known < len(seen), False
        for earlier in seen[:known]:
            is_new &= earlier != value
        if is_new:
            seen[known], self.distinct[tag] = value, known + 1
        if value != seen[0] or (self.counts[tag] and self.is_released[tag]):
            self.counts[tag] += 1
        if is_new and known + 1 == _QUORUM:
            for earlier in seen[:known]:
                found_wild |= self._is_wild(tag, earlier)
            if tag and not self.is_released[tag] and self._is_wild(tag, seen[0]):
                self.origins[tag] = median_low(seen[:_QUORUM])
        self.is_released[tag] |= self.distinct[tag] >= _QUORUM or self.counts[tag] >= _LONGEST_HOLD
        return found_wild

    @internal
    def _is_wild(self, tag: int, value: float) -> bool:
        known = self.distinct[tag]
        if known < _QUORUM:
            return False
        median = median_low(self.seen[tag, :known])
        distance, together = abs(value - median), 0
        for index in range(known):
            self._distances[index] = abs(self.seen[tag, index] - median)
            together += abs(self.seen[tag, index] - value) <= _TOGETHER * distance
        return together < _MOVE and distance > _WILD * median_low(self._distances[:known])
