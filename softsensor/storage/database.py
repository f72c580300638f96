"""The one SQLite database of a daemon. All its sensors share it, so a commit costs one sync however many there are."""

import errno
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from softsensor.errors import UserError

FORMAT_VERSION = 1

_SCHEMA = f"""
BEGIN;
CREATE TABLE batches (
    position INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, inputs BLOB NOT NULL, receipts BLOB NOT NULL
);
CREATE TABLE set_aside (
    position INTEGER, sensor TEXT, item INTEGER, reason TEXT NOT NULL, PRIMARY KEY (position, sensor, item)
);
CREATE TABLE outbox (serial INTEGER PRIMARY KEY, topic TEXT NOT NULL, payload BLOB NOT NULL, retain INTEGER NOT NULL);
CREATE TABLE notes (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
PRAGMA user_version = {FORMAT_VERSION};
"""
# Twice the size at which SQLite empties its log, so only an unusual burst is cut back.
_WAL_BYTES = 8 * 2**20
_MEND_THE_DISK = (
    "check that the disk has free space and the folder is writable, then start again; "
    "the broker keeps the readings that were not stored"
)


class Database:
    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        mode = "ro" if read_only else "rwc"
        self._sql = sqlite3.connect(f"{path.absolute().as_uri()}?mode={mode}", uri=True, isolation_level=None)
        (version,) = self._sql.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise UserError(f"{path} was written by a newer softsensor: upgrade this one")
        if read_only and version == 0:
            raise UserError(f"{path} is empty: no daemon has stored anything in it")
        if not read_only:
            self._prepare_to_write(is_new=version == 0)

    def execute(self, statement: str, *values: Any) -> sqlite3.Cursor:
        return self._sql.execute(statement, values)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """What it writes is on the disk when it ends; what it reads is one moment's view."""
        with self._sql:
            self._sql.execute("BEGIN")
            yield

    @contextmanager
    def deferred_sync(self) -> Iterator[None]:
        """What is committed within survives the process at once, and a power cut only after `sync`."""
        self.execute("PRAGMA synchronous = NORMAL")
        try:
            yield
        finally:
            self.execute("PRAGMA synchronous = FULL")

    def sync(self) -> None:
        """Any commit that writes syncs the whole log."""
        self.set_note("syncs", self.note("syncs", 0) + 1)

    def note(self, name: str, default: Any = None) -> Any:
        row = self.execute("SELECT value FROM notes WHERE name = ?", name).fetchone()
        return default if row is None else row[0]

    def set_note(self, name: str, value: int | str | bytes | bytearray) -> None:
        self.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", name, value)

    def close(self) -> None:
        self._sql.close()

    def _prepare_to_write(self, is_new: bool) -> None:
        self.execute("PRAGMA journal_mode = WAL")
        # NORMAL could lose acknowledged readings in a power cut.
        self.execute("PRAGMA synchronous = FULL")
        self.execute(f"PRAGMA journal_size_limit = {_WAL_BYTES}")
        # The journal is appended to, and seldom read.
        self.execute("PRAGMA cache_size = 64")
        if is_new:
            self._sql.executescript(_SCHEMA)
            self.set_note("id", secrets.token_hex(8))
            self._sql.commit()


@contextmanager
def explained_failures(path: Path) -> Iterator[None]:
    """Turns a full, failing or damaged disk into a message."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise UserError(
                f"{path} is damaged ({error}): move {path.name}* out of that folder and start again; "
                "each sensor then goes on from its last checkpoint"
            ) from error
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_BUSY")):
            raise UserError(f"cannot use {path} ({error}): {_MEND_THE_DISK}") from error
        raise
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO):
            raise UserError(f"cannot write in {path.parent} ({error.strerror}): {_MEND_THE_DISK}") from error
        raise
