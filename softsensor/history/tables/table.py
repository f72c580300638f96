"""A file's cells before they mean anything: a text file or a frame is one table, a sheet is another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import polars as pl
from numpy.typing import NDArray

from softsensor.errors import UserError
from softsensor.history.wording import place
from softsensor.state import Flags

MAX_COLUMNS = 20_000  # beyond a spreadsheet's 16,384
MAX_CELLS = 500_000_000  # 9 bytes each once scanned, so under 5 GB
# Titles, tag lists and header rows must end within this many rows.
HEAD_ROWS = 2000

NULLS = ["", "NULL", "null", "\\N"]  # as databases write an empty cell
_PADDING = " \t\r\n\0\x1a\u00a0\u2007\u202f\u3000\u200b\ufeff"


class NoHistory(UserError):
    """A file that holds no history at all. Among other files, it is left out with a warning."""

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause}: {advice}" if advice else cause)
        self.cause = cause


@dataclass(frozen=True)
class Block:
    """Consecutive rows, as text without padding. A cell beyond the end of its row is null."""

    lines: NDArray[np.int32]  # where each row begins in the file, from 1
    cells: pl.DataFrame

    @classmethod
    def of(cls, lines: Sequence[int] | NDArray[np.int64], cells: pl.DataFrame) -> "Block":
        return cls(np.asarray(lines, np.int32), cells.select(pl.all().str.strip_chars(_PADDING)))

    @classmethod
    def of_rows(cls, lines: Sequence[int], rows: Sequence[Sequence[str]]) -> "Block":
        check_width(max(map(len, rows)))
        columns = list(zip_longest(*rows)) or [("",) * len(rows)]
        return cls.of(lines, pl.DataFrame([pl.Series(str(i), cells, pl.String) for i, cells in enumerate(columns)]))

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice) -> "Block":
        return Block(self.lines[rows], self.cells[rows])

    @property
    def width(self) -> int:
        return self.cells.width

    def column(self, index: int) -> pl.Series:
        if index >= self.width:
            return pl.repeat("", len(self), eager=True)
        cells = self.cells.to_series(index)
        return cells.fill_null("") if cells.has_nulls() else cells

    def row(self, index: int) -> list[str]:
        return [cell or "" for cell in self.cells.row(index)]

    def where(self, rows: Flags) -> "Block":
        return self if rows.all() else Block(self.lines[rows], self.cells.filter(rows))

    def without_empty_runs(self) -> "Block":
        """One empty row parts a title from a header as well as thousands do."""
        filled = self.cells.select(pl.any_horizontal(pl.all().fill_null("") != "")).to_series().to_numpy()
        return self.where(filled | np.append(True, filled[:-1]))


@dataclass(frozen=True)
class Table:
    first: Block  # long enough to show the layout
    rest: Iterator[Block]
    separator: str = ""
    sheet: str | None = None  # None in a text file, and empty in a frame

    def place(self, line: int) -> str:
        return place(line, self.sheet)


class Vocabulary:
    """A column of few distinct texts (dates, tag names, quality codes), held as numbers and interpreted once a text."""

    def __init__(self) -> None:
        self._ids: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._ids)

    def encode(self, texts: pl.Series) -> NDArray[np.integer]:
        """Each text's position in `texts()`, in the narrowest type."""
        distinct = texts.unique(maintain_order=True)
        ids = [self._ids.setdefault(text, len(self._ids)) for text in distinct]
        narrowest = np.min_scalar_type(len(self._ids))
        if len(ids) <= 1:
            return np.full(len(texts), sum(ids), narrowest)
        return texts.replace_strict(distinct, ids, return_dtype=pl.Int32).to_numpy().astype(narrowest)

    def texts(self) -> list[str]:
        return list(self._ids)


def as_floats(cells: pl.Series) -> pl.Series:
    """Of cells with either decimal mark and no thousands separator. Null for others."""
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def check_cells(cells: int) -> None:
    if cells > MAX_CELLS:
        raise UserError(f"the table is over the limit of {MAX_CELLS:,} cells: export fewer tags or a shorter time")


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise UserError(f"a row has {columns:,} cells, and the limit is {MAX_COLUMNS:,}: export fewer tags")
