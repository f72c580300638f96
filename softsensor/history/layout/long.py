"""Long tables, in which a column or two name each row's tag."""

from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from softsensor.errors import UserError
from softsensor.history import quality, words
from softsensor.history.layout.columns import TableColumns
from softsensor.history.layout.roles import Layout, QualityColumn, TimeAxis, ValueColumn
from softsensor.history.layout.time_columns import best_of
from softsensor.history.timestamps.stamps import split_stamps

# Rows count as repeating when there are at least this many for each distinct one.
_REPEATS = 1.3


def long_layout(columns: TableColumns) -> Layout | None:
    keys = _Keys(columns).find()
    units = [column for column in columns.called(words.UNIT) if column not in keys]
    rest = [column for column in columns.others if column not in (*keys, *units)]
    qualities = _qualities(columns, rest) if keys else ()
    values = _values(columns, sorted(set(rest) - {one.index for one in qualities})) if keys else []
    if not values:
        return None
    time = best_of(columns.times, columns.header, columns.sample)
    axis = TimeAxis(time, tuple(replace(value, qualities=qualities) for value in values))
    return Layout(columns.start, columns.names, columns.width, (axis,), keys, next(iter(units), None))


def _qualities(columns: TableColumns, candidates: list[int]) -> tuple[QualityColumn, ...]:
    marks = {column: columns.marks(column) for column in candidates}
    if not any(marks.values()):
        # Such as "Value Status" or "QualityDetail", which beside a plain quality only add detail.
        values = columns.values
        for column in candidates if values else []:
            named = quality.named_after(words.fold(columns.names[column]))
            if named and column not in values and quality.speak_of_quality(columns.distinct(column)):
                marks[column] = named[0][1]
    return tuple(QualityColumn(column, columns.name(column), kind) for column, kind in marks.items() if kind)


def _values(columns: TableColumns, candidates: list[int]) -> list[ValueColumn]:
    if named := [column for column in columns.values if column in candidates]:
        if len({columns.names[column] for column in named}) < len(named):
            raise UserError(
                "the table has several sets of tag and value columns: put them one below the other, or pass --layout"
            )
        return [replace(columns.value(named[0], ""), indexes=tuple(named))]
    numeric = [column for column in candidates if columns.is_numeric(column)] or candidates[-1:]
    return [columns.value(column, columns.name(column) if len(numeric) > 1 else "") for column in numeric]


class _Keys:
    """Finds the columns that name a row's tag. A wide table has none, although it may have columns of words."""

    def __init__(self, columns: TableColumns) -> None:
        self._columns = columns
        self._values = columns.values
        stamps = columns.times[0].texts(columns.rows)
        self._stamped = stamps != ""
        self._stamps = stamps.filter(self._stamped)

    def find(self) -> tuple[int, ...]:
        first = self._named()
        first = self._before_lone_value() if first is None else first
        first = self._taking_turns() if first is None else first
        keys = [] if first is None else [first]
        while len(self._stamps) >= _REPEATS * self._distinct_rows(keys) and (more := self._telling_apart(keys)):
            keys.append(more[0])
        for column in self._columns.called(words.EQUIPMENT) if keys else []:
            if column not in keys and self._subdivides(keys, column):
                keys.append(column)
        return tuple(sorted(keys))

    def _subdivides(self, keys: list[int], column: int) -> bool:
        """One parameter of two devices is two tags, even if their times never coincide."""
        cells = self._columns.distinct(column)
        if column not in self._candidates() or self._columns.is_numeric(column) or any(map(words.is_unit, cells)):
            return False
        rows = pl.DataFrame({str(one): self._columns.rows.column(one) for one in (*keys, column)}).filter(self._stamped)
        return rows.drop(str(column)).n_unique() < rows.n_unique() <= len(rows) / 2

    def _named(self) -> int | None:
        columns = self._columns
        named = [column for column in columns.called(words.TAG) if self._is_filled(column) or self._values]
        if texts := [column for column in named if any(columns.distinct(column)) and not columns.is_numeric(column)]:
            # Beside "Tag" there may be a "Path" or a "Parameter" that says less.
            best = max(texts, key=lambda one: (len(columns.distinct(one)), "tag" in columns.names[one].lower()))
            # In a wide table, a "Name" may be that of the operator on shift.
            if self._values or len(columns.distinct(best)) == 1 or self._has_one_number():
                return best
        return next(iter(columns.called(words.TAG_NUMBER)), None) if self._values else None

    def _before_lone_value(self) -> int | None:
        if len(self._values) != 1 or not self._has_one_number():
            return None
        for column in self._candidates():
            cells = self._columns.distinct(column)
            if column < self._values[0] and not self._columns.is_numeric(column) and not any(map(words.is_unit, cells)):
                return column
        return None

    def _taking_turns(self) -> int | None:
        """Beside a lone number, words name tags if their times overlap, as those of a mode or a shift do not."""
        for column in self._candidates() if self._has_one_number() else []:
            names = self._columns.rows.column(column).filter(self._stamped)
            changes = (names != names.shift()).fill_null(False).to_numpy()
            if not 1 < names.n_unique() <= len(names) / 2 or self._columns.is_numeric(column):
                continue
            stamps = split_stamps(self._stamps)
            same_day = (stamps["date"] == stamps["date"].shift()).fill_null(False).to_numpy()
            first_day_again = (stamps["date"] == stamps["date"][0]).to_numpy() & ~same_day
            steps = np.sign(np.diff(stamps["clock_ms"].to_numpy(), prepend=0)) * same_day
            restarts = (steps * np.sign(steps[~changes].sum()) < 0) | first_day_again
            if 2 * changes.sum() > len(names) or 2 * restarts[changes].sum() > changes.sum():
                return column
        return None

    def _telling_apart(self, keys: list[int]) -> list[int]:
        enough = _REPEATS * self._distinct_rows(keys)
        return [column for column in self._candidates() if self._distinct_rows([*keys, column]) >= enough]

    def _candidates(self) -> list[int]:
        """Columns of words, and of numbers that are called identifiers."""
        columns = self._columns
        identifiers = columns.called(words.TAG | words.TAG_NUMBER | words.EQUIPMENT)
        return [
            column
            for column in columns.others
            if column not in self._values
            and not columns.marks(column)
            and self._is_filled(column)
            and (column in identifiers or not columns.is_numeric(column))
        ]

    def _distinct_rows(self, keys: list[int]) -> int:
        cells = {str(key): self._columns.rows.column(key).filter(self._stamped) for key in keys}
        return pl.DataFrame({"time": self._stamps, **cells}).n_unique() if len(self._stamps) else 1

    def _is_filled(self, column: int) -> bool:
        return 2 * (self._columns.rows.column(column) != "").sum() > len(self._stamps)

    def _has_one_number(self) -> bool:
        numbers = (
            one for one in self._columns.others if self._columns.is_numeric(one) and not self._columns.marks(one)
        )
        return len(list(islice(numbers, 2))) == 1
