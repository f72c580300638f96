"""The daemon's persistent session: what has arrived, what is going out, and whether we have caught up."""

import time
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from softsensor.config.daemon import MqttConfig
from softsensor.daemon.counters import Counters
from softsensor.daemon.mqtt.backlog import PAUSE_S, BacklogProbe
from softsensor.daemon.mqtt.client import Client
from softsensor.daemon.mqtt.connection import Connected, Disconnected, Event, Published, Received
from softsensor.daemon.mqtt.publisher import Publisher
from softsensor.payloads.output import Message, last_will
from softsensor.payloads.topics import daemon_probe
from softsensor.storage.outbox import Outbox

# If we were away from the socket for this long, messages have waited, and their arrival time means little.
_STALL_S = 3.0
# While this many outputs wait, readings are left unacknowledged, which holds the rest on the broker.
_CONGESTED_OUTBOX = 2000
# QoS 0 messages come whether we acknowledge or not, and Mosquitto 2.0.11 sends a whole backlog after the first
# acknowledgements, ahead of its confirmations. So past this the inbox is processed regardless.
_FULL_INBOX_MESSAGES = 5000
_FULL_INBOX_BYTES = 16 * 2**20
# Twice this fits well within the ten seconds that a container gets to stop.
_DRAIN_S = 3.0
# A usual backlog is gone by then, so the probe may be withheld.
_LONG_CATCH_UP_S = 30.0
_STILL_CATCHING_UP = (
    "still catching up with the broker, so timers wait and values without a time may be skipped; "
    "if there is no backlog, let the daemon read %s in the broker's access list"
)


class Subscriptions(NamedTuple):
    readings: dict[str, int]  # with their QoS
    commands: Collection[str]
    stale: list[str]  # of earlier configurations: the broker remembers them


class Arrival(NamedTuple):
    event: Received | Connected | Disconnected
    queued: bool = False  # it may have waited on the broker
    is_probe: bool = False


class Session:
    def __init__(
        self,
        config: MqttConfig,
        client_id: str,
        subscriptions: Subscriptions,
        outbox: Outbox,
        counters: Counters,
    ) -> None:
        self._probe = BacklogProbe(daemon_probe(client_id))
        self._client = Client(
            config,
            client_id,
            subscriptions.readings | dict.fromkeys([*subscriptions.commands, self._probe.topic], 1),
            optional={self._probe.topic},
            marking_retained=subscriptions.commands,
            persistent=True,
            will=lambda _: last_will(client_id),
        )
        self._publisher = Publisher(self._client, outbox, Message(self._probe.topic, b"{}"), counters)
        self._stale_subscriptions = subscriptions.stale
        self._inbox: deque[Arrival] = deque()
        self._inbox_bytes = 0
        self._outbox = outbox
        self._counters = counters
        self._was_connected = False
        self._polled_at = time.monotonic()

    @property
    def problem(self) -> str | None:
        """None while connected and subscribed."""
        return self._client.problem

    @property
    def broker_limits(self) -> list[str]:
        return self._client.broker_limits

    @property
    def settled(self) -> bool:
        return self._client.settled

    @property
    def is_quiet(self) -> bool:
        """Connected, and all that has arrived has been taken."""
        return self._client.connected and not self._inbox

    @property
    def current_as_of(self) -> float:
        """Everything that the broker held for us at this time, on the monotonic clock, has arrived."""
        return self._probe.current_as_of

    @property
    def is_catching_up(self) -> bool:
        return self._probe.waiting

    @property
    def can_process(self) -> bool:
        """Whether the inbox holds something that should be taken now."""
        if not self._inbox:
            return False
        congested = len(self._outbox) > _CONGESTED_OUTBOX and self._client.connected
        return not congested or len(self._inbox) > _FULL_INBOX_MESSAGES or self._inbox_bytes > _FULL_INBOX_BYTES

    @property
    def _is_probing(self) -> bool:
        return self._probe.waiting and self._client.connected

    def poll(self, timeout: float, wake: Sequence[Any] = ()) -> None:
        began = time.monotonic()
        events = self._client.poll(min(timeout, PAUSE_S / 4) if self._is_probing else timeout, wake)
        now = time.monotonic()
        if now - self._polled_at > _STALL_S:
            self._probe.fall_behind(now)
        self._polled_at = now
        for event in events:
            self._handle(event, now)
        if events:
            self._publisher.heard(now)
        if self._is_probing:
            self._probe.note_traffic(now - began, busy=bool(events or self._inbox))
            if self._probe.waited_s(now) > _LONG_CATCH_UP_S:
                self._counters.warn("probe", _STILL_CATCHING_UP, self._probe.topic)

    def take(self) -> Arrival | None:
        return self._inbox.popleft() if self._inbox else None

    def acknowledge(self, messages: Iterable[Received]) -> None:
        self._client.acknowledge(messages)
        self._client.flush()

    def catch_up_to(self, moment: float) -> None:
        self._probe.want(moment)

    def announce(self, messages: Iterable[Message]) -> None:
        self._publisher.announce(messages)

    def reply(self, messages: Iterable[Message]) -> None:
        """At QoS 0, and only while connected."""
        if self._client.connected:
            for message in messages:
                self._client.publish(message, qos=0)

    def send(self) -> None:
        now = time.monotonic()
        if self._client.connected and (probe := self._probe.next_probe(now)):
            self._publisher.announce([probe])
        self._publisher.pump(now)

    def drain(self) -> bool:
        """Gives the last outputs a moment to leave, and says whether they did. What arrives stays on the broker."""
        deadline = time.monotonic() + _DRAIN_S
        while self._client.connected and not self._publisher.idle and time.monotonic() < deadline:
            self._publisher.pump(time.monotonic())
            self.poll(0.05)
            self._inbox.clear()
        return self._client.connected and self._publisher.idle

    def close(self) -> None:
        self._client.close()

    def abandon(self) -> None:
        """Unless it is closed already, the broker publishes the will."""
        self._client.abandon()

    def _handle(self, event: Event, now: float) -> None:
        if isinstance(event, Received):
            self._inbox_bytes = len(event.payload) + (self._inbox_bytes if self._inbox else 0)
            is_probe = event.topic == self._probe.topic
            self._inbox.append(Arrival(event, self._probe.behind, is_probe))
            if is_probe:
                self._probe.returned(event.payload)
        elif isinstance(event, Published):
            if self._publisher.confirmed(event) == self._probe.topic:
                self._probe.confirmed(now)
        elif isinstance(event, Connected):
            self._on_connected(event, now)
        elif isinstance(event, Disconnected) and self._was_connected:
            self._was_connected = False
            self._counters.counts["disconnections"] += 1
            self._probe.disconnected()
            self._publisher.disconnected(now)
            self._inbox.append(Arrival(event))

    def _on_connected(self, event: Connected, now: float) -> None:
        self._was_connected = True
        self._probe.connected(now, event.session_present)
        if event.session_present and self._stale_subscriptions:
            self._client.unsubscribe(self._stale_subscriptions)
        self._inbox.append(Arrival(event))
