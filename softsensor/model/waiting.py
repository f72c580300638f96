"""Rows that wait for the target reading of a later tick."""

import numpy as np

from softsensor.model.part import Part, internal, laid_out
from softsensor.state import Ints
from softsensor.svm.native.struct import Matrix


@laid_out
class Waiting(Part):
    STATE = ("rows", "due")

    rows: Matrix
    due: Ints

    def __init__(self, longest_wait: int, width: int) -> None:
        self.rows = np.zeros((longest_wait + 1, width))
        self.due = np.full(longest_wait + 1, -1, np.int64)

    @internal
    def reserve(self, due_tick: int) -> int:
        """Which row the caller is to fill."""
        slot = due_tick % len(self.due)
        self.due[slot] = due_tick
        return slot

    @internal
    def due_at(self, tick: int) -> int:
        """Which row has waited for this tick, or -1."""
        slot = tick % len(self.due)
        return slot if self.due[slot] == tick else -1
