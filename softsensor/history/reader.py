"""From files to a History: find each table's layout, scan it once, then decide what only the whole export can."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from softsensor.errors import UserError
from softsensor.history.assemble import Assembly
from softsensor.history.export import Export, exports_of
from softsensor.history.instants import refuse_partly_stated_zone
from softsensor.history.joining import join, join_sheets
from softsensor.history.layout import declared
from softsensor.history.layout.finder import LayoutFinder
from softsensor.history.scan import Scan
from softsensor.history.series import History, Series
from softsensor.history.tables import files, text_file
from softsensor.history.tables.frames import table_of_parquet
from softsensor.history.tables.table import NoHistory, Table
from softsensor.history.timestamps.zones import find_zone
from softsensor.history.wording import counted, listed

_WORKBOOKS = (files.ZIP, b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1"
_EXPECTED = (
    "a history needs a header, then rows that each have a date and time, such as 2026-01-31 14:30, and values. "
    "If it has them, name the columns with --layout, or the spelling of the times with --time-format"
)
_MAX_NOTES = 40  # a screenful


@dataclass
class Reader:
    """Reads one history, with what the user has declared about it."""

    timezone: str | None = None
    day_first: bool | None = None
    decimal_comma: bool | None = None
    layout: str | None = None
    time_format: str | None = None
    encoding: str | None = None
    _notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by file
    _fitted: set[str] = field(default_factory=set)  # the declarations that have fitted a table
    _finder: LayoutFinder = field(default_factory=LayoutFinder)

    def __post_init__(self) -> None:
        self._zone = None if self.timezone is None else find_zone(self.timezone)

    def read_files(self, paths: Sequence[Path]) -> History:
        scans: list[Scan] = []
        refusals: list[str] = []
        for name, stream in files.files_of(paths):
            with _naming(name):
                try:
                    scans += self._scan_file(name, stream)
                except NoHistory as error:
                    refusals.append(f"{name}: {error}")
                    self._notes[name] = [f"left out: {error.cause}"]
        if self._finder.revised:
            scans.clear()
            self._notes.clear()
            self._finder.revised = False
            return self.read_files(paths)
        if not scans:
            raise UserError(refusals[0] if refusals else "no history file was given")
        return self._assemble(scans, several=len(refusals) + len({scan.file for scan in scans}) > 1)

    def read_table(self, table: Table) -> History:
        if scan := self._scan_table("", table):
            return self._assemble([scan], several=False)
        raise UserError("the frame has no rows with a time and values: give it a time index or a column of times")

    def _scan_file(self, name: str, stream: IO[bytes]) -> list[Scan]:
        first = files.beginning(stream)
        if not first:
            raise NoHistory("the file is empty")
        if first.startswith(_WORKBOOKS):
            return self._scan_workbook(name, stream)
        if first.startswith(_PARQUET):
            return self._scan_first(name, [table_of_parquet(stream)], _EXPECTED)
        with text_file.decoded(stream, self.encoding, self._notes[name]) as text:
            lines = [line[:80] for line in text.read(2000).splitlines() if line.strip()]
            return self._scan_first(name, text_file.readings_of_text(text), f"{_EXPECTED}. The file begins {lines[:2]}")

    def _scan_first(self, name: str, tables: Iterable[Table], advice: str) -> list[Scan]:
        for table in tables:
            if scan := self._scan_table(name, table):
                return [scan]
        raise NoHistory("no rows with a time and values were found", advice)

    def _scan_workbook(self, name: str, stream: IO[bytes]) -> list[Scan]:
        from softsensor.history.tables.workbook import sheets_of

        scans = []
        for table in sheets_of(stream):
            if scan := self._scan_table(name, table):
                scans.append(scan)
            else:
                self._notes[name].append(f"sheet {table.sheet!r} was left out: it has no rows with a time and values")
        if not scans:
            raise NoHistory("no visible sheet has rows with a time and values", _EXPECTED)
        return scans

    def _scan_table(self, name: str, table: Table) -> Scan | None:
        """A declaration holds for the tables that it fits, so that the laboratory's file may be of another kind."""
        table = declared.with_labview_times(replace(table, first=table.first.without_empty_runs()))
        if self.time_format and (respelled := declared.with_time_format(table, self.time_format)):
            table = respelled
            self._fitted.add("--time-format")
        if self.layout and (layout := declared.layout(table, self.layout)):
            self._fitted.add("--layout")
        elif not (layout := self._finder.of(table)):
            return None
        return Scan(name, table, layout, self._notes[name])

    def _assemble(self, scans: list[Scan], several: bool) -> History:
        for option, value in (("--layout", self.layout), ("--time-format", self.time_format)):
            if value and option not in self._fitted:
                names = [name for name in scans[0].layout.names if name]
                raise UserError(f"{option} {value!r} fits no table; the first has {listed(names[:10], len(names))}")
        if self._zone is None:
            refuse_partly_stated_zone(scans)
        sheets: dict[str, dict[str, dict[str, Series]]] = {scan.file: {} for scan in scans}
        for kin in exports_of(scans):
            export = Export(kin, self.day_first, self.decimal_comma)
            for scan in kin:
                with _naming(scan.file):
                    sheets[scan.file][scan.table.sheet or ""] = Assembly(scan, export, self._zone, several).tags()
        joined = join([History(join_sheets(sheets[name], self._notes[name])) for name in sheets], [*sheets])
        history = History(joined.tags, (*self._worded_notes(several), *joined.notes))
        if not any(len(series.values) for series in history.tags.values()):
            with _naming("" if several else scans[0].file):
                raise UserError("; ".join(["the history has no good reading", *history.warnings()[:3]]))
        return history

    def _worded_notes(self, several: bool) -> list[str]:
        """What a year of daily files have in common is said once."""
        names: dict[str, list[str]] = defaultdict(list)
        for name, notes in self._notes.items():
            for note in dict.fromkeys(notes):
                names[note].append(name)
        worded = [f"{listed(each[:1], len(each))}: {note}" if several else note for note, each in names.items()]
        if len(worded) > _MAX_NOTES:
            worded[_MAX_NOTES:] = [f"{counted(len(worded) - _MAX_NOTES, 'more warning')}: inspect fewer files at once"]
        return worded


@contextmanager
def _naming(file: str) -> Iterator[None]:
    try:
        yield
    except (UserError, UnicodeError) as error:
        raise UserError(f"{file}: {error}" if file else str(error)) from error
