"""The daemon's state folder, and the lock that keeps a second daemon out of it."""

import fcntl
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from softsensor.errors import UserError

PRIVATE_FOLDER = 0o700
_PRIVATE_FILE = 0o600
_CLIENT_ID = re.compile(r"[\w.:-]{1,100}", re.ASCII)


def open_private(path: Path, mode: str) -> IO[str]:
    """A state folder that the user made may be open to all, so each thing in it is closed on its own."""
    return open(path, mode, encoding="utf-8", opener=lambda name, flags: os.open(name, flags, _PRIVATE_FILE))


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.journal = path / "journal.db"
        self.sensors = path / "sensors"
        self.archive = path / "archive"
        self.crash_marker = path / "recovering"
        self.command_log = path / "commands.log"
        self.control_socket = path / "control.sock"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Creates the folder if need be. The system frees the lock however the process ends."""
        self.path.mkdir(mode=PRIVATE_FOLDER, parents=True, exist_ok=True)
        with open_private(self.path / "lock", "a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(
                    f"another daemon is using {self.path}: stop it, or give this one its own --state folder"
                ) from None
            self.sensors.mkdir(mode=PRIVATE_FOLDER, exist_ok=True)
            if not self.journal.exists():
                open_private(self.journal, "x").close()  # SQLite gives its other files the same mode
            yield

    def client_id(self) -> str:
        """Made once. It is within the 23 letters and digits that every broker must accept."""
        path = self.path / "client_id"
        if not path.exists() or not path.read_bytes().strip():
            with open_private(path, "w") as file:
                file.write(f"softsensor{secrets.token_hex(6)}\n")
                file.flush()
                os.fsync(file.fileno())
        client_id = path.read_text(encoding="utf-8", errors="replace").strip()
        if not _CLIENT_ID.fullmatch(client_id):
            raise UserError(
                f"{path} is damaged: write into it the id from the last 'connected to' line of the log, "
                "or delete it, which gives up the readings that wait on the broker"
            )
        return client_id

    def sensor_names(self) -> list[str]:
        return sorted(path.name for path in self.sensors.glob("*") if path.is_dir())
