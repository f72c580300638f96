"""Spreadsheets. Their cells are spelled as text, so that both kinds of file share one interpretation."""

import datetime
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import IO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from softsensor.errors import UserError
from softsensor.history.tables.table import HEAD_ROWS, Block, Table

# A whole sheet is held in memory, at several times the size of its unpacked text, and calamine aborts if that fails.
MAX_UNPACKED_BYTES = 2**30
MAX_SHEET_CELLS = 25_000_000  # a year of minutes for 45 tags
# Each cell of a spreadsheet states its own address, so real sheets pack by far less than this.
_MAX_PACKING = 50
_SMALL_BYTES = 2**25  # harmless however tightly it is packed
_BLOCK_CELLS = 2**18  # held as Python's own objects at once
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})([0-9]{1,7})"[^>/]*>')


def sheets_of(stream: IO[bytes]) -> Iterator[Table]:
    """The visible sheets that hold anything."""
    try:
        _check_size(stream)
        with CalamineWorkbook.from_filelike(stream) as workbook:
            for sheet in workbook.sheets_metadata:
                if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible:
                    blocks = _blocks(workbook.get_sheet_by_name(sheet.name, load_merged_cells=False))
                    if first := next(blocks, None):
                        yield Table(first, blocks, sheet=sheet.name)
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(
            f"this is not a readable workbook ({error}): save it again as xlsx or CSV, without a password"
        ) from error


def _check_size(stream: IO[bytes]) -> None:
    if zipfile.is_zipfile(stream):
        archive = zipfile.ZipFile(stream)
        limit = min(MAX_UNPACKED_BYTES, max(_SMALL_BYTES, _MAX_PACKING * stream.seek(0, os.SEEK_END)))
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise UserError(f"the workbook unpacks to over its limit of {limit / 2**20:,.0f} MB: save it as CSV")
        for name in archive.namelist():
            if "worksheets/" in name:
                with archive.open(name) as sheet:
                    _check_extent(sheet)
    stream.seek(0)


def _check_extent(sheet: IO[bytes]) -> None:
    """Calamine holds every empty cell between the filled ones, so one stray cell far away takes gigabytes."""
    column, row = b"", 0
    while text := sheet.read(_SMALL_BYTES // 8):
        if cells := _FILLED_CELL.findall(text):
            column = max({column, *(cell[0] for cell in cells)}, key=lambda letters: (len(letters), letters))
            row = max(row, int(cells[-1][1]))
    columns = sum(26**place * (letter - ord("A") + 1) for place, letter in enumerate(reversed(column)))
    if columns * row > MAX_SHEET_CELLS:
        raise UserError(
            f"a sheet reaches to {column.decode()}{row}, over the limit of {MAX_SHEET_CELLS:,} cells: "
            "delete stray cells far from the table, or save it as CSV"
        )


def _blocks(sheet: CalamineSheet) -> Iterator[Block]:
    if not sheet.height:
        return
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    line = 1
    while cells := [list(map(_spell, row)) for row in islice(rows, max(HEAD_ROWS, _BLOCK_CELLS // sheet.width))]:
        yield Block.of_rows(range(line, line + len(cells)), cells)
        line += len(cells)


def _spell(cell: object) -> str:
    if isinstance(cell, float):
        text = repr(cell)
        # A fourth decimal keeps a true 1.234 from being taken for a typed thousand.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text.removesuffix(".0")
    if isinstance(cell, datetime.timedelta) and cell == datetime.timedelta(days=1):
        return "24:00"
    return cell.value if isinstance(cell, CellError) else str(cell)
