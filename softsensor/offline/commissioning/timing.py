"""The period, horizons and maximum ages that suit a history."""

import math

import numpy as np

from softsensor.config.sensor import MAX_WAIT_TICKS
from softsensor.history import Series
from softsensor.sensor.held import HOLD_INTERVALS, HOLD_PERIODS
from softsensor.state import Ints
from softsensor.times import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS

_ROUND_PERIODS_MS = (
    *(1, 2, 5, 10, 20, 50, 100, 200, 250, 500),
    *(count * unit for unit in (SECOND_MS, MINUTE_MS) for count in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)),
    *(count * HOUR_MS for count in (1, 2, 3, 4, 6, 8, 12)),
    *(count * DAY_MS for count in (1, 2, 3, 7, 14, 30)),
)
_USUAL_HORIZONS_MS = (5 * MINUTE_MS, 10 * MINUTE_MS)  # about how long a reheater takes to answer a damper
_IRREGULAR_SHARE = 0.02  # of a tag's intervals, being over twice the usual
_LONGEST_WAIT_MARGIN = 2  # service runs far longer than the history, and will see longer waits


def find_period_ms(tags: list[Series], horizons_ms: tuple[int, ...]) -> int:
    """The typical tag's interval. If its stamps are irregular, the nearest round period that divides the horizons."""
    typical = sorted(tags, key=lambda series: series.usual_interval_ms)[(len(tags) - 1) // 2]
    interval_ms = typical.usual_interval_ms
    if np.mean(np.diff(typical.time_ms) % interval_ms == 0) > 0.9:
        return interval_ms
    fitting = [period for period in _ROUND_PERIODS_MS if math.gcd(*horizons_ms) % period == 0]
    return min(fitting, key=lambda period: abs(math.log(period / interval_ms)))


def is_laboratory_value(target: Series, period_ms: int) -> bool:
    interval_ms = target.usual_interval_ms if len(target.values) > 1 else 0
    return interval_ms > _USUAL_HORIZONS_MS[-1] and interval_ms >= 2 * period_ms


def default_horizons_ms(period_ms: int, target: Series) -> tuple[int, ...]:
    """Now, and two looks ahead. Between laboratory values there is nothing to check a look ahead against."""
    if is_laboratory_value(target, period_ms):
        return (0,)
    near, far = (math.ceil(horizon / period_ms) for horizon in _USUAL_HORIZONS_MS)
    near, far = min(near, MAX_WAIT_TICKS // 10), min(max(far, 2), MAX_WAIT_TICKS // 5)
    return 0, near * period_ms, far * period_ms


def max_age_ms(series: Series, stamps: Ints, period_ms: int) -> int | None:
    """How long to hold a slow or irregular tag; None if the default will do. `stamps` are those of all tags."""
    usual_ms, waits_ms = series.usual_interval_ms, _own_waits_ms(series, stamps, period_ms)
    wanted_ms = HOLD_INTERVALS * usual_ms
    # A regular tag's long waits are outages. An irregular one's are normal, and service will see longer ones yet.
    if np.mean(waits_ms > 2 * usual_ms) > _IRREGULAR_SHARE:
        wanted_ms = max(wanted_ms, _LONGEST_WAIT_MARGIN * int(waits_ms.max()))
    periods = math.ceil(wanted_ms / period_ms)
    return periods * period_ms if periods > HOLD_PERIODS else None


def _own_waits_ms(series: Series, stamps: Ints, period_ms: int) -> Ints:
    """The intervals between a tag's readings, without the gaps of the whole history, which say nothing about it."""
    running_ms = np.cumsum(np.minimum(np.diff(stamps, prepend=stamps[0]), HOLD_PERIODS * period_ms))
    positions = np.searchsorted(stamps, series.time_ms)
    return np.where(np.diff(positions) > 1, np.diff(running_ms[positions]), period_ms)
