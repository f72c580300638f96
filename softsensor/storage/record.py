"""A sensor's record on disk: an SQLite file of compressed parts, and the ticks that wait to join them.

Parts may overlap, since a crash makes the journal repeat ticks. The one written later counts.
"""

import logging
import sqlite3
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from softsensor.config import SensorConfig
from softsensor.errors import UserError
from softsensor.events import Alarm
from softsensor.record import (
    EARLIEST_MS,
    MOST_MISTIMED_TICKS,
    Distrust,
    Record,
    Recorder,
    Relabelling,
    joined,
    merged_events,
    overlay,
)
from softsensor.sensor.derivation import recorded_tags
from softsensor.storage.folder import StateFolder, open_private
from softsensor.storage.spells import covering, spells_of, thinned, ticks_in_full, ticks_to_learn
from softsensor.storage.statefile import DamagedState, NewerFormat, decode_state, encode_state
from softsensor.times import LATEST_MS

log = logging.getLogger(__name__)

FORMAT_VERSION = 1

_SCHEMA = f"""
BEGIN;
CREATE TABLE parts (
    serial INTEGER PRIMARY KEY AUTOINCREMENT, first_ms INTEGER NOT NULL, last_ms INTEGER NOT NULL,
    ticks INTEGER NOT NULL, is_spell INTEGER NOT NULL, data BLOB NOT NULL
);
CREATE INDEX parts_by_time ON parts (last_ms, first_ms, ticks, is_spell);
CREATE TABLE alarms (time_ms INTEGER, id TEXT, state TEXT, event BLOB NOT NULL, UNIQUE (time_ms, id, state));
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
# Large enough to compress and to read quickly, and small enough to rewrite for one late label.
_PART_TICKS = 360
# A day of minutes: what a reader holds at once.
_PIECE_TICKS = 1440
_MOST_ALARM_EVENTS = 10_000  # years of a healthy plant's, in 5 MB
_OVERLAPS = "last_ms >= ? AND first_ms <= ?"


class RecordStore:
    """One thread writes. Any thread or process may read, each call on a connection of its own."""

    def __init__(self, folder: Path, recorder: Recorder | None = None) -> None:
        """`folder` is the sensor's. What the recorder holds counts as the record's end."""
        self.path = folder / "record.db"
        self.recorder = recorder

    def span_ms(self) -> tuple[int, int] | None:
        """The first and the last tick."""
        waiting = self._waiting()
        ends = [] if waiting is None else waiting.time_ms[:1].tolist() + waiting.time_ms[-1:].tolist()
        ends += [end for row in self._query("SELECT min(first_ms), max(last_ms) FROM parts") for end in row]
        known = [end for end in ends if end is not None]
        return (min(known), max(known)) if known else None

    def alarms(self, first_ms: int = EARLIEST_MS, last_ms: int = LATEST_MS) -> list[Alarm]:
        waiting = self._waiting()
        query = "SELECT event FROM alarms WHERE time_ms BETWEEN ? AND ? ORDER BY rowid"
        stored = [msgspec.msgpack.decode(event, type=Alarm) for (event,) in self._query(query, first_ms, last_ms)]
        return merged_events([stored, [] if waiting is None else waiting.between(first_ms, last_ms).alarms])

    def pieces(
        self, first_ms: int = EARLIEST_MS, last_ms: int = LATEST_MS, tags: Sequence[str] | None = None
    ) -> Iterator[Record]:
        """The ticks in order of time, a thousand or two at once, without alarm events."""
        waiting, amendments = self._waiting(), list(self.recorder.amendments if self.recorder is not None else ())
        while first_ms <= last_ms:
            parts, until_ms = self._next_parts(first_ms, last_ms)
            for part in parts:
                _amend(part, amendments)
            parts += [] if waiting is None else [replace(waiting, alarms=[])]
            if parts := [inside for part in parts if len(inside := part.between(first_ms, until_ms))]:
                piece = joined(parts) if len(parts) > 1 else parts[0]
                yield piece if tags is None else piece.select(tags)
            first_ms = until_ms + 1

    def read(self, first_ms: int = EARLIEST_MS, last_ms: int = LATEST_MS) -> Record | None:
        """None if there is no tick in that time."""
        pieces = list(self.pieces(first_ms, last_ms))
        return replace(joined(pieces), alarms=self.alarms(first_ms, last_ms)) if pieces else None

    def to_learn(self, config: SensorConfig, last_ms: int = LATEST_MS) -> Generator[float, None, Record]:
        """The spells and the latest ticks, at the configuration's period. It pauses after each piece that it reads."""
        tags, most = recorded_tags(config), ticks_to_learn(config)
        query = "SELECT first_ms, last_ms, ticks, is_spell FROM parts WHERE first_ms <= ? ORDER BY last_ms DESC"
        split_ms, ticks = last_ms, 0
        for first_ms, end_ms, count, is_spell in self._query(query, last_ms):
            if ticks < most and not is_spell:
                split_ms, ticks = first_ms, ticks + _ticks_at(config.period, first_ms, end_ms, count)

        spells: list[Record] = []
        for (serial,) in self._query("SELECT serial FROM parts WHERE is_spell AND last_ms < ?", split_ms):
            found = self._query("SELECT data FROM parts WHERE serial = ?", serial)
            spells += [spell.select(tags).at_period(config.period) for spell in self._unpacked(found)]
            yield 0.0
        after_ms = max((int(spell.time_ms[-1]) + 1 for spell in spells), default=EARLIEST_MS)
        for piece in self.pieces(after_ms, split_ms - 1, tags):
            spells = covering(spells + spells_of(piece.at_period(config.period)))
            yield 0.0

        # Filled in place, since joining the pieces would take twice the memory.
        older = [joined(spells)] if spells else []
        whole = Record.blank(tags, config.period, (), np.zeros(sum(map(len, older)) + ticks + _PIECE_TICKS, np.int64))
        filled = 0
        for pieces in (older, self.pieces(split_ms, last_ms, tags)):
            for piece in (each.at_period(config.period) for each in pieces):
                filled -= bool(filled and whole.time_ms[filled - 1] == piece.time_ms[0])  # a longer tick, cut in two
                room = whole.rows(slice(filled, filled + len(piece)))
                room.time_ms[:] = piece.time_ms[: len(room)]
                overlay(room, piece.rows(slice(len(room))))
                filled += len(room)
                yield 0.0
        return whole.rows(slice(filled))

    def flush(self, config: SensorConfig) -> None:
        """Writes what the recorder holds, and thins what has grown old. Raises OSError."""
        if not self.recorder:
            return
        waiting = self.recorder.record()
        with self._writing() as sql:
            self._amend_parts(sql, self.recorder.amendments)
            if self.recorder.rewound_ms is not None:
                self._erase_from(sql, self.recorder.rewound_ms)
            self._append(sql, waiting)
            self._thin(sql, config)
        self.recorder.clear()

    def take_in(self, history: Record, config: SensorConfig) -> None:
        """Adds a commissioned model's record. The ticks that are here already stay, and gain any tags they lack."""
        with self._writing() as sql:
            for first in range(0, len(history), _PIECE_TICKS):
                piece = history.rows(slice(first, first + _PIECE_TICKS))
                span = int(piece.time_ms[0]), int(piece.time_ms[-1])
                ours = self._remove(sql, _OVERLAPS, *span)
                _insert(sql, joined([piece, *ours]))
            while self._thin(sql, config):
                pass

    def set_aside_if_damaged(self) -> None:
        """A sensor can run without its past."""
        try:
            if self._query("PRAGMA quick_check(1)") not in ([], [("ok",)]):
                raise DamagedState(f"{self.path} is damaged")
        except DamagedState as error:
            kept = self.path.replace(self.path.with_suffix(".damaged"))
            log.error("%s; kept as %s, and the record begins again", error, kept.name)

    def _waiting(self) -> Record | None:
        return self.recorder.record() if self.recorder else None

    def _next_parts(self, first_ms: int, last_ms: int) -> tuple[list[Record], int]:
        """Every part that has ticks from `first_ms` to the time that is returned."""
        until_ms, ticks = last_ms, 0
        with self._reading() as sql:
            if sql is None:
                return [], last_ms
            query = f"SELECT last_ms, ticks FROM parts WHERE {_OVERLAPS} ORDER BY last_ms"
            for end_ms, count in sql.execute(query, (first_ms, last_ms)):
                if (ticks := ticks + count) >= _PIECE_TICKS:
                    until_ms = min(end_ms, last_ms)
                    break
            rows = sql.execute(f"SELECT data FROM parts WHERE {_OVERLAPS} ORDER BY serial", (first_ms, until_ms))
            found = rows.fetchall()
        return self._unpacked(found), until_ms

    def _append(self, sql: sqlite3.Connection, waiting: Record) -> None:
        events = [(alarm.time_ms, alarm.id, alarm.state, msgspec.msgpack.encode(alarm)) for alarm in waiting.alarms]
        if events:
            sql.executemany("INSERT OR REPLACE INTO alarms VALUES (?, ?, ?, ?)", events)
            sql.execute("DELETE FROM alarms WHERE rowid <= (SELECT max(rowid) FROM alarms) - ?", (_MOST_ALARM_EVENTS,))
        if not len(waiting):
            return
        # The short parts at the end become one, once they are enough for it.
        recent = sql.execute("SELECT serial, ticks FROM parts ORDER BY serial DESC LIMIT ?", (_PART_TICKS,))
        after, ticks = None, len(waiting)
        for serial, count in recent.fetchall():
            if count >= _PART_TICKS // 2:
                break
            after, ticks = serial, ticks + count
        if after is not None and ticks >= _PART_TICKS:
            waiting = joined([*self._remove(sql, "serial >= ? AND NOT is_spell", after), waiting])
        _insert(sql, waiting)

    def _erase_from(self, sql: sqlite3.Connection, first_ms: int) -> None:
        (count,) = sql.execute("SELECT total(ticks) FROM parts WHERE first_ms >= ?", (first_ms,)).fetchone()
        if count <= MOST_MISTIMED_TICKS:
            for part in self._remove(sql, "last_ms >= ? AND NOT is_spell", first_ms):
                if len(earlier := part.between(last_ms=first_ms - 1)):
                    _insert(sql, earlier)

    def _amend_parts(self, sql: sqlite3.Connection, amendments: Sequence[Relabelling | Distrust]) -> None:
        query = f"SELECT serial FROM parts WHERE {_OVERLAPS}"
        for (serial,) in {row for amendment in amendments for row in sql.execute(query, amendment.span_ms)}:
            for part in self._unpacked(sql.execute("SELECT data FROM parts WHERE serial = ?", (serial,)).fetchall()):
                _amend(part, amendments)
                sql.execute("UPDATE parts SET data = ? WHERE serial = ?", (_packed(part), serial))

    def _thin(self, sql: sqlite3.Connection, config: SensorConfig) -> bool:
        """Turns some of the oldest parts into spells, if there are any to spare."""
        parts = sql.execute("SELECT first_ms, last_ms, ticks FROM parts WHERE NOT is_spell ORDER BY last_ms").fetchall()
        spare = sum(_ticks_at(config.period, *part) for part in parts) - ticks_in_full(config)
        if spare < _PIECE_TICKS:
            return False
        until_ms, taken = EARLIEST_MS, 0
        for first_ms, last_ms, count in parts:
            spare -= _ticks_at(config.period, first_ms, last_ms, count)
            if spare < 0 or taken > 2 * _PIECE_TICKS:
                break
            until_ms, taken = last_ms, taken + count
        old = self._remove(sql, "NOT is_spell AND last_ms <= ?", until_ms)
        if not old:
            return False
        rows = sql.execute("SELECT serial, data FROM parts WHERE is_spell ORDER BY last_ms").fetchall()
        stored = [(serial, spell) for serial, data in rows for spell in self._unpacked([(data,)])]
        new = thinned(joined(old), 0)[0]
        chosen = {id(spell) for spell in covering([*(spell for _, spell in stored), *new])}
        kept = {serial for serial, spell in stored if id(spell) in chosen}
        sql.executemany("DELETE FROM parts WHERE serial = ?", [(serial,) for serial, _ in rows if serial not in kept])
        for spell in new:
            if id(spell) in chosen:
                _insert(sql, spell, is_spell=True)
        return True

    def _remove(self, sql: sqlite3.Connection, condition: str, *values: int) -> list[Record]:
        rows = sql.execute(f"SELECT data FROM parts WHERE {condition} ORDER BY serial", values).fetchall()
        sql.execute(f"DELETE FROM parts WHERE {condition}", values)
        return self._unpacked(rows)

    def _unpacked(self, rows: list[Any]) -> list[Record]:
        parts = []
        for (data,) in rows:
            try:
                state = decode_state(zlib.decompress(data))
            except (zlib.error, DamagedState):
                log.error("a part of %s is damaged, and its ticks are lost", self.path)
                continue
            columns = {name: np.ascontiguousarray(value.T) for name, value in state.pop("columns").items()}
            columns["trusted"] = (columns["trusted"] ^ columns["readings"].view(np.int64)).view(np.float64)
            parts.append(Record.from_state(state | columns))
        return parts

    def _query(self, query: str, *values: int) -> list[Any]:
        with self._reading() as sql:
            return [] if sql is None else sql.execute(query, values).fetchall()

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection | None]:
        if not self.path.is_file():
            yield None
            return
        # Not read-only, since SQLite may have to undo a write that a kill cut short.
        with self._connection() as (sql, version):
            sql.execute("BEGIN")
            yield sql if version else None

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        if not self.path.exists():
            self.path.parent.mkdir(exist_ok=True)
            open_private(self.path, "x").close()
        with self._connection() as (sql, version):
            if not version:
                sql.executescript(_SCHEMA)
            with sql:
                sql.execute("BEGIN IMMEDIATE")
                yield sql

    @contextmanager
    def _connection(self) -> Iterator[tuple[sqlite3.Connection, int]]:
        try:
            with closing(sqlite3.connect(self.path, isolation_level=None)) as sql:
                (version,) = sql.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise NewerFormat(f"{self.path} was written by a newer softsensor: upgrade this one")
                yield sql, version
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise DamagedState(f"{self.path} is damaged ({error})") from error
            raise OSError(0, str(error), str(self.path)) from error


def read_record(folder: StateFolder, sensor: str, first_ms: int = EARLIEST_MS, last_ms: int = LATEST_MS) -> Record:
    """Works beside a running daemon, as far as that has written its record."""
    if sensor not in folder.sensor_names():
        known = ", ".join(folder.sensor_names())
        raise UserError(
            f"{folder.path} has no sensor {sensor!r}: " + (f"choose from {known}" if known else "check --state")
        )
    record = RecordStore(folder.sensors / sensor).read(first_ms, last_ms)
    if record is None:
        raise UserError(f"the record of {sensor!r} in {folder.path} has no tick in that time")
    return record


def _ticks_at(period_ms: int, first_ms: int, last_ms: int, ticks: int) -> int:
    """At most how many a part has at a period that may be longer than its own."""
    return min(ticks, (last_ms - first_ms) // period_ms + 2)


def _amend(record: Record, amendments: Sequence[Relabelling | Distrust]) -> None:
    for amendment in amendments:
        record.amend(amendment)


def _insert(sql: sqlite3.Connection, record: Record, is_spell: bool = False) -> None:
    for rows in np.array_split(np.arange(len(record)), 1 if is_spell else max(len(record) // _PART_TICKS, 1)):
        part = record.rows(rows)
        row = (int(part.time_ms[0]), int(part.time_ms[-1]), len(part), is_spell, _packed(part))
        sql.execute("INSERT INTO parts VALUES (NULL, ?, ?, ?, ?, ?)", row)


def _packed(record: Record) -> bytes:
    """Tag by tag, and the trusted values as their difference in bits from the readings, which is nearly all zeros."""
    state = replace(record, alarms=[]).to_state()
    state["trusted"] = record.trusted.view(np.int64) ^ record.readings.view(np.int64)
    columns = {name: state.pop(name).T for name, value in list(state.items()) if isinstance(value, np.ndarray)}
    return zlib.compress(encode_state(state | {"columns": columns}), 1)
