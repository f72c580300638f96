"""90% intervals that calibrate themselves, for each band of ages of the last target reading.

The half-width is the recent mean absolute error times a factor, which rises at each miss and falls at each hit, so
that one answer in ten is missed whatever the errors' distribution.
"""

import math

import numpy as np

from softsensor.model.part import internal
from softsensor.state import Floats

MISS_RATE = 0.1
NORMAL_DEVIATIONS = 1.645  # the half-width for normal errors
_NORMAL_FACTOR = 2.06  # the same in mean absolute errors
_LOG_FACTOR_LIMIT = 1.0  # so that a long run of hits or misses is soon made up for
_LEAST_COUNT = 3  # a cold start should answer soon, if widely
# Beyond the ages that it has scored, the width follows a power of the age: between a bias (0) and a random walk (1/2).
_OUTWARD_POWER = 0.25
_STEEPEST_INWARD_POWER = 0.4  # between laboratory values, which score no younger age than their own spacing
_COUNT, _LOG_AGE, _ERROR, _LOG_FACTOR = range(4)


def new_table(bands: int) -> Floats:
    return np.zeros((bands, 4))


@internal
def calibrate(row: Floats, age: int, miss: float, promised: float, memory: float, factor_rate: float) -> None:
    """`row` is a band of the table, and `promised` the half-width that went with the answer, or NaN."""
    error = abs(miss)
    row[_COUNT] += 1
    rate = 1 / min((row[_COUNT] + 1) / 2, memory)
    row[_LOG_AGE] += rate * (math.log(age) - row[_LOG_AGE])
    row[_ERROR] += rate * (error - row[_ERROR])
    if promised > 0:
        moved = row[_LOG_FACTOR] + factor_rate * ((1.0 if error > promised else 0.0) - MISS_RATE)
        row[_LOG_FACTOR] = min(max(moved, -_LOG_FACTOR_LIMIT), _LOG_FACTOR_LIMIT)


@internal
def half_width(table: Floats, age: int) -> float:
    """Interpolated between the bands on logarithmic scales, and never shrinking with age. NaN without experience."""
    log_age = math.log(age)
    known = 0
    earlier_age = earlier_width = math.nan
    for band in range(len(table)):
        row = table[band]
        if row[_COUNT] < _LEAST_COUNT:
            continue
        # A mean of few errors is itself uncertain.
        width = math.log(_NORMAL_FACTOR * (1 + 2 / row[_COUNT]) * row[_ERROR] + 1e-300) + row[_LOG_FACTOR]
        if known:
            width = max(width, earlier_width)
            if log_age <= row[_LOG_AGE]:
                power = (width - earlier_width) / (row[_LOG_AGE] - earlier_age)
                if log_age < earlier_age:
                    power = min(power, _STEEPEST_INWARD_POWER)
                return math.exp(earlier_width + power * (log_age - earlier_age))
        known, earlier_age, earlier_width = known + 1, row[_LOG_AGE], width
    return math.exp(earlier_width + _OUTWARD_POWER * max(log_age - earlier_age, 0.0))
