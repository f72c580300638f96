"""A first look at a table: where its data begins, its header, its time columns, and what the others hold."""

from functools import cached_property

import numpy as np

from softsensor.history import quality, words
from softsensor.history.layout.header import Header, read_header
from softsensor.history.layout.roles import ValueColumn, column_name
from softsensor.history.layout.time_columns import Head, completed
from softsensor.history.numbers import are_numbers, unit_suffix
from softsensor.history.tables.table import NULLS, Table
from softsensor.history.timestamps.stamps import TimeColumns

_MAX_DISTINCT = 1000  # far more than a column of codes or units has; each is looked at in Python


class TableColumns:
    def __init__(
        self, table: Table, head: Head, start: int, times: list[TimeColumns], header: Header | None = None
    ) -> None:
        self.table, self.start = table, start
        self.rows, self.sample = table.first[start:], head.block[start:]
        filled = np.flatnonzero(head.filled[:, start:].any(axis=1)).tolist()
        times = [time for time in times if time.parts[0] in filled] or times
        self.header = header or read_header(
            head.block[:start], filled, [column for time in times for column in time.parts]
        )
        self.names = self.header.names
        self.times = [completed(time, self.header, self.sample) for time in times]
        timed = {column for time in self.times for column in time.columns}
        named = {column for column, name in enumerate(self.names) if name}
        self.width = max(named | timed) + 1
        # A header that names only its time columns, or nothing, does not say where the table ends.
        if not named - timed or (len(times) > 1 and self.width - 1 in timed):
            self.width = max(self.width, max(filled) + 1)
        self._verdicts = {column for column in head.saying_good() if quality.are_verdicts(self.distinct(column))}
        self.width = max(self.width, *(column + 1 for column in self._verdicts), 0)
        self.others = [column for column in sorted({*named, *filled} - timed) if column < self.width]

    @cached_property
    def _has_sides(self) -> bool:
        """Beside "(B)", "(A)" is a side of the boiler and not amperes."""
        return any(words.split_unit(name)[1] in ("B", "b") for name in self.names)

    @cached_property
    def values(self) -> list[int]:
        """Those called "Value" or the like. Beside one with numbers, one with only words is a label."""
        named = self.called(words.VALUE)
        numeric = [column for column in named if are_numbers(self.sample.column(column)).any()]
        empty = [column for column in named if self.sample.column(column).is_in(NULLS).all()]
        return sorted(numeric + empty) if numeric else named

    def called(self, names: frozenset[str]) -> list[int]:
        return [column for column in self.others if words.is_one_of(self.names[column], names)]

    def name(self, column: int) -> str:
        return column_name(self.names, column)

    def marks(self, column: int) -> quality.Marks | None:
        """What kind of quality column this is, going by its name alone or its cells alone."""
        named = quality.marks_named(words.fold(self.names[column]))
        if named is quality.Marks.STATUS and self._alone_holds_readings(column):
            return None
        return named or (quality.Marks.QUALITY if column in self._verdicts else None)

    def _alone_holds_readings(self, column: int) -> bool:
        """With no values beside it to judge, a "state" is itself the value."""
        judged = self.values or any(self.is_numeric(other) for other in self.others if other != column)
        return not judged and not quality.speak_of_quality(self.distinct(column))

    def distinct(self, column: int) -> list[str]:
        return self.rows.column(column).unique(maintain_order=True).head(_MAX_DISTINCT).to_list()

    def is_numeric(self, column: int) -> bool:
        cells = self.sample.column(column)
        return bool(2 * are_numbers(cells).sum() > (cells != "").sum())

    def value(self, column: int, name: str) -> ValueColumn:
        suffix = unit_suffix(self.sample.column(column).head(100))
        bracketed = words.split_unit(self.names[column])[1]
        if len(bracketed) == 1 and bracketed.isalpha() and self._has_sides:
            bracketed = ""
        unit = self.header.units[column] or (bracketed if words.is_unit(bracketed) else "") or suffix
        return ValueColumn((column,), name, "" if unit == "-" else unit, suffix)


def survey(table: Table) -> TableColumns | None:
    """None if the table has no rows with a time and something beside it."""
    head = Head(table)
    times = head.times()
    start = head.first_data_row(times) if times else None
    return None if start is None else TableColumns(table, head, start, times)
