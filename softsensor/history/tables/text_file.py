"""Delimited text, as blocks of cells that know their lines."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from io import StringIO, TextIOWrapper
from itertools import chain
from typing import IO, TextIO

import chardet
import numpy as np
import polars as pl

from softsensor.errors import UserError
from softsensor.history.tables.table import Block, NoHistory, Table, check_width

MAX_LINE_CHARS = 2**20  # 50 for each of the most columns
_BLOCK_CHARS = 2**22  # enough that the fixed cost of a block is lost in it
# Uneven rows are padded to the widest, so a block is split until that costs no more cells than this.
_BLOCK_CELLS = 2**23
# The comma comes after those that are used so that it can be the decimal mark.
_SEPARATORS = "\t;,| "
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# Those of Windows in the languages that the reader knows. The first is for text that shows no language.
_CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp932", "cp949", "cp950", "gb18030")
_NO_LANGUAGE = re.compile(
    rb"""
    [-\d .,;:\t]{4,}  # readings, which would drown the names
    # Lone signs, as in m3 and degrees C, which pass for Polish or Korean. UTF-16 needs D8 to DF in pairs.
    | (?<![\x80-\xff]) (?: [\x80-\xd7\xe0-\xff] (?![A-Za-z\x80-\xff]) | [\xb0\xb5\xba] (?![\x80-\xff]) )
    # Stray NULs, which would make so few lines seem binary. Those of UTF-16 and UTF-32 lie close together.
    | (?<!\x00) (?<!\x00.) (?<!\x00..) (?<!\x00...) \x00++ (?!.{1,3}\x00)
    """,
    re.VERBOSE | re.DOTALL,
)
# What a file system shows where a power cut lost the end of a log. No text has so many in a row.
_LOST = "\0" * 8 + "+"
_CUT_OFF = " (cut off)"
_ROWS_COMPARED = 200  # with the last, to see whether its last number was cut off
_ROWS_SHOWING_A_FORMAT = 30  # where trailing zeros are left out, one number in ten lacks its last decimal
_LOST_DIGIT = 5  # it leaves a tenth of the number, which may have moved since the rows above
_NUMBER_CHARS = 80  # longer than any number is written
_EXAMPLE_BYTES = 2**14  # in which a name is sought for the warning


def decoded(stream: IO[bytes], encoding: str | None, notes: list[str]) -> TextIO:
    """A declared `encoding` is that of the files that are not Unicode, since one history may have both."""
    words, pages = _words(stream), (encoding,) if encoding else _CODE_PAGES
    try:
        found = chardet.detect(
            words, include_encodings=(*_UNICODE, *pages), empty_input_encoding=pages[0], no_match_encoding=pages[0]
        )["encoding"]
    except ValueError as error:
        raise UserError(f"--encoding {encoding!r} is not known: give one such as cp1250 or shift_jis") from error
    if found is None:
        raise NoHistory("this is neither text nor a workbook", "export the history as CSV, xlsx or Parquet")
    name = re.search(r"\w{,20}[^\0-\x7f][\w ]{,20}", words[:_EXAMPLE_BYTES].decode(found, "ignore"))
    if name and not encoding and found.lower() not in _UNICODE:
        notes.append(
            f"the text was read as {found}, which gives {name[0].strip()!r}: if that is garbled, pass --encoding"
        )
    stream.seek(0)
    return TextIOWrapper(stream, found, errors="replace")


def _words(stream: IO[bytes]) -> bytes:
    """The part of a file that shows its encoding. Of lines that differ only in their digits, one is enough."""
    lines = {line.translate(None, b"0123456789+-."): line for line in filter(_is_beyond_ascii, stream)}
    words = re.sub(_LOST.encode(), b"", b"".join(lines.values()))
    words = _NO_LANGUAGE.sub(lambda part: b" " if len(part[0]) % 2 else b"  ", words)  # UTF-16 stays in step
    return words if _is_beyond_ascii(words) else b""


def _is_beyond_ascii(line: bytes) -> bool:
    return not line.isascii() or 0 in line


def readings_of_text(stream: TextIO) -> Iterator[Table]:
    """The file split at each separator that it may use, the likeliest first. Only the last one taken is usable."""
    for separator in _SEPARATORS:
        stream.seek(0)
        if separator in stream.read(MAX_LINE_CHARS):
            stream.seek(0)
            blocks = _blocks(stream, separator)
            yield Table(next(blocks), blocks, separator)


def _blocks(stream: TextIO, separator: str) -> Iterator[Block]:
    line = 1
    while text := stream.read(_BLOCK_CHARS):
        text = _unwrapped(_with_cuts_marked(text + stream.readline(MAX_LINE_CHARS), separator), separator)
        lines = pl.Series([text.removesuffix("\n")]).str.split("\n").explode(empty_as_null=False)
        too_long = (lines.str.len_chars() >= MAX_LINE_CHARS).arg_true()
        if len(too_long):
            raise UserError(f"line {line + too_long[0]} is longer than the limit of {MAX_LINE_CHARS:,} characters")
        if separator != " " and ('"' not in text or lines.str.contains(_plain_line(separator)).all()):
            yield from _split(lines.str.replace_all('"', "", literal=True) if '"' in text else lines, separator, line)
            line += len(lines)
        else:
            more = iter(partial(stream.readline, MAX_LINE_CHARS), "")
            starts, rows, line = _parse_quoted(chain(StringIO(text), more), len(lines), separator, line)
            step = max(1, _BLOCK_CELLS // max(1, *map(len, rows)))
            yield from (Block.of_rows(starts[i : i + step], rows[i : i + step]) for i in range(0, len(rows), step))


def _with_cuts_marked(text: str, separator: str) -> str:
    """A cell that a power cut or an unfinished copy has shortened becomes text, so that 545.25 is never read as 5."""

    def mark(lost: re.Match[str]) -> str:
        cell = re.split(f"[\n{separator}]", text[max(0, lost.start() - _NUMBER_CHARS) : lost.start()])[-1]
        return _CUT_OFF if re.match(r' *"?[-+\d]', cell) else ""

    text = re.sub(_LOST, mark, text)
    if text.endswith("\n"):
        return text
    lines = text.rsplit("\n", _ROWS_COMPARED + 1)[1:] or [""]
    column = lines[-1].count(separator)
    *above, last = ("".join(line.split(separator)[column : column + 1]).strip(' "') for line in lines)
    return text + _CUT_OFF if _seems_cut(last, above) else text


def _seems_cut(last: str, above: list[str]) -> bool:
    """Many whole files lack the last line end too, so it takes more: a number unlike the others, as a cut leaves it."""
    shape, shapes = re.sub(r"\d", "0", last), {re.sub(r"\d", "0", cell) for cell in above}
    longer = {other.removeprefix(shape) for other in shapes if other.startswith(shape)}
    if "0" not in shape or not longer or shape in shapes:
        return False
    if not last.lstrip("+-").isdecimal():
        return not shape.endswith("0") or len(above) >= _ROWS_SHOWING_A_FORMAT
    sizes = [int(digits[1]) for cell in above[-3:] if (digits := re.match(r"[-+]?(\d{1,30})", cell))]
    if len(last) < _NUMBER_CHARS and 0 < _LOST_DIGIT * abs(int(last)) <= min(sizes, default=0):
        return True
    # Lost decimals show only where they are always written.
    return len(above) >= _ROWS_SHOWING_A_FORMAT and any(rest[0] in ".," for rest in longer)


def _unwrapped(text: str, separator: str) -> str:
    """A spreadsheet that expected another separator saves each row as one quoted cell."""
    if separator == " " or '"' not in text:
        return text
    wrapped = r'^"((?:[^"\n]|"")*+)"[;,\t]*$'
    return re.sub(wrapped, lambda row: row[1].replace('""', '"') if separator in row[1] else row[0], text, flags=re.M)


def _plain_line(separator: str) -> str:
    """A line whose quotes protect nothing, so that it can be split without looking at them."""
    mark = rf"\x{ord(separator):02x}"
    cell = f'(?:[^"{mark}]*|"[^"{mark}]*")'
    return f"^{cell}(?:{mark}{cell})*$"


def _split(lines: pl.Series, separator: str, line: int) -> Iterator[Block]:
    width = int(lines.str.count_matches(separator, literal=True).to_numpy().max()) + 1
    check_width(width)
    step = _BLOCK_CELLS // width
    for start in range(0, len(lines), step):
        cells = lines[start : start + step].str.split_exact(separator, width - 1).struct.unnest()
        yield Block.of(np.arange(len(cells)) + line + start, cells)


def _parse_quoted(
    lines: Iterator[str], count: int, separator: str, line: int
) -> tuple[list[int], list[list[str]], int]:
    """The rows that begin in the next `count` lines, the line of each, and the line after them."""
    if separator == " ":
        lines = (text.strip() + "\n" for text in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    starts: list[int] = []
    rows: list[list[str]] = []
    while reader.line_num < count:
        starts.append(line + reader.line_num)
        try:
            rows.append(next(reader))
        except csv.Error as error:
            raise _unclosed_quote(starts[-1]) from error
        if line + reader.line_num > starts[-1] + 1 and _swallows_rows(rows[-1], separator):
            raise _unclosed_quote(starts[-1])
    return starts, rows, line + reader.line_num


def _swallows_rows(row: list[str], separator: str) -> bool:
    """A remark may go over several lines, but none of them is a row of readings."""
    return any(re.search(rf"\n.*\d{re.escape(separator)}[-\d]|\n.*\d:\d\d{re.escape(separator)}", cell) for cell in row)


def _unclosed_quote(line: int) -> UserError:
    return UserError(f'line {line} opens a quote (") that is not closed: remove it, or close it')
