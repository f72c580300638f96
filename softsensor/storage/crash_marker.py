"""Which input a recovering daemon was feeding when it died.

An exception is caught where it happens. A crash in compiled code, or a hang that the watchdog ends, leaves only this.
"""

import os
from pathlib import Path

# An operator's kill can land on the same input twice, when that input is slow.
_MOST_DEATHS = 3
# Each note overwrites the last in one write, so all are padded beyond the longest.
_WIDTH = 400


class CrashMarker:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        deaths, _, self._last_place = os.read(self._file, _WIDTH).decode(errors="replace").strip().partition(" ")
        self._deaths = int(deaths) if deaths.isdecimal() else 0

    def enter(self, position: int, sensor: str, item: int) -> bool:
        """Call it before feeding an input. Returns False if that input keeps killing the process."""
        place = f"{position} {sensor} {item}"
        deaths = self._deaths if place == self._last_place else 0
        if deaths >= _MOST_DEATHS:
            return False
        os.pwrite(self._file, f"{deaths + 1} {place}".encode().ljust(_WIDTH), 0)
        return True

    def close(self) -> None:
        os.close(self._file)
        self._path.unlink()
