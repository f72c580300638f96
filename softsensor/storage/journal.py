"""Every input of every sensor, in the order in which it was fed.

A row is one batch. Its position counts the bytes journalled up to its end, so a difference of positions is a size.
"""

import logging
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TypeAlias

import msgspec

from softsensor.events import Input
from softsensor.storage.database import Database

log = logging.getLogger(__name__)

Batch: TypeAlias = dict[str, list[Input]]  # by sensor name

_encode = msgspec.msgpack.Encoder().encode
_decode_batch = msgspec.msgpack.Decoder(dict[str, msgspec.Raw]).decode
decode_inputs = msgspec.msgpack.Decoder(list[Input]).decode
_decode_receipts = msgspec.msgpack.Decoder(list[int]).decode
# A row is at most a few hundred kB, and no cursor stays open while the journal is written.
_ROWS_PER_READ = 64
# Deleting a long stretch at once would stall the stream and swell SQLite's log.
_PRUNE_STEP_BYTES = 2**20


class Journal:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.id: str = database.note("id")
        self.start: int = database.note("pruned", 0)  # batches up to here are gone
        self.end: int = database.execute("SELECT max(position) FROM batches").fetchone()[0] or self.start
        self._set_aside = set(database.execute("SELECT position, sensor, item FROM set_aside"))

    def append(self, batch: Batch, receipts: Sequence[int]) -> int:
        """Call it within a transaction. `receipts` identify the messages that it came from. Returns its position."""
        data, packed_receipts = _encode(batch), _encode(receipts)
        position = self.end + len(data) + len(packed_receipts)
        row = (position, zlib.crc32(data), data, packed_receipts)
        self._database.execute("INSERT INTO batches VALUES (?, ?, ?, ?)", *row)
        self.end = position
        return position

    def latest_receipts(self, count: int) -> list[int]:
        """Oldest first."""
        newest_first: list[int] = []
        for (packed,) in self._database.execute("SELECT receipts FROM batches ORDER BY position DESC LIMIT ?", count):
            with suppress(msgspec.DecodeError):  # without them, sensors count the repeats themselves
                newest_first += reversed(_decode_receipts(packed))
            if len(newest_first) >= count:
                break
        return newest_first[:count][::-1]

    def read(self, after: int, sensors: set[str]) -> Iterator[tuple[int, Batch]]:
        """The batches after a position, reduced to some sensors. The journal may be written meanwhile."""
        query = "SELECT position, checksum, inputs FROM batches WHERE position > ? ORDER BY position LIMIT ?"
        while rows := self._database.execute(query, after, _ROWS_PER_READ).fetchall():
            for position, checksum, data in rows:
                if zlib.crc32(data) != checksum:
                    log.error("the journal's batch at %d is damaged, and its inputs are lost", position)
                    continue
                batch = _decode_batch(data)
                yield position, {name: decode_inputs(raw) for name, raw in batch.items() if name in sensors}
            after = rows[-1][0]

    def set_aside(self, position: int, sensor: str, item: int, reason: str) -> None:
        """Marks an input that must not be fed again. It stays in its batch as evidence."""
        self._database.execute("INSERT OR IGNORE INTO set_aside VALUES (?, ?, ?, ?)", position, sensor, item, reason)
        self._set_aside.add((position, sensor, item))

    def usable(self, position: int, sensor: str, inputs: list[Input]) -> Iterator[tuple[int, Input]]:
        """A sensor's inputs of one batch, numbered, without those that were set aside."""
        if not self._set_aside:
            return enumerate(inputs)
        return (pair for pair in enumerate(inputs) if (position, sensor, pair[0]) not in self._set_aside)

    def prune_towards(self, position: int) -> None:
        """Deletes some more of the batches up to `position`. SQLite reuses their pages."""
        position = min(position, self.start + _PRUNE_STEP_BYTES)
        with self._database.transaction():
            self._database.execute("DELETE FROM batches WHERE position <= ?", position)
            self._database.execute("DELETE FROM set_aside WHERE position <= ?", position)
            self._database.set_note("pruned", position)
        self.start = position
        self._set_aside = {entry for entry in self._set_aside if entry[0] > position}
