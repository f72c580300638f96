"""Where a table's data begins, and which columns hold its times."""

from dataclasses import replace

import numpy as np
import polars as pl

from softsensor.history import words
from softsensor.history.layout.header import Header
from softsensor.history.numbers import are_numbers
from softsensor.history.tables.table import HEAD_ROWS, Block, Table, as_floats
from softsensor.history.timestamps.dates import parse_offset
from softsensor.history.timestamps.stamps import (
    BARE_CLOCK,
    TimeColumns,
    are_clocks,
    are_stamps,
    spell_counts,
    split_stamps,
)
from softsensor.state import Flags

_HEAD_CELLS = 200_000  # each meets several patterns, so a wide table shows fewer rows
_MIN_HEAD_ROWS = 50  # but enough for a header and some readings
_LIKE_A_DATE = r"\d\D+\d+\D+\d|\d\W*\pL{3,}\W*\d|\pL \d+,? \d"


class Head:
    """A table's first rows, with what each cell looks like."""

    def __init__(self, table: Table) -> None:
        self.block = block = table.first[: min(HEAD_ROWS, max(_MIN_HEAD_ROWS, _HEAD_CELLS // table.first.width))]
        self._columns = [block.column(index) for index in range(block.width)]
        self._cells = pl.concat(self._columns, rechunk=True)
        self.filled = self._by_column((self._cells != "").to_numpy())
        plain = self._cells.str.contains(r"^[+-]?[0-9][0-9.,' ]*(?:[eE][+-]?[0-9]+)?(?: ?[%°].?)?$").to_numpy()
        self.numbers = self._by_column(plain)

    def _by_column(self, flags: Flags) -> Flags:
        return flags.reshape(self.block.width, len(self.block))

    def times(self) -> list[TimeColumns]:
        """Every way in which the rows are stamped, from left to right."""
        times = self._written_times()
        taken = {column for time in times for column in time.parts}
        times += [time for time in self._counted_times(beside_dates=bool(times)) if not taken & set(time.parts)]
        return sorted(times, key=lambda time: time.parts) or self._calendar_times()

    def _written_times(self) -> list[TimeColumns]:
        dated = self._by_column(self._cells.str.contains(_LIKE_A_DATE).to_numpy())
        stamps = {index: are_stamps(self._columns[index]) for index in self._mostly(dated)}
        stamps = {index: flags for index, flags in stamps.items() if self._is_mostly(flags, index)}
        if not stamps:
            return []
        # A stray date in a column of something else counts from where the fullest column of dates begins.
        start = int(max(stamps.values(), key=np.sum).argmax())
        columns = [index for index, flags in stamps.items() if 2 * flags.sum() >= self.filled[index, start:].sum()]
        return [self._with_clock(TimeColumns((index,))) for index in columns]

    def _counted_times(self, beside_dates: bool) -> list[TimeColumns]:
        """Numbers that are times. A large reading looks the same, so a name or their order must agree."""
        found = []
        large = self._by_column(self._cells.str.contains(r"^[0-9]{5}|^[0-9][.,][0-9]+[eE]\+?[01]").to_numpy())
        for index in self._mostly(large):
            stamps = are_stamps(spell_counts(self._columns[index]))
            if self._is_mostly(stamps, index):
                above = self._columns[index][: int(stamps.argmax())]
                # Beside real dates, a "Run time" is a reading.
                named = any(words.is_one_of(n, words.TIME) if beside_dates else words.names_a_time(n) for n in above)
                if named or (index == 0 and not beside_dates and not any(above) and self._advances(index, stamps)):
                    found.append(self._with_clock(TimeColumns((index,), counted=True)))
        return found

    def _calendar_times(self) -> list[TimeColumns]:
        """Year, month, day and hour in columns of their own."""
        for row in np.flatnonzero(self.numbers.sum(axis=0) == 0)[:100]:
            names = self.block.row(int(row))
            parts = []
            for part in words.CALENDAR:
                column = next((index for index, name in enumerate(names) if words.is_one_of(name, part)), None)
                if column is None:
                    break
                parts.append(column)
            if len(parts) >= len(("year", "month", "day", "hour")):
                return [TimeColumns(tuple(parts))]
        return []

    def saying_good(self) -> list[int]:
        """The columns in which that word is common, unlike in remarks."""
        cells = self._by_column(self._cells.is_in(["Good", "GOOD", "good"]).to_numpy())
        return [int(column) for column in np.flatnonzero(4 * cells.sum(axis=1) >= len(self.block))]

    def first_data_row(self, times: list[TimeColumns]) -> int | None:
        """The first row with a time, in the run of such rows that has the first reading. Titles have times too."""
        stamped = np.any([are_stamps(time.texts(self.block)) for time in times], axis=0)
        others = np.ones(self.block.width, np.bool_)
        others[[column for time in times for column in time.columns]] = False
        with_number = self.numbers[others].any(axis=0)
        filled = self.filled.sum(axis=0)
        # Below a title's time and number comes a header: a fuller row, with neither.
        header_follows = np.append((~stamped & ~with_number)[1:] & (filled[1:] > filled[:-1]), False)
        readings = stamped & with_number & ~header_follows
        if not readings.any():
            # Every tag may be bad or empty for longer than the head lasts.
            readings = stamped & np.append(stamped[1:], False) & self.filled[others].any()
        if not readings.any():
            return None
        start = int(readings.argmax())
        while start and (stamped[start - 1] or not filled[start - 1] or self._is_broken_row(start - 1, start, others)):
            start -= 1
        return start

    def _is_broken_row(self, row: int, data_row: int, others: Flags) -> bool:
        """A row of readings whose time is damaged, as opposed to a header that numbers its columns."""
        cells = pl.Series(self.block.row(row)).filter(others & self.filled[:, row])
        alike = np.array_equal(self.numbers[others, row], self.numbers[others, data_row])
        labelled = any(map(words.names_a_time, self.block.row(row)))
        fractions = cells.str.contains("[.,]") & pl.Series(are_numbers(cells))
        return bool(row and alike and not labelled and fractions.any())

    def _with_clock(self, time: TimeColumns) -> TimeColumns:
        (date,) = time.parts
        texts = time.texts(self.block)
        dated = are_stamps(texts)
        if split_stamps(texts)["clock_ms"].filter(dated).is_in([0, 12 * 3_600_000]).not_().any():
            return time
        for index in sorted(range(self.block.width), key=lambda index: (abs(index - date), -index))[1:5]:
            cells = self._columns[index]
            names = cells[: int(dated.argmax())].to_list() if index == date + 1 else []
            clocks = are_clocks(cells) & ~are_stamps(cells)
            if any(words.is_one_of(name, words.TIME | words.CALENDAR[3]) for name in names):
                clocks |= cells.str.contains(BARE_CLOCK).to_numpy()
            if self._is_mostly(clocks, index):
                return replace(time, parts=(date, index))
        return time

    def _mostly(self, flags: Flags) -> list[int]:
        return [index for index in np.flatnonzero(flags.any(axis=1)).tolist() if self._is_mostly(flags[index], index)]

    def _is_mostly(self, flags: Flags, column: int) -> bool:
        """Whether the flagged cells are at least half of what the column holds from the first of them down."""
        return bool(flags.any() and 2 * flags.sum() >= self.filled[column, flags.argmax() :].sum())

    def _advances(self, column: int, rows: Flags) -> bool:
        steps = np.diff(as_floats(self._columns[column].filter(rows)).to_numpy())
        return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def completed(time: TimeColumns, header: Header, sample: Block) -> TimeColumns:
    """With the zone that its name states, and with the next column if that has milliseconds, AM/PM or an offset."""
    after = max(time.parts) + 1
    if after < len(header.names) and words.fold(header.names[after]) in words.MILLISECOND:
        time = replace(time, milliseconds=after)
    elif 2 * sample.column(after).str.contains(r"^(?:[AP]M|[+-][01][0-9]:[0-5][0-9])$").sum() > len(sample):
        time = replace(time, ending=after)
    return replace(time, offset_ms=parse_offset(" ".join(header.times[column] for column in time.parts).strip()))


def best_of(times: list[TimeColumns], header: Header, sample: Block) -> TimeColumns:
    """Of several times for the same row: a full one, in UTC, and the end of an interval, when its mean is known."""

    def merit(time: TimeColumns) -> tuple[bool, ...]:
        texts = time.texts(sample)
        name = words.fold(header.names[time.parts[0]])
        return (
            2 * texts.n_unique() > most_distinct,
            bool(split_stamps(texts)["clock_ms"].n_unique() > 1),
            not time.counted,
            time.offset_ms is not None or bool(texts.str.contains(r"Z$|:\d\d(?:\.\d+)? ?[+-]\d\d").any()),
            name.startswith("end") or name.endswith("end") or name in ("to", "bis"),
        )

    if len(times) == 1:
        return times[0]
    most_distinct = max(time.texts(sample).n_unique() for time in times)
    return max(times, key=merit)
