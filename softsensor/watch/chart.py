"""The control chart: two exponentially weighted averages of each residual, over hours and over days.

Plant residuals are strongly autocorrelated, so no textbook limit holds. The chart keeps the statistics of the averages
that this plant has shown, always from blocks that the reference had yet to learn.
"""

from typing import Any, NamedTuple

import numpy as np

from softsensor.jit import compiled
from softsensor.state import Flags, Floats
from softsensor.watch.record_array import RecordArray

FAST, SLOW = 0, 1
DAY_BLOCKS = 144  # of ten minutes
FAST_BLOCKS, SLOW_BLOCKS = 12, 2 * DAY_BLOCKS
# However sparse the readings, one of them is never more than this share of an average.
_LARGEST_SHARE = 0.25
# A departure ends at this share of its limit, and is dated from when it was last under the next.
_DEADBAND, _QUIET = 0.5, 0.2
# One that has not grown by this share of its limit for five days has settled. Wander can hide growth for three.
_GROWTH, _SETTLED_BLOCKS = 0.25, 5 * DAY_BLOCKS
# One that ends within this many limits counts as a peak.
_MOST_FORGIVEN = 1.5
# An allowance that is no longer used shrinks to the level over two weeks.
_UNUSED_BLOCKS = 14 * DAY_BLOCKS
# Half of a peak is forgotten in half a year.
_KEPT_PER_BLOCK = 0.999973

# Statistics pass from the first stage to the last as the reference learns their blocks.
RECENT, VETTING, LEARNED = range(3)

_FIELDS = [
    ("level", "f8"),
    ("centre", "f8"),  # levels from zero to here are in order, and the limit counts from there
    ("calibrated", "f8"),
    ("limit", "f8"),  # that, unless one is configured
    ("tolerance", "f8"),  # a departure that settles within this level is allowed for; at 0 that stays put
    ("beyond", "?"),
    ("onset_ms", "i8"),
    ("worst", "f8"),  # the distance that the departure has grown to
    ("calm", "f8"),  # blocks since then
    ("squares", "f8", 3),  # of levels, by stage
    ("weight", "f8", 3),
    ("peak", "f8", 3),  # of distances
]
# What an edit must not change.
STANDING = ("level", "centre", "calibrated", "beyond", "onset_ms", "worst", "calm")


class ControlChart(RecordArray):
    """Every column is indexed by `FAST` or `SLOW`, then by residual. An infinite limit is not in use."""

    def __init__(self, count: int) -> None:
        super().__init__(_FIELDS, (2, count), calibrated=np.inf, limit=np.inf)

    @property
    def beyond(self) -> Flags:
        beyond: Flags = self["beyond"][FAST] | self["beyond"][SLOW]
        return beyond

    @property
    def deviation(self) -> Floats:
        """The root mean square of each level; infinite until there is one."""
        squares, weight = self["squares"][..., LEARNED], self["weight"][..., LEARNED]
        deviation: Floats = np.sqrt(np.divide(squares, weight, out=np.full(squares.shape, np.inf), where=squares > 0))
        return deviation

    @property
    def peak(self) -> Floats:
        peak: Floats = self["peak"][..., LEARNED]
        return peak

    def speed_of(self, index: int) -> int:
        """The average that shows the residual's departure best."""
        return FAST if self["beyond"][FAST, index] else SLOW

    def observe(self, time_ms: int, residuals: Floats, spacing: float, weight: float, learn: bool) -> bool:
        """Take a block's residuals; NaN is none. True if any average is beyond its limit.

        The first is the target's, and stands for `spacing` blocks. With `learn` they count toward the peaks, and with
        that `weight` toward the deviations.
        """
        return _observe(self.records, time_ms, residuals, spacing, weight, learn)

    def turn_over(self, blocks: int) -> None:
        for name in ("squares", "weight"):
            stages = self[name]
            stages[..., LEARNED] += stages[..., VETTING]
            stages[..., VETTING], stages[..., RECENT] = stages[..., RECENT], 0.0
        peak = self["peak"]
        peak[..., LEARNED] = np.maximum(peak[..., LEARNED] * _KEPT_PER_BLOCK**blocks, peak[..., VETTING])
        peak[..., VETTING], peak[..., RECENT] = peak[..., RECENT], 0.0

    def discard_unvetted(self) -> None:
        for name in ("squares", "weight", "peak"):
            self[name][..., :LEARNED] = 0.0

    def reset(self, which: Any = ...) -> None:
        for name in ("level", "centre", "beyond"):
            self[name][which] = 0


class Charts(NamedTuple):
    """One for each kind of `Residuals`."""

    relation: ControlChart
    twin: ControlChart
    balance: ControlChart


@compiled()
def _observe(lines: Any, time_ms: int, residuals: Floats, spacing: float, weight: float, learn: bool) -> bool:
    any_beyond = False
    for index, residual in enumerate(residuals):
        fast, slow, blocks = lines[FAST, index], lines[SLOW, index], 1.0 if index else spacing
        if not np.isnan(residual):
            fast.level += min(blocks / FAST_BLOCKS, _LARGEST_SHARE) * (residual - fast.level)
            # A gross upset that passes must not echo in the slow average for days.
            most = fast.limit if fast.tolerance else np.inf
            bounded = min(max(residual - slow.level, -most), most)
            slow.level += min(blocks / SLOW_BLOCKS, _LARGEST_SHARE) * bounded
            # What the slow average has taken up is its own affair, so a new fault stands out against an old one.
            if fast.tolerance and not fast.beyond:
                fast.centre = slow.level
            if abs(slow.level) < abs(slow.centre):
                slow.centre += min(blocks / _UNUSED_BLOCKS, 1.0) * (slow.level - slow.centre)
            _judge(fast, time_ms, blocks, weight, learn)
            _judge(slow, time_ms, blocks, weight, learn)
        any_beyond |= fast.beyond or slow.beyond
    return any_beyond


@compiled()
def _judge(line: Any, time_ms: int, blocks: float, weight: float, learn: bool) -> None:
    distance = max(line.level - max(line.centre, 0.0), min(line.centre, 0.0) - line.level, 0.0)
    if distance < _QUIET * line.limit or not line.onset_ms:
        line.onset_ms = time_ms
    if not line.beyond or distance > line.worst + _GROWTH * line.limit:
        line.worst, line.calm = distance, 0.0
    line.calm += blocks
    was_beyond, line.beyond = line.beyond, distance > line.limit * (_DEADBAND if line.beyond else 1.0)
    if was_beyond and not line.beyond and line.worst < _MOST_FORGIVEN * line.limit:
        # It went away by itself, so the limit was too close. A larger one was a fault, and must not blind the chart.
        line.peak[LEARNED] = max(line.peak[LEARNED], line.worst)
    if line.beyond and line.calm > _SETTLED_BLOCKS and abs(line.level) < line.tolerance:
        side = np.sign(line.level)
        line.centre, line.beyond = side * (max(side * line.centre, 0.0) + line.worst), False
    elif learn and not line.beyond:
        line.squares[RECENT] += weight * line.level**2
        line.weight[RECENT] += weight
        line.peak[RECENT] = max(line.peak[RECENT], distance)
