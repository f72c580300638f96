"""Publishing a simulated run as a plant's gateway would."""

import secrets
import time
from collections import deque
from collections.abc import Callable, Iterable

from softsensor.config.daemon import MqttConfig
from softsensor.daemon.mqtt.client import Client
from softsensor.daemon.mqtt.connection import Disconnected, Published, Received
from softsensor.errors import UserError
from softsensor.events import Readings
from softsensor.payloads.output import Message, encode_readings
from softsensor.simulator import Run
from softsensor.times import SECOND_MS

_CONNECT_PATIENCE_S = 5.0
_POLL_S = 0.1
_MOST_BACKLOG = 200  # enough to keep the connection busy; a year of rows need not wait in memory


class Gateway:
    """Sends readings at QoS 1, again after a lost connection, and hears the topics that it subscribed to."""

    def __init__(self, broker: MqttConfig, topic: str, subscriptions: Iterable[str] = ()) -> None:
        if not 0 < len(topic.encode()) < 2**16 or set(topic) & set("+#\0"):
            raise UserError("the topic must be a name such as plant/unit1/readings, without + or #")
        self.confirmed = 0
        self._url, self._topic = broker.url, topic
        self._client = Client(broker, f"simulator-{secrets.token_hex(4)}", subscriptions)
        self._waiting: deque[Message] = deque()
        self._unconfirmed: dict[int, Message] = {}

    @property
    def backlog(self) -> int:
        return len(self._waiting) + len(self._unconfirmed)

    def connect(self, patience_s: float = _CONNECT_PATIENCE_S) -> None:
        give_up_s = time.monotonic() + patience_s
        while self._client.problem is not None:
            if time.monotonic() > give_up_s:
                raise UserError(f"cannot publish to {self._url}: {self._client.problem}")
            self._client.poll(_POLL_S)

    def send(self, readings: Readings) -> None:
        self._waiting.append(Message(self._topic, encode_readings(readings)))

    def poll(self, timeout_s: float = _POLL_S) -> list[Received]:
        client = self._client
        while self._waiting and client.connected and len(self._unconfirmed) < client.send_window:
            message = self._waiting.popleft()
            self._unconfirmed[client.publish(message)] = message
        events = client.poll(timeout_s)
        for event in events:
            if isinstance(event, Published):
                self._confirm(event)
            elif isinstance(event, Disconnected):
                self._waiting.extendleft(reversed(self._unconfirmed.values()))
                self._unconfirmed.clear()
        return [event for event in events if isinstance(event, Received)]

    def close(self) -> None:
        self._client.close()

    def _confirm(self, event: Published) -> None:
        if event.refusal is not None:
            raise UserError(f"the broker refused a message on {self._topic} ({event.refusal}): check its access list")
        del self._unconfirmed[event.mid]
        self.confirmed += 1


def publish_run(gateway: Gateway, run: Run, speed: float, advance: Callable[[float], None]) -> None:
    """Publish `speed` times faster than real time, and return once the broker has confirmed it all."""
    began_s = time.monotonic()
    for row, readings in zip(run.delivered_rows, run.readings(), strict=True):
        due_s = began_s + (run.time_ms[row] - run.time_ms[0]) / SECOND_MS / speed
        while (early_s := due_s - time.monotonic()) > 0:
            gateway.poll(min(early_s, _POLL_S))
        while gateway.backlog >= _MOST_BACKLOG:
            gateway.poll()
        gateway.send(readings)
        advance(1)
    while gateway.backlog:
        gateway.poll()
