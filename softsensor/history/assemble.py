"""From a scanned table to each tag's readings in time order, once the whole export has shown its conventions."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import tzinfo
from functools import partial

import numpy as np
from numpy.typing import NDArray

from softsensor.errors import UserError
from softsensor.history import words
from softsensor.history.export import Export
from softsensor.history.instants import NO_TIME, Calendar, cite_row, direction
from softsensor.history.layout.roles import TimeAxis, ValueColumn
from softsensor.history.numbers import DOUBTFUL, Kind, Kinds, proven_mark
from softsensor.history.scan import Scan
from softsensor.history.series import MAX_BAD_EXAMPLES, BadCell, Series, too_many
from softsensor.history.timestamps.clock import refuse_unexplained_clock_change
from softsensor.history.wording import counted, listed
from softsensor.state import Flags, Floats, Ints
from softsensor.times import format_time

_WINCC_MARKER = re.compile(r"\$RT_\w+\$")
_PLACES_NAMED = 3


@dataclass(frozen=True)
class Cells:
    """One column of values. Where `kinds` says TEXT, the value is a position in the file's texts."""

    values: Floats
    kinds: Kinds
    marks: dict[int, NDArray[np.integer]]  # by quality column

    def __getitem__(self, rows: Ints | slice) -> "Cells":
        return Cells(self.values[rows], self.kinds[rows], {index: ids[rows] for index, ids in self.marks.items()})


class Assembly:
    """One table's tags."""

    def __init__(self, scan: Scan, export: Export, zone: tzinfo | None, among_files: bool) -> None:
        self._scan, self._export, self._notes = scan, export, scan.notes
        self._file = scan.file if among_files else None
        self._calendar, self._interpreter = Calendar(scan, zone, export.date_order), Interpreter(scan, export)
        self._tags = scan.take("tags") if scan.layout.tag_columns else None
        self._conflicts: list[tuple[str, Ints]] = []

    def tags(self) -> dict[str, Series]:
        tags = {name: series for axis in self._scan.layout.axes for name, series in self._axis(axis)}
        if self._conflicts:
            rows = np.unique(np.concatenate([rows for _, rows in self._conflicts]))
            self._notes.append(
                f"{counted(len(rows), 'row')} with an earlier one's time but another value of "
                f"{listed([repr(self._conflicts[0][0])], len(self._conflicts))}; the later reading was kept: "
                + listed([self._scan.place(row) for row in rows[:_PLACES_NAMED]], len(rows))
            )
        return tags

    def _axis(self, axis: TimeAxis) -> Iterator[tuple[str, Series]]:
        time_ms = self._calendar.instants(axis.time, self._tags)
        timed = time_ms != NO_TIME
        self._report_untimed(axis, timed)
        local = self._calendar.is_local(axis.time)
        for name in ("dates", "clock_ms"):
            self._scan.take(name, axis.time.parts[0])
        columns = {value: self._interpreter.cells(value, timed) for value in axis.values if self._tags is not None}
        for tag, rows in self._rows_by_tag(timed, time_ms):
            rows = self._in_time_order(rows.astype(np.intp), time_ms, local)
            times = time_ms[rows]
            for value in axis.values:
                cells = columns.get(value) or self._interpreter.cells(value, timed)
                name = f"{tag} {value.name}".strip()
                yield name, self._series(name, self._scan.units.get(tag, value.unit), times, rows, cells[rows])

    def _rows_by_tag(self, timed: Flags, time_ms: Ints) -> Iterator[tuple[str, NDArray[np.integer]]]:
        if self._tags is None:
            yield "", np.flatnonzero(timed)
            return
        written = self._scan.tags.texts()
        order = np.argsort(self._tags, kind="stable").astype(np.int32)
        starts = np.searchsorted(self._tags[order], np.arange(1, len(written), dtype=self._tags.dtype))
        groups = {name: rows[timed[rows]] for name, rows in zip(written, np.split(order, starts), strict=True)}
        del order
        if len(nameless := groups.pop("", np.empty(0, np.int32))):
            self._leave_out(nameless, len(timed), "a tag name", "--layout", self._scan.place)
        self._join_spellings(groups, time_ms)
        names = [name for name, rows in groups.items() if len(rows) and not _WINCC_MARKER.fullmatch(name)]
        # One name beside several values, such as the unit's, tells nothing apart.
        alone = len(self._export.tags - {""}) == 1 and len(self._scan.layout.values) > 1
        yield from (("" if alone else name, groups.pop(name)) for name in names)

    def _join_spellings(self, groups: dict[str, NDArray[np.int32]], time_ms: Ints) -> None:
        """Historians ignore letter case, so "TE101" and "te101" are one tag unless both have a reading at once."""
        usual: dict[str, str] = {}
        for name in sorted(groups, key=lambda name: -len(groups[name])):
            main = usual.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
            if main != name and not np.isin(time_ms[groups[name]], time_ms[groups[main]]).any():
                groups[main] = np.union1d(groups[main], groups.pop(name))
                self._notes.append(f"{name!r} was taken for another spelling of {main!r}")

    def _in_time_order(self, rows: Ints, time_ms: Ints, local: bool) -> Ints:
        """Rows of one time stay in the order in which they were logged, whichever way the file runs."""
        steps = np.diff(time_ms[rows])
        if direction(steps) < 0:
            rows, steps = rows[::-1], -steps[::-1]
        if (steps >= 0).all():
            return rows
        if local:
            refuse_unexplained_clock_change(time_ms[rows], lambda position: self._scan.place(rows[position]))
        return rows[np.argsort(time_ms[rows], kind="stable")]

    def _series(self, name: str, unit: str, time_ms: Ints, rows: Ints, cells: Cells) -> Series:
        values, good, bad = self._interpreter.judge(cells)
        bad_at = np.flatnonzero(bad)
        first_bad = bad_at[np.argsort(rows[bad_at])[:MAX_BAD_EXAMPLES]].tolist()
        lines = self._scan.get("lines")
        examples = tuple(
            BadCell(int(lines[rows[at]]), self._scan.table.sheet, self._interpreter.describe(cells, at), self._file)
            for at in first_bad
        )
        if not good.all():
            time_ms, values, rows = time_ms[good], values[good], rows[good]
        return Series(*self._without_repeats(name, time_ms, values, rows), unit, len(bad_at), examples)

    def _without_repeats(self, name: str, time_ms: Ints, values: Floats, rows: Ints) -> tuple[Ints, Floats]:
        repeated = np.diff(time_ms) == 0
        if not repeated.any():
            return time_ms, values
        conflicts = np.flatnonzero(repeated & (values[1:] != values[:-1]))
        if too_many(len(conflicts), len(time_ms)):
            first = conflicts[0]
            raise UserError(
                f"{name!r} has different values at the same time {len(conflicts):,} times, first at "
                f"{format_time(int(time_ms[first]))} on {self._scan.place(rows[first])} and "
                f"{self._scan.place(rows[first + 1])}: export full times, with seconds; if a column names each row's "
                "tag, pass --layout; if the clocks changed, pass --timezone"
            )
        if len(conflicts):
            self._conflicts.append((name, rows[conflicts + 1]))
        last = np.append(~repeated, True)
        return time_ms[last], values[last]

    def _report_untimed(self, axis: TimeAxis, timed: Flags) -> None:
        rows = np.flatnonzero(~timed)
        has_number = np.zeros(len(rows), np.bool_)
        for value in axis.values:
            has_number |= self._scan.get("kinds", value.indexes[0])[rows] < Kind.EMPTY
        if has_number.any():
            cite = partial(cite_row, self._scan, axis.time)
            self._leave_out(rows[has_number], len(timed), "a readable time", "--time-format", cite)

    def _leave_out(
        self, rows: NDArray[np.integer], total: int, lacking: str, option: str, cite: Callable[[int], str]
    ) -> None:
        places = listed([cite(row) for row in rows[:_PLACES_NAMED].tolist()], len(rows))
        if too_many(len(rows), total):
            raise UserError(f"{len(rows):,} rows lack {lacking}: {places}. If they do have one, pass {option}")
        self._notes.append(f"{counted(len(rows), 'row')} without {lacking} left out: {places}")


class Interpreter:
    """Applies the export's decimal mark and quality codes to a table's cells."""

    def __init__(self, scan: Scan, export: Export) -> None:
        self._scan, self._export = scan, export
        self._texts, self._marks = scan.texts.texts(), scan.marks.texts()
        self._switches = np.array([_switch_position(text) for text in self._texts])
        self._good_marks = {index: export.are_good(scan, column) for index, column in scan.qualities.items()}

    def cells(self, column: ValueColumn, timed: Flags) -> Cells:
        values, kinds = (self._scan.take(name, column.indexes[0]) for name in ("values", "kinds"))
        for mark, kind in DOUBTFUL.items():
            doubtful = (kinds == kind) & timed
            if doubtful.any() and self._decimal_mark(column, mark, values, kinds, doubtful) != mark:
                values[doubtful] = np.rint(values[doubtful] * 1000)
        return Cells(values, kinds, {one.index: self._scan.get("marks", one.index) for one in column.qualities})

    def judge(self, cells: Cells) -> tuple[Floats, Flags, Flags]:
        """One tag's values, which of them are good, and which cells are bad. An empty cell is neither."""
        values, numbers, texts = cells.values, cells.kinds < Kind.EMPTY, cells.kinds == Kind.TEXT
        if texts.any() and np.isin(values[numbers], (0, 1)).all():
            # "Off" is a reading of a switch, but among temperatures it is a status word.
            positions = self._switches[values[texts].astype(np.intp)]
            if 2 * np.isfinite(positions).sum() >= numbers.sum():
                values, numbers = values.copy(), numbers.copy()
                values[texts], numbers[texts] = positions, np.isfinite(positions)
        good = numbers
        for index, ids in cells.marks.items():
            good = good & self._good_marks[index][ids]
        return values, good, ~good & (cells.kinds != Kind.EMPTY)

    def describe(self, cells: Cells, row: int) -> str:
        """What is written in a bad cell."""
        if cells.kinds[row] == Kind.TEXT:
            return self._texts[int(cells.values[row])]
        index = next(index for index, ids in cells.marks.items() if not self._good_marks[index][ids[row]])
        return (
            f"{cells.values[row]:g} with {self._scan.qualities[index].name} {self._marks[cells.marks[index][row]][:60]}"
        )

    def _decimal_mark(self, column: ValueColumn, written: str, values: Floats, kinds: Kinds, doubtful: Flags) -> str:
        if self._export.decimal_comma is not None:
            return "," if self._export.decimal_comma else "."
        table, own = self._scan.table, self._scan.readers[column.indexes[0]].marks
        whole = self._export.decimal_marks
        # A sheet's true numbers say nothing about what was typed as text in its other columns.
        others = Counter[str]() if table.sheet is not None else whole
        if mark := proven_mark(own) or (not own.total() and proven_mark(others)):
            return mark
        is_usual = not own[","] and (table.separator == "," or (table.separator != ";" and not whole[","]))
        if written == "." and is_usual and not _pass_a_thousand(values[kinds == Kind.NUMBER], values[doubtful]):
            return "."
        row = int(doubtful.argmax())
        text = f"{values[row]:.3f}".replace(".", written)
        raise UserError(
            f"{self._scan.place(row)}, column {column.name or self._scan.layout.names[column.indexes[0]]!r}: "
            f"{text!r} may be {values[row]:g} or {values[row] * 1000:.0f}: pass --decimal-comma or --decimal-point"
        )


def _pass_a_thousand(plain: Floats, doubtful: Floats) -> bool:
    """Among 985 and 997, 1.012 looks like a thousand and twelve. A lone 999 is a code, and shows nothing."""
    hundreds = np.unique(plain[(np.abs(plain) >= 100) & (np.abs(plain) < 1000)])
    return len(hundreds) > 1 and bool(np.abs(doubtful).min() < 10)


def _switch_position(text: str) -> float:
    word = text.casefold()
    return 1.0 if word in words.ON else 0.0 if word in words.OFF else np.nan
