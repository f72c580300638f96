"""The live score of one horizon against "no change", and the decision to fall back on that."""

import math

from softsensor.events import Score
from softsensor.model.part import Part, internal, laid_out
from softsensor.model.waiting import Waiting

_LEAST_COUNT = 20  # fewer errors prove no loss
# Readings remembered, and the ratio of squared errors that is too great a loss to be chance over so many.
_LONG_RUN = (200, 1.2)
_SHORT_RUN = (20, 4.0)
_ALIKE_TICKS = 5  # beyond this horizon the errors of neighbouring ticks are so alike that it takes more of them to tell
# A change of so many times the recent error is no product of that error: a quiet night must not silence the morning.
_UNMISTAKABLE = 3.0


@laid_out
class Tally(Part):
    STATE = ("count", "model_squares", "no_change_squares", "is_losing")

    count: int
    model_squares: float
    no_change_squares: float
    is_losing: bool
    _memory: float
    _losing_ratio: float

    def __init__(self, memory: float, losing_ratio: float) -> None:
        self._memory, self._losing_ratio = memory, losing_ratio

    @internal
    def add(self, model_error: float, no_change_error: float) -> None:
        self.count += 1
        rate = 1 / self._memory if self.count >= 2 * self._memory else 2 / (self.count + 1)
        self.model_squares += rate * (model_error**2 - self.model_squares)
        self.no_change_squares += rate * (no_change_error**2 - self.no_change_squares)
        # Once it has lost, the model must win again.
        tolerated = self.no_change_squares * (1.0 if self.is_losing else self._losing_ratio)
        self.is_losing = self.count >= _LEAST_COUNT and self.model_squares > tolerated


@laid_out
class Scorecard(Part):
    """The short run is there because a day's wins on ramps would hide a bad night."""

    STATE = ("long_run", "short_run", "waiting")

    long_run: Tally
    short_run: Tally
    waiting: Waiting
    _horizon: int

    def __init__(self, horizon: int) -> None:
        self._horizon, overlap = horizon, math.sqrt(max(horizon / _ALIKE_TICKS, 1))
        self.long_run, self.short_run = (Tally(memory * overlap, ratio) for memory, ratio in (_LONG_RUN, _SHORT_RUN))
        self.waiting = Waiting(horizon, 2)

    @internal
    def overrules(self, change: float) -> bool:
        """Whether to publish "no change" instead of this one."""
        is_losing = self.long_run.is_losing or self.short_run.is_losing
        return is_losing and change**2 < _UNMISTAKABLE**2 * self.short_run.model_squares

    @internal
    def note(self, tick: int, value: float, held: float) -> None:
        """`value` is the model's own answer, also while falling back, or it could never win again."""
        row = self.waiting.rows[self.waiting.reserve(tick + self._horizon)]
        row[0], row[1] = value, held

    @internal
    def judge(self, tick: int, target: float) -> None:
        slot = self.waiting.due_at(tick)
        if slot >= 0:
            row = self.waiting.rows[slot]
            self.long_run.add(row[0] - target, row[1] - target)
            self.short_run.add(row[0] - target, row[1] - target)

    def score(self, horizon_ms: int) -> Score:
        tally = self.long_run
        if not tally.count:
            return Score(horizon_ms, None, None, False)
        errors = math.sqrt(tally.model_squares), math.sqrt(tally.no_change_squares)
        return Score(horizon_ms, *errors, tally.is_losing or self.short_run.is_losing)
