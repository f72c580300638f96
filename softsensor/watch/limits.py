"""The control limits, from the averages that this plant has shown."""

import numpy as np

from softsensor.state import Floats
from softsensor.watch.chart import DAY_BLOCKS, FAST, SLOW, Charts, ControlChart
from softsensor.watch.reference import Reference

# The baseline is the history that the sensor is commissioned on, and at least a month of running.
BASELINE_BLOCKS = 30 * DAY_BLOCKS
# Until the baseline is this old, only the target's and its twins' fast averages are judged.
_MATURE_BLOCKS = 3 * DAY_BLOCKS
# A baseline that the watch has made by itself has seen few upsets, so the target's limits are wider by the root of the
# share that it still lacks, up to this factor.
_WIDEST_YOUTH = 2.5

# A fast limit is so many standard deviations of its average: more for the balance, which coal and soot swing for hours,
# and most where an instrument gets the blame.
_RELATION_DEVIATIONS, _BALANCE_DEVIATIONS, _INSTRUMENT_DEVIATIONS = 2.5, 4.5, 6.0
# It also clears the largest distance that the plant has shown. The longer the tail, the further out lies the next
# record: the margin is the square of that distance in so many deviations, up to a bound.
_LONG_TAIL, _LARGEST_MARGIN = 7.0, 2.2
# A disturbance that lasts a shift keeps 0.42 of its deviation from the fast average to the slow one. The balance's slow
# limit is about twice that, or so many of its own deviations if the plant wanders more.
_BALANCE_SLOW_SHARE, _SLOW_DEVIATIONS = 0.88, 1.5
# A few quiet days would give a limit that no boiler keeps, so it is at least this share of the target's spread.
_SMALLEST_DEPARTURE = 0.45
# A young chart has charted few of those days, so at first it is also this share of the balance's spread over all.
_YOUNG_BALANCE_SHARE = 0.75
# A few quiet hours prove little too: the relation's fast limit is at least this many deviations of a single block.
_SMALLEST_RELATION = 1.4
# Where no controller hides a drift, the seasons bend a relation by up to this share of its fast limit.
_RELATION_SLOW_SHARE = 0.6
# An input is judged only if the others explain all but this share of its spread. No instrument is blamed for less
# than the next share.
_PINNED, _SMALLEST_DRIFT = 0.12, 0.3


def control_limits(charts: Charts, reference: Reference, age: float, is_vouched: bool) -> tuple[Floats, Floats, Floats]:
    """For each chart, by speed and residual. The baseline's `age` is in blocks."""
    spread, unexplained, maturity = reference.spread, reference.unexplained, np.clip(age / BASELINE_BLOCKS, 1e-3, 1.0)
    relation, twin = (np.tile(_fast_limit(chart, _INSTRUMENT_DEVIATIONS), (2, 1)) for chart in charts[:2])
    is_pinned = (unexplained < _PINNED * spread) & (relation[FAST] < spread)
    relation = np.where(is_pinned, np.maximum(relation, _SMALLEST_DRIFT * spread), np.inf)
    twin[FAST], twin[SLOW] = np.maximum(twin[FAST], _SMALLEST_DRIFT * spread), np.inf

    youth = 1.0 if is_vouched else min(maturity**-0.5, _WIDEST_YOUTH)
    of_target = max(_fast_limit(charts.relation, _RELATION_DEVIATIONS)[0], _SMALLEST_RELATION * unexplained[0])
    relation[:, 0] = youth * of_target, youth * of_target * _RELATION_SLOW_SHARE
    # A month holds few independent slow averages, so the many fast ones tell better how large they may be.
    fast, slow = charts.balance.deviation[:, 0]
    least = max(_SMALLEST_DEPARTURE * spread[0], _YOUNG_BALANCE_SHARE * (1 - maturity) * reference.balance_spread)
    slow_limit = max(youth * max(_BALANCE_SLOW_SHARE * fast, least), _SLOW_DEVIATIONS * slow)
    balance = np.stack([youth * _fast_limit(charts.balance, _BALANCE_DEVIATIONS), [slow_limit]])

    if age < _MATURE_BLOCKS:
        relation[:, 1:] = relation[SLOW] = balance[:] = np.inf
    if age < DAY_BLOCKS:
        relation[:] = twin[:] = np.inf
    return relation, twin, balance


def _fast_limit(chart: ControlChart, deviations: float) -> Floats:
    deviation, peak = chart.deviation[FAST], chart.peak[FAST]
    limit: Floats = np.maximum(
        deviations * deviation, peak * np.minimum(1 + (peak / deviation / _LONG_TAIL) ** 2, _LARGEST_MARGIN)
    )
    return limit
