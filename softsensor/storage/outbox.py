"""Messages that the broker has not yet confirmed.

Outputs follow from the journal, so they need no sync before they are sent: after a crash, the batches beyond
`covered` give the same outputs again. Only what is still unconfirmed at the next commit reaches the disk.

In order of age, a message is at the front (in memory, and perhaps on disk too), on disk only, or newly queued.
"""

from collections import OrderedDict, deque
from collections.abc import Iterator

from softsensor.payloads.output import Message
from softsensor.storage.database import Database

# Twice what the session lets wait before it holds readings back, so only an outage spills to the disk.
FRONT_MESSAGES = 4000


class Outbox:
    def __init__(self, database: Database, limit: int) -> None:
        self._database = database
        self._limit = limit
        self.covered: int = database.note("covered", 0)  # the outputs of batches up to here are sent or held
        self.dropped = 0
        self.unsaved = False
        self._front: OrderedDict[int, Message] = OrderedDict()
        self._front_end = 0  # the last serial number that entered the front
        self._queued: deque[tuple[int, Message]] = deque()
        self._to_delete: list[int] = []
        on_disk, last = database.execute("SELECT count(*), coalesce(max(serial), 0) FROM outbox").fetchone()
        self._on_disk_only: int = on_disk
        self._last_serial = self._last_saved = int(last)

    def __len__(self) -> int:
        return len(self._front) + self._on_disk_only + len(self._queued)

    def front(self) -> Iterator[tuple[int, Message]]:
        """The oldest messages with their serial numbers. More follow as these are removed."""
        if self._on_disk_only and len(self._front) <= FRONT_MESSAGES // 2:
            self._load()
        while self._queued and not self._on_disk_only and len(self._front) < FRONT_MESSAGES:
            self._enter_front(*self._queued.popleft())
        return iter(self._front.items())

    def add(self, message: Message) -> None:
        self._last_serial += 1
        self._queued.append((self._last_serial, message))
        self.unsaved = True

    def remove(self, serial: int) -> None:
        del self._front[serial]
        if serial <= self._last_saved:
            self._to_delete.append(serial)
            self.unsaved = True

    def save(self) -> None:
        """Call it within a transaction."""
        if not self.unsaved:
            return
        for serial in self._to_delete:
            self._database.execute("DELETE FROM outbox WHERE serial = ?", serial)
        for serial, message in (*self.front(), *self._queued):
            if serial > self._last_saved:
                row = (serial, message.topic, message.payload, message.retain)
                self._database.execute("INSERT INTO outbox VALUES (?, ?, ?, ?)", *row)
        self._on_disk_only += len(self._queued)
        self._queued.clear()
        self._drop_excess()
        self._database.set_note("covered", self.covered)
        self._to_delete, self._last_saved, self.unsaved = [], self._last_serial, False

    def _enter_front(self, serial: int, message: Message) -> None:
        self._front[serial] = message
        self._front_end = serial

    def _load(self) -> None:
        query = "SELECT serial, topic, payload, retain FROM outbox WHERE serial > ? ORDER BY serial LIMIT ?"
        for serial, topic, payload, retain in self._database.execute(query, self._front_end, FRONT_MESSAGES // 2):
            self._enter_front(serial, Message(topic, payload, bool(retain)))
            self._on_disk_only -= 1

    def _drop_excess(self) -> None:
        """Old predictions go first: the retained messages are alarms."""
        oldest = "SELECT serial FROM outbox WHERE serial > ? AND retain = ? ORDER BY serial LIMIT ?"
        for retain in (False, True):
            if (excess := len(self) - self._limit) > 0:
                statement = f"DELETE FROM outbox WHERE serial IN ({oldest})"
                count = self._database.execute(statement, self._front_end, retain, excess).rowcount
                self._on_disk_only -= count
                self.dropped += count
