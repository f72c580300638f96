"""Cells as numbers. Most show their own decimal mark; 1.234 and 1,234 wait until the whole file has been seen."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from softsensor.history import words
from softsensor.history.tables.table import Vocabulary
from softsensor.state import Flags, Floats

Kinds = NDArray[np.int8]

# One stray 12,5 does not outweigh a column of points.
_DECISIVE_MAJORITY = 10
_MAX_TEXT_CHARS = 60  # of a bad cell: enough to recognise it in a warning
_MAX_DISTINCT_TEXTS = 100_000  # bounds the memory that a column of remarks takes
_PLAIN_CHARACTERS = dict(zip("０１２３４５６７８９．，＋－−–\u00a0\u2009\u202f", "0123456789.,+---   ", strict=True))
_RESPELLINGS = (
    (r"""^(?:'|=")([^"]*)"?$""", "${1}"),  # as spreadsheets keep a number as text
    (r"^([0-9][0-9.,]*)-$", "-${1}"),
    (r"^\(([0-9]+[.,][0-9.,]+)\)$", "-${1}"),  # but "(253)" may be the code of a state
)
_MULTIPLES = ("k", "m", "g")  # beside a plain 900, these are no unit: 1.5k is 1500
_SPACED_THOUSANDS = r"^[+-]?[0-9]{1,3}(?:[ '’][0-9]{3})+(?:[.,][0-9]+)?$"


class Kind(IntEnum):
    NUMBER = 0
    DOUBTFUL_POINT = 1  # read as a decimal for now
    DOUBTFUL_COMMA = 2
    EMPTY = 3
    TEXT = 4  # its value is its position in the vocabulary of texts


DOUBTFUL = {".": Kind.DOUBTFUL_POINT, ",": Kind.DOUBTFUL_COMMA}


class _Plain(NamedTuple):
    """Cells read as digits with a decimal mark, and nothing else."""

    values: Floats
    kinds: Kinds
    proofs: dict[str, Flags]  # for each decimal mark, the cells that can have no other

    def part(self, rows: slice) -> "_Plain":
        proofs = {mark: flags[rows] for mark, flags in self.proofs.items()}
        return _Plain(self.values[rows].copy(), self.kinds[rows].copy(), proofs)


@dataclass
class NumberReader:
    """Reads one column, block by block."""

    texts: Vocabulary
    suffix: str = ""  # a unit written in every cell
    marks: Counter[str] = field(default_factory=Counter)  # how many cells prove each decimal mark

    def digits(self, cells: pl.Series) -> pl.Series:
        return cells.str.strip_suffix(self.suffix).str.strip_chars_end() if self.suffix else cells

    def complete(self, cells: pl.Series, plain: _Plain) -> tuple[Floats, Kinds]:
        """Reads the cells whose `digits` were not plain."""
        values, kinds = self._counted(plain)
        unread = np.flatnonzero(kinds == Kind.TEXT)
        if len(unread):
            rest = cells.gather(unread)
            respelled = self._without_grouping(self._in_own_unit(rest).fill_null(self.digits(rest)))
            values[unread], kinds[unread] = self._counted(_read_plain(respelled))
            unread = np.flatnonzero(kinds == Kind.TEXT)
            self.mark_as_text(cells.gather(unread), unread, values, kinds)
        return values, kinds

    def mark_as_text(self, texts: pl.Series, rows: NDArray[np.intp], values: Floats, kinds: Kinds) -> None:
        if len(self.texts) > _MAX_DISTINCT_TEXTS:
            texts = pl.repeat("some text", len(rows), eager=True)
        values[rows], kinds[rows] = self.texts.encode(texts.str.slice(0, _MAX_TEXT_CHARS)), Kind.TEXT

    def _counted(self, plain: _Plain) -> tuple[Floats, Kinds]:
        for mark, flags in plain.proofs.items():
            self.marks[mark] += int(np.count_nonzero(flags))
        return plain.values, plain.kinds

    def _in_own_unit(self, cells: pl.Series) -> pl.Series:
        """Among watts, "1.25 kW" as 1.25e3. Null for other cells, and for one that may have a thousands separator."""
        number, unit = cells.str.extract_groups(r"^([+-]?[0-9]+(?:[.,][0-9]+)?)\s?(\pL{1,4})$").struct.unnest()
        powers = {one: words.power_between(one, self.suffix) for one in unit.drop_nulls().unique()}
        exponents = {one: f"e{power}" for one, power in powers.items() if power is not None}
        grouped = number.str.contains(r"\.[0-9]{3}$" if proven_mark(self.marks) == "," else ",[0-9]{3}$")
        return (number + unit.replace_strict(exponents, default=None, return_dtype=pl.String)).set(grouped, None)

    def _without_grouping(self, cells: pl.Series) -> pl.Series:
        """In plain digits, without thousands separators. A cell with one alone is doubtful, and never comes here."""
        cells = cells.str.replace_many(_PLAIN_CHARACTERS)
        for pattern, replacement in _RESPELLINGS:
            cells = cells.str.replace(pattern, replacement)
        cells = cells.str.replace_all("[ '’]", "").zip_with(cells.str.contains(_SPACED_THOUSANDS), cells)
        for group, mark in (",.", ".,"):
            # Groups of two are India's.
            pattern = rf"^[+-]?[1-9][0-9]{{0,2}}(?:(?:,[0-9]{{2}})*|(?:[{group}][0-9]{{3}})*)[{group}][0-9]{{3}}"
            grouped = cells.str.contains(rf"{pattern}(?:[{mark}][0-9]+)?$") & cells.str.contains("[.,].*[.,]")
            if proven_mark(self.marks) == group:
                # Beside 566.12, 5.661.234 is what a spreadsheet of another locale has left of 566.1234.
                grouped &= cells.str.contains(mark, literal=True)
            self.marks[mark] += int(grouped.sum())
            cells = cells.str.replace_all(group, "", literal=True).zip_with(grouped, cells)
        return cells


def read_columns(readers: Sequence[NumberReader], columns: Sequence[pl.Series]) -> Iterator[tuple[Floats, Kinds]]:
    """Of one block. They are read as one, since in a small file the calls would cost far more than the cells."""
    if columns:
        plain, rows = _read_plain(pl.concat(map(NumberReader.digits, readers, columns))), len(columns[0])
        for position, (reader, cells) in enumerate(zip(readers, columns, strict=True)):
            yield reader.complete(cells, plain.part(slice(position * rows, (position + 1) * rows)))


def _read_plain(cells: pl.Series) -> _Plain:
    has_comma = cells.str.contains(",", literal=True)
    pointed = cells.str.replace(",", ".", literal=True) if has_comma.any() else cells
    values = pointed.cast(pl.Float64, strict=False).to_numpy(writable=True)
    finite = np.isfinite(values)
    kinds = np.where(finite, Kind.NUMBER, Kind.TEXT).astype(np.int8)
    if not finite.all():
        kinds[(cells == "").to_numpy()] = Kind.EMPTY
    marked, proofs = pointed.str.contains(".", literal=True).to_numpy() & finite, {}
    if marked.any():
        doubtful = pointed.str.contains(r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$").to_numpy()
        commas = has_comma.to_numpy()
        for mark, written in ((",", commas), (".", ~commas)):
            kinds[doubtful & written] = DOUBTFUL[mark]
            proofs[mark] = marked & written & ~doubtful
    return _Plain(values, kinds, proofs)


def are_numbers(cells: pl.Series) -> Flags:
    [(_, kinds)] = read_columns([NumberReader(Vocabulary(), unit_suffix(cells))], [cells])
    return np.asarray(kinds < Kind.EMPTY)


def unit_suffix(cells: pl.Series) -> str:
    """The unit of a column whose cells read "538.3 °C" or "45%"."""
    suffixes = cells.str.extract(r"^[+-]?[0-9][0-9.,]*\s?([^0-9.,\s].{0,7})?$", 1).drop_nulls()
    if len(suffixes) == 0 or 2 * len(suffixes) < cells.str.contains("^[+-]?[0-9]").sum():
        return ""
    commonest: str = suffixes.mode().sort()[0]
    if commonest.casefold() in _MULTIPLES and cells.str.contains(r"^[+-]?[0-9][0-9.,]*$").any():
        return ""
    return commonest if words.is_unit(commonest) and commonest != "-" else ""


def proven_mark(marks: Counter[str]) -> str | None:
    return next((mark for mark, other in (".,", ",.") if marks[mark] > _DECISIVE_MAJORITY * marks[other]), None)
