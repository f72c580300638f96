"""Cells as numbers. Most show their own decimal mark; 1.234 and 1,234 wait until the whole file has been seen."""

from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum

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


@dataclass
class NumberReader:
    """Reads one column, block by block."""

    texts: Vocabulary
    suffix: str = ""  # a unit written in every cell
    marks: Counter[str] = field(default_factory=Counter)  # how many cells prove each decimal mark

    def read(self, cells: pl.Series) -> tuple[Floats, Kinds]:
        digits = cells.str.strip_suffix(self.suffix).str.strip_chars_end() if self.suffix else cells
        values, kinds = self._read_plain(digits)
        unread = np.flatnonzero(kinds == Kind.TEXT)
        if len(unread):
            rescaled = self._in_own_unit(cells.gather(unread)).fill_null(digits.gather(unread))
            values[unread], kinds[unread] = self._read_plain(self._without_grouping(rescaled))
            unread = np.flatnonzero(kinds == Kind.TEXT)
            self.mark_as_text(cells.gather(unread), unread, values, kinds)
        return values, kinds

    def mark_as_text(self, texts: pl.Series, rows: NDArray[np.intp], values: Floats, kinds: Kinds) -> None:
        if len(self.texts) > _MAX_DISTINCT_TEXTS:
            texts = pl.repeat("some text", len(rows), eager=True)
        values[rows], kinds[rows] = self.texts.encode(texts.str.slice(0, _MAX_TEXT_CHARS)), Kind.TEXT

    def _read_plain(self, cells: pl.Series) -> tuple[Floats, Kinds]:
        has_comma = cells.str.contains(",", literal=True)
        pointed = cells.str.replace(",", ".", literal=True) if has_comma.any() else cells
        values = pointed.cast(pl.Float64, strict=False).to_numpy(writable=True)
        finite = np.isfinite(values)
        kinds = np.where(finite, Kind.NUMBER, Kind.TEXT).astype(np.int8)
        if not finite.all():
            kinds[(cells == "").to_numpy()] = Kind.EMPTY
        marked = pointed.str.contains(".", literal=True).to_numpy() & finite
        if marked.any():
            doubtful = pointed.str.contains(r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$").to_numpy()
            commas = has_comma.to_numpy()
            for mark, written in ((",", commas), (".", ~commas)):
                kinds[doubtful & written] = DOUBTFUL[mark]
                self.marks[mark] += int(np.count_nonzero(marked & written & ~doubtful))
        return values, kinds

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


def are_numbers(cells: pl.Series) -> Flags:
    return np.asarray(NumberReader(Vocabulary(), unit_suffix(cells)).read(cells)[1] < Kind.EMPTY)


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
