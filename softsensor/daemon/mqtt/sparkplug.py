"""Publishes outputs as a Sparkplug edge node. That needs a clean session and its own will, so a second connection.

Sparkplug travels at QoS 0, and under MQTT 3.1.1 a broker just hangs up on a packet that is too large. So a message
that is the largest yet on its connection is on trial: a ping follows it, and the rest wait for the answer.
"""

import logging
import math
import threading
import time
from collections import deque

from softsensor.config import Config
from softsensor.daemon.clock import wall_ms
from softsensor.daemon.counters import Counters
from softsensor.daemon.mqtt.client import Client
from softsensor.daemon.mqtt.connection import Disconnected, Event, Published, Received, Subscribed, packet_bytes
from softsensor.daemon.mqtt.publisher import REFUSAL_EXPIRY_S, STRIKES
from softsensor.events import Output
from softsensor.payloads.output import Message
from softsensor.payloads.sparkplug.edge import EdgeNode, asks_for_rebirth

log = logging.getLogger(__name__)

# The longest that an output waits. Not waking this thread for each one keeps the cost off the processing loop.
_POLL_S = 0.05
# However many hosts ask, births go out no oftener than this.
_BIRTH_INTERVAL_S = 1.0
# With the session's own, the wait for the last message stays within the ten seconds that a container gets to stop.
_GOODBYE_S = 2.0
_TOO_LARGE = (
    "the broker does not take the Sparkplug message of %d bytes on %.200r: raise its size limit, or check its access "
    "list. Until then texts are cut short, and a sensor that still does not fit is left out"
)


class SparkplugOutput:
    def __init__(self, config: Config, client_id: str) -> None:
        """`client_id` is the daemon's own, to which this connection adds a suffix."""
        assert config.sparkplug is not None
        self._node = EdgeNode(config.sparkplug, config.sensors, self._fits)
        self._client = Client(
            config.mqtt,
            f"{client_id}-sparkplug",
            [self._node.command_topic],
            will=lambda logins: self._node.will(logins, wall_ms()),
        )
        self._counters = Counters()
        self._outputs: deque[Output] = deque()  # emptied at each poll, connected or not
        self._born = self._births_due = False
        self._births_allowed_at = 0.0
        self._unsent: deque[Message] = deque()
        self._taken_bytes = 0  # the largest packet on this connection
        self._trial_bytes = 0
        self._strikes = 0  # connections in a row that ended during a trial
        self._refused_bytes = math.inf
        self._retry_at = math.inf  # what did not fit
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="sparkplug", daemon=True)
        self._thread.start()

    def publish(self, output: Output) -> None:
        self._outputs.append(output)

    def close(self) -> None:
        self._closing.set()
        self._thread.join(2 * _GOODBYE_S)

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                self._exchange()
            except Exception:
                log.exception("the Sparkplug output failed, and will send its births again")
                self._births_due = self._client.connected
                self._closing.wait(_BIRTH_INTERVAL_S)
                self._outputs.clear()
        self._queue_changes()
        self._say_goodbye()

    def _exchange(self) -> None:
        for event in self._client.poll(_POLL_S):
            self._handle(event)
        self._queue_changes()
        now = time.monotonic()
        if now >= self._retry_at:
            self._refused_bytes = self._retry_at = math.inf
            self._births_due |= self._born and bool(self._node.left_out)
        if self._births_due and now >= self._births_allowed_at and not self._unsent:
            self._unsent += self._node.births(wall_ms())
            self._born, self._births_due = True, False
            self._births_allowed_at = now + _BIRTH_INTERVAL_S
        if self._born:
            self._send()

    def _handle(self, event: Event) -> None:
        if isinstance(event, Disconnected):
            if self._born:
                self._note_hang_up()
            self._born = self._births_due = False
        elif isinstance(event, Published) and event.refusal is not None:
            self._counters.warn("sparkplug", "a Sparkplug message was not published (%s)", event.refusal)
        elif isinstance(event, Subscribed):
            self._births_due = not self._born
        elif isinstance(event, Received) and not event.retained and asks_for_rebirth(event.payload):
            self._births_due = True

    def _note_hang_up(self) -> None:
        self._strikes = self._strikes + 1 if self._trial_bytes else 0
        if self._strikes >= STRIKES:
            self._refused_bytes, self._retry_at = self._trial_bytes, time.monotonic() + REFUSAL_EXPIRY_S
        self._taken_bytes = self._trial_bytes = 0
        self._unsent.clear()

    def _fits(self, message: Message) -> bool:
        size = packet_bytes(message)
        if not self._client.connected or (size < self._refused_bytes and self._client.fits(message)):
            return True
        self._counters.warn("size", _TOO_LARGE, size, message.topic)
        self._retry_at = min(self._retry_at, time.monotonic() + REFUSAL_EXPIRY_S)
        return False

    def _queue_changes(self) -> None:
        for _ in range(len(self._outputs)):
            message = self._node.update(self._outputs.popleft(), wall_ms())
            if message is not None and self._born:
                self._unsent.append(message)

    def _send(self) -> None:
        if self._trial_bytes and not self._client.awaits_ping:
            self._taken_bytes, self._trial_bytes = self._trial_bytes, 0
        while self._unsent and not self._trial_bytes:
            self._client.publish(message := self._unsent.popleft(), qos=0)
            if packet_bytes(message) > self._taken_bytes:
                self._trial_bytes = packet_bytes(message)
                self._client.ping()

    def _say_goodbye(self) -> None:
        """Sparkplug has a node announce its own death and, under MQTT 5, ask for its will as well."""
        if self._client.connected:
            for message in self._unsent:
                self._client.publish(message, qos=0)
            death = self._client.publish(self._node.death(wall_ms()), qos=1)
            deadline = time.monotonic() + _GOODBYE_S
            while self._client.connected and time.monotonic() < deadline:
                if any(isinstance(event, Published) and event.mid == death for event in self._client.poll(_POLL_S)):
                    break
        self._client.close(with_will=True)
