"""State with one record for each tag: compiled loops read it by field name, and Python by column."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from softsensor.state import State, Stateful, StateMismatch


class RecordArray(Stateful):
    def __init__(self, fields: list[tuple[Any, ...]], shape: int | tuple[int, int], **initial: Any) -> None:
        """Fields start at zero, unless `initial` names them."""
        self.records: NDArray[Any] = np.zeros(shape, np.dtype(fields, align=True))
        self._columns: dict[str, NDArray[Any]] = {name: self.records[name] for name, *_ in fields}
        for name, value in initial.items():
            self[name][:] = value

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._columns[name]

    def snapshot(self) -> State:
        return {name: column.copy() for name, column in self._columns.items()}

    def restore(self, state: State) -> None:
        shapes = {name: column.shape for name, column in self._columns.items()}
        if {name: np.shape(stored) for name, stored in state.items()} != shapes:
            raise StateMismatch(f"the stored columns are not {', '.join(shapes)}, or have another length")
        for name, column in self._columns.items():
            column[:] = state[name]
