"""Gathers inputs and messages, and decides when the inputs are fed and when the messages are acknowledged.

Inputs that could close a tick are fed at once. Acknowledging needs a sync, which is slow and wears flash however
little it covers. So messages wait for company, but never so many that the broker would stop sending.
"""

import math
from collections.abc import Mapping

from softsensor.daemon.mqtt.connection import Received
from softsensor.events import Input, Readings
from softsensor.storage.journal import Batch

# A trickle of messages then costs one sync a second.
LINGER_S = 1.0
# Bounds a turn of the loop, and the outputs that it can give.
_MOST_INPUTS = 2000
# Unacknowledged messages. Without MQTT 5 the broker's window is unknown, and usually 20.
_MOST_HELD = 200
_MOST_HELD_UNDER_MQTT_3 = 10


class Batcher:
    def __init__(self, next_tick_ms: Mapping[str, float]) -> None:
        """`next_tick_ms` says, for each sensor, which stamp could close a tick."""
        self.urgent = False  # the batch should be fed now
        self._next_tick_ms = next_tick_ms
        self._batch: Batch = {}
        self._receipts: list[int] = []
        self._size = 0
        self._messages: list[Received] = []
        self._first_at = math.inf
        self._known_window = 1  # the most messages that the broker has let us hold unacknowledged
        self._most_held = 1

    @property
    def full(self) -> bool:
        return self._size >= _MOST_INPUTS

    @property
    def due_at(self) -> float:
        """When to sync and acknowledge, on the monotonic clock."""
        if self.full or len(self._messages) >= min(self._known_window, self._most_held):
            return -math.inf
        return self._first_at + LINGER_S

    def add_message(self, message: Received, now: float) -> None:
        """Call it once the message has been read."""
        if message.mid:
            message.payload = b""
            self._messages.append(message)
        self._first_at = min(self._first_at, now)

    def add_receipt(self, receipt: int) -> None:
        self._receipts.append(receipt)

    def add_input(self, sensor: str, item: Input) -> None:
        if sensor in self._batch:
            self._batch[sensor].append(item)
        else:
            self._batch[sensor] = [item]
        self._size += 1
        if not isinstance(item, Readings) or item.time_ms >= self._next_tick_ms[sensor]:
            self.urgent = True

    def hurry(self) -> None:
        if self._batch or self._messages:
            self._first_at = -math.inf

    def connected(self, v5: bool) -> None:
        self._known_window, self._most_held = 1, _MOST_HELD if v5 else _MOST_HELD_UNDER_MQTT_3

    def take_batch(self) -> tuple[Batch, list[int]]:
        taken = self._batch, self._receipts
        self._batch, self._receipts, self._size, self.urgent = {}, [], 0, False
        return taken

    def take_messages(self) -> list[Received]:
        """Call it once every batch that was taken is synced."""
        taken, self._messages, self._first_at = self._messages, [], math.inf
        self._known_window = max(self._known_window, len(taken))
        return taken
