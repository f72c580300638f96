"""Names and units, from the rows above the data: titles, groups, names, descriptions and units in any mix."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from softsensor.history import words
from softsensor.history.numbers import are_numbers
from softsensor.history.tables.table import Block

_MAX_HEADER_ROWS = 12  # room for a row for each attribute of a tag: name, description, unit, range and so on


@dataclass(frozen=True)
class Header:
    names: list[str]  # one for each column, empty where it has none
    units: list[str]
    above: list[list[str]]  # the rows above the names, nearest first
    times: list[str]  # everything that is written above each column, for what it says of the time

    @classmethod
    def of(cls, top: Block, time_columns: Sequence[int]) -> "Header":
        """Where the names are known to be the first row of `top`."""
        rows = [[_tidy(cell) for cell in top.row(index)] for index in range(min(len(top), _MAX_HEADER_ROWS))]
        return _header(rows, 0, [column for column in range(top.width) if column not in time_columns], time_columns)

    def group(self, column: int, start: int) -> str:
        """The nearest text above a column's name, which a merged cell leaves at the left, as far as `start`."""
        for row in self.above:
            if texts := [cell for cell in row[start : column + 1] if cell]:
                return texts[-1]
        return ""


def read_header(top: Block, filled: Sequence[int], time_columns: Sequence[int]) -> Header:
    """`top` holds the rows above the data, and `filled` lists the columns in which the data has anything."""
    rows = [top.row(index) for index in range(max(0, len(top) - 4 * _MAX_HEADER_ROWS), len(top))]
    rows = [[_tidy(cell) for cell in row] for row in _last_paragraph(rows)]
    blank = [""] * top.width
    if not rows:
        return Header(blank, blank, [], blank)
    columns = [column for column in filled if column not in time_columns]
    scores = [_score_as_names(row, position, columns, time_columns) for position, row in enumerate(rows)]
    return _header(rows, scores.index(max(scores)), columns, time_columns)


def _header(rows: list[list[str]], position: int, columns: list[int], time_columns: Sequence[int]) -> Header:
    others = rows[position + 1 :] + rows[:position]
    units = next((row for row in others if _holds_units(row, columns, time_columns)), [""] * len(rows[0]))
    above = [row for row in reversed(rows[:position]) if row is not units]
    times = [" ".join(cells) for cells in zip(*rows[position:], strict=True)]
    return Header(rows[position], [unit.strip("[]() ") for unit in units], above, times)


def distinguish(names: list[str], groups: list[str]) -> list[str]:
    """Repeated names get their group's in front where that tells them apart, and otherwise a number behind."""
    counts, pairs = Counter(names), Counter(zip(names, groups, strict=True))
    seen: Counter[str] = Counter()
    distinct = []
    for name, group in zip(names, groups, strict=True):
        full = f"{group} {name}".strip() if counts[name] > pairs[name, group] else name
        seen[full] += 1
        while seen[full] > 1:
            full = f"{full} #{seen[full]}"
            seen[full] += 1
        distinct.append(full)
    return distinct


def _tidy(cell: str) -> str:
    """Also without the apostrophe that keeps a spreadsheet from taking a name such as -dP for a formula."""
    return re.sub(r"^'(?=[-+=@])", "", " ".join(cell.split()))


def _last_paragraph(rows: list[list[str]]) -> list[list[str]]:
    """The last rows with no empty one between them, leaving out rules of dashes."""
    paragraph: list[list[str]] = []
    for row in reversed(rows):
        if not any(row) and paragraph and not all(map(words.is_unit, filter(None, paragraph[0]))):
            break
        if any(cell.strip("-=+ ") for cell in row):
            paragraph.insert(0, row)
    return paragraph[-_MAX_HEADER_ROWS:]


def _score_as_names(
    row: list[str], position: int, columns: list[int], time_columns: Sequence[int]
) -> tuple[float, ...]:
    """The greatest score wins, and of equal ones the upper row: descriptions follow names."""
    cells = [row[column] for column in columns if row[column]]
    labels = [row[column] for column in time_columns]
    is_known = any(words.is_one_of(label, words.TAG) or words.names_a_time(label) for label in labels)
    return (
        2 * len(cells) >= len(columns),
        not _holds_units(row, columns, time_columns),
        not are_numbers(pl.Series(cells, dtype=pl.String)).all(),
        is_known,
        not any(label.endswith(":") or words.is_one_of(label, words.DESCRIPTION) for label in labels),
        any(words.is_one_of(cell, words.VALUE) for cell in cells),
        len(set(cells)),
        not any(words.is_one_of(cell, words.DESCRIPTION) for cell in cells),  # the heading of a list of tags
        any(labels),
        0 if is_known or not any(labels) else position,  # titles come before names
    )


def _holds_units(row: list[str], columns: list[int], time_columns: Sequence[int]) -> bool:
    if any(words.is_one_of(row[column], words.UNIT) for column in time_columns):
        return True
    cells = [row[column] for column in columns if row[column]]
    # Tags may well be called A, C or T.
    letters = all(len(cell) == 1 and cell.isalpha() for cell in cells) and any(row[column] for column in time_columns)
    return not letters and 2 * sum(words.is_unit(cell) or cell[0] in "[(" for cell in cells) > len(cells)
