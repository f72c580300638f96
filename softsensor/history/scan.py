"""The one pass over a table. It keeps compact arrays, and leaves open whatever the whole file must decide."""

from collections import defaultdict
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from softsensor.errors import UserError
from softsensor.history import words
from softsensor.history.layout.roles import Layout, TimeAxis, ValueColumn, column_name
from softsensor.history.numbers import NumberReader, are_numbers, read_columns
from softsensor.history.tables.table import NULLS, Block, Table, Vocabulary, check_cells
from softsensor.history.timestamps.stamps import split_stamps
from softsensor.history.timestamps.zones import mentioned_zone, stated_zones
from softsensor.history.wording import listed
from softsensor.state import Flags

MAX_TAGS = 20_000  # as many as a wide table may have columns
# Some programs leave out a row's empty last cells. Rows that are short more rarely than this have lost a cell.
_RARE = 0.02
_COLUMNS_NAMED = 20


class Scan:
    """A table's columns as arrays, each under a name and the index of its first column."""

    def __init__(self, file: str, table: Table, layout: Layout, notes: list[str]) -> None:
        self.file, self.layout, self.notes = file, layout, notes
        self.table = replace(table, first=Block.of_rows([0], [[""]]))  # a year of daily files must not keep their text
        time_names, titles = _titles(table, layout)
        self.stated_zones, self.mentioned_zone = stated_zones(time_names, titles), mentioned_zone(titles)
        self.tags, self.dates, self.texts, self.marks = Vocabulary(), Vocabulary(), Vocabulary(), Vocabulary()
        self.units: dict[str, str] = {}
        self.qualities = {column.index: column for value in layout.values for column in value.qualities}
        self.readers = {value.indexes[0]: NumberReader(self.texts, value.suffix) for value in layout.values}
        self._chunks: dict[tuple[str, int], list[NDArray[Any]]] = defaultdict(list)
        self._last_dates: dict[int, str] = defaultdict(str)
        self._rows = 0
        self._unread: set[int] = set()  # columns that hold something and play no part
        for block in chain([table.first[layout.start :]], table.rest):
            self._add(self._without_headers(block))
        if unread := [repr(column_name(layout.names, column)) for column in sorted(self._unread)]:
            notes.append(
                f"not read as tags: {listed(unread[:_COLUMNS_NAMED], len(unread))}; --layout says what columns are for"
            )

    def get(self, name: str, column: int = 0) -> NDArray[Any]:
        chunks = self._chunks[name, column]
        if len(chunks) > 1:
            chunks[:] = [np.concatenate(chunks)]
        return chunks[0]

    def take(self, name: str, column: int = 0) -> NDArray[Any]:
        """Like `get`, for the last time: the memory goes with the array."""
        array = self.get(name, column)
        del self._chunks[name, column]
        return array

    def place(self, row: int) -> str:
        return self.table.place(int(self.get("lines")[row]))

    def _add(self, block: Block) -> None:
        self._rows += len(block)
        check_cells(self._rows * (len(self.layout.values) + 1))
        idle = set(range(block.width)) - self.layout.columns - self._unread
        self._unread |= {column for column in idle if (block.column(column) != "").any()}
        self._chunks["lines", 0].append(block.lines)
        for axis in self.layout.axes:
            self._add_times(block, axis)
        self._add_values(block)
        for index in self.qualities:
            self._chunks["marks", index].append(self.marks.encode(block.column(index)))
        if self.layout.tag_columns:
            self._add_tags(block)

    def _add_times(self, block: Block, axis: TimeAxis) -> None:
        column = axis.time.parts[0]
        stamps = split_stamps(axis.time.texts(block, self._last_dates[column]))
        self._chunks["dates", column].append(self.dates.encode(stamps["date"]))
        self._chunks["clock_ms", column].append(stamps["clock_ms"].to_numpy())
        if len(axis.time.parts) > 1:
            dates = block.column(column)
            self._last_dates[column] = str(dates.filter(dates != "").last() or self._last_dates[column])

    def _add_values(self, block: Block) -> None:
        misaligned = np.flatnonzero(self._misaligned(block))
        numbers = read_columns([*self.readers.values()], [self._cells(block, value) for value in self.layout.values])
        for (column, reader), (values, kinds) in zip(self.readers.items(), numbers, strict=True):
            if len(misaligned):
                texts = pl.repeat("(a row with too few or too many cells)", len(misaligned), eager=True)
                reader.mark_as_text(texts, misaligned, values, kinds)
            self._chunks["values", column].append(values)
            self._chunks["kinds", column].append(kinds)

    def _cells(self, block: Block, value: ValueColumn) -> pl.Series:
        column, *alternatives = value.indexes
        cells = block.column(column)
        for other in alternatives:
            more = block.column(other)
            cells = more.zip_with(cells.is_in(NULLS), cells)
            if ((more != cells) & ~more.is_in(NULLS)).any():
                self._unread.add(other)
        return cells

    def _add_tags(self, block: Block) -> None:
        names, *further = map(block.column, self.layout.tag_columns)
        for part in further:
            names = (names + " " + part).str.strip_chars()
        if self.layout.unit_column is not None:
            names = self._apart_by_unit(names, block.column(self.layout.unit_column))
        self._chunks["tags", 0].append(self.tags.encode(names))
        if len(self.tags) > MAX_TAGS:
            raise UserError(
                f"the table names over {MAX_TAGS:,} tags, which is the limit: export fewer, or if the wrong column "
                "was taken for their names, pass --layout"
            )

    def _apart_by_unit(self, names: pl.Series, units: pl.Series) -> pl.Series:
        """Rows in another unit than their tag's first are a tag of their own."""
        pairs = pl.DataFrame({"tag": names, "unit": units}).filter(units != "").unique(maintain_order=True)
        for tag, unit in pairs.head(MAX_TAGS + 1).iter_rows():
            if words.power_between(unit, self.units.setdefault(tag, unit)) != 0:
                self.notes.append(f"{tag!r} is in {self.units[tag]} and in {unit}, so it became two tags")
                self.units[f"{tag} [{unit}]"] = unit
                names = names.set((names == tag) & (units == unit), f"{tag} [{unit}]")
        return names

    def _misaligned(self, block: Block) -> Flags:
        """Rows whose cells have slid under other names, as when a decimal comma is also the separator."""
        overflowing = np.zeros(len(block), np.bool_)
        if self.table.sheet is not None or not len(block):
            return overflowing
        for column in range(self.layout.width, block.width):
            if (block.column(column) != "").any():
                overflowing |= are_numbers(block.column(column))
        if overflowing.sum() > max(1, len(block) / 2):
            raise UserError(
                f"{self.table.place(block.lines[overflowing.argmax()])} has more values than the header has names: "
                "name every column, and if numbers have a decimal comma, export with semicolons between the cells"
            )
        last = min(self.layout.width, block.width) - 1
        has_cells = block.cells.to_series(min(1, last)).is_not_null().to_numpy()
        short = block.cells.to_series(last).is_null().to_numpy() & has_cells
        # Between spaces an empty cell leaves no trace, so any cell of a short row may be the missing one.
        has_lost_cells = self.table.separator == " " or short.sum() <= max(1, _RARE * len(block))
        return overflowing | short if has_lost_cells else overflowing

    def _without_headers(self, block: Block) -> Block:
        """Joined exports and printed pages repeat their header. One that differs would put values under wrong names."""
        names = self.layout.names
        column = self.layout.axes[0].time.parts[0]
        if not words.names_a_time(names[column]) or not self.layout.values:
            return block
        repeats = block.column(column) == names[column]
        # Below another "Time, Value" comes another tag.
        unnamed = not self.layout.tag_columns and words.is_one_of(names[self.layout.values[0].indexes[0]], words.VALUE)
        for row in repeats.arg_true():
            if unnamed or words.fold("".join(block.row(row))) != words.fold("".join(names)):
                raise UserError(
                    f"{self.table.place(block.lines[row])} begins another table: "
                    "export all the tags as one table, or give each table a file or a sheet of its own"
                )
        return block.where(~repeats.to_numpy())


def _titles(table: Table, layout: Layout) -> tuple[list[str], list[str]]:
    """The names of the times, and the lines above the data without the header, since a tag may be called anything."""
    times = [column_name(layout.names, column) for axis in layout.axes for column in axis.time.parts]
    rows = (table.first.row(row) for row in range(layout.start))
    return times, [" ".join(filter(None, row)) for row in rows if not set(times) <= set(row)]
