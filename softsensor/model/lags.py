"""The recent past of some signals, as a chain of exponential filters.

Each filter smooths the one before, so together they can imitate a dead time as well as a lag.
A few filters span hours without a buffer of readings, and they cross a gap by simply decaying for longer.
"""

import math

import numpy as np

from softsensor.model.linalg import copy, flat
from softsensor.model.part import Part, entry_point, internal, laid_out
from softsensor.state import Floats, Ints
from softsensor.svm.native.struct import Matrix


@laid_out
class Lags(Part):
    STATE = ("levels", "changes")

    levels: Matrix  # the present, then each filter
    changes: Matrix  # from tick to tick, newest first
    _time_constants: Floats  # in ticks

    def __init__(self, size: int, time_constants: Floats, kept_changes: int) -> None:
        self._time_constants = np.array(time_constants, np.float64)
        self.levels = np.full((1 + len(time_constants), size), np.nan)
        self.changes = np.zeros((kept_changes, size))

    @internal
    def advance(self, values: Floats, guessed_for: Floats, steps: int) -> None:
        """Move on by `steps` ticks. `guessed_for` counts the ticks for which a signal had no real value until now."""
        levels, changes = self.levels, self.changes
        for j in range(len(values)):
            jump = values[j] - levels[0, j]
            for back in range(len(changes) - 1, 0, -1):
                changes[back, j] = changes[back - steps, j] if back >= steps else 0.0
            changes[0, j] = 0.0 if math.isnan(jump) else jump / (steps + guessed_for[j])
            levels[0, j] = values[j]
        for rung in range(len(self._time_constants)):
            time_constant = self._time_constants[rung]
            kept = math.exp(-steps / time_constant)
            for j in range(len(values)):
                level = levels[1 + rung, j]
                if guessed_for[j] > 0:
                    # The guesses went wrong gradually, so the jump back to the truth is no sudden move of the plant.
                    jump = changes[0, j] * (steps + guessed_for[j])
                    level += jump * guessed_for[j] / (guessed_for[j] + 1 + 2 * time_constant)
                source = levels[rung, j]
                levels[1 + rung, j] = source if math.isnan(level) else source + kept * (level - source)

    @internal
    def write_motion(self, filters: int, motion: Floats) -> None:
        """The present values, the kept changes, and the step from each level to the next slower one."""
        levels, size, kept = self.levels, self.levels.shape[1], len(self.changes)
        for j in range(size):
            motion[j] = levels[0, j]
            for back in range(kept):
                motion[(1 + back) * size + j] = math.nan if math.isnan(levels[0, j]) else self.changes[back, j]
            for rung in range(filters):
                motion[(1 + kept + rung) * size + j] = levels[rung, j] - levels[rung + 1, j]

    def history(self, values: Floats, ticks: Ints, rows: Ints) -> tuple[Floats, Floats]:
        """Run through a record, holding what is missing. Returns the levels and the changes at these rising rows."""
        size = values.shape[1]
        levels, changes = np.empty((len(rows), *self.levels.shape)), np.empty((len(rows), size))
        self._run(np.ascontiguousarray(values), ticks, rows, np.empty(size), np.zeros(size), levels, changes)
        return levels, changes

    @entry_point
    def _run(
        self, values: Floats, ticks: Ints, rows: Ints, held: Floats, never: Floats, levels: Floats, changes: Floats
    ) -> None:
        taken = 0
        for row in range(len(values)):
            for j in range(len(held)):
                held[j] = self.levels[0, j] if math.isnan(values[row, j]) else values[row, j]
            self.advance(held, never, max(ticks[row] - ticks[max(row - 1, 0)], 1))
            if taken < len(rows) and rows[taken] == row:
                copy(self.changes[0], changes[taken])
                copy(flat(self.levels), flat(levels[taken]))
                taken += 1
