"""A tick's answers: compiled code writes a row of numbers for each horizon, and Python makes forecasts of them."""

import math

import numpy as np

from softsensor.events import Forecast
from softsensor.model.estimator import Estimate
from softsensor.model.part import Part, internal, laid_out
from softsensor.state import Floats
from softsensor.svm.native.struct import Matrix

REMAINDER = "other"  # the lesser tags, the curvature and the biases
_NAMED_TAGS = 3  # as many as an operator reads in an alarm
# Columns. Then comes the position and the amount of each named tag.
_VALUE, _HALF_WIDTH, _LINEAR, _REMAINDER, _FIRST_TAG = range(5)


@laid_out
class Answers(Part):
    amounts: Floats  # what each tag contributes to the answer that is written next; the target comes first
    _rows: Matrix

    def __init__(self, tags: tuple[str, ...], horizons_ms: list[int]) -> None:
        self._tags, self._horizons_ms = tags, horizons_ms
        self.amounts, self._rows = np.zeros(len(tags)), np.zeros((len(horizons_ms), _FIRST_TAG + 2 * _NAMED_TAGS))

    @internal
    def write(self, index: int, answer: Estimate, present: float) -> None:
        """It uses up `amounts`. With the remainder, the largest add up to the change from the present level."""
        row, amounts = self._rows[index], self.amounts
        row[_VALUE], row[_LINEAR], row[_HALF_WIDTH] = answer
        row[_REMAINDER] = answer.value - present
        for column in range(_FIRST_TAG, len(row), 2):
            position, largest = 0, 0.0
            for tag in range(len(amounts)):
                if abs(amounts[tag]) > abs(largest):
                    position, largest = tag, amounts[tag]
            row[column], row[column + 1], amounts[position] = position, largest, 0.0
            row[_REMAINDER] -= largest
        for tag in range(len(amounts)):
            amounts[tag] = 0.0

    def forecasts(self) -> tuple[Forecast, ...]:
        return tuple(map(self._forecast, self._horizons_ms, self._rows.tolist()))

    def _forecast(self, horizon_ms: int, row: list[float]) -> Forecast:
        value, width, linear, remainder, first, largest, second, middle, third, least = row
        if math.isnan(value):
            return Forecast(horizon_ms)
        tags = self._tags
        named = (tags[int(first)], largest), (tags[int(second)], middle), (tags[int(third)], least)
        contributions = (*(named if least else [each for each in named if each[1]]), (REMAINDER, remainder))
        return Forecast(horizon_ms, value, value - width, value + width, linear, contributions)
