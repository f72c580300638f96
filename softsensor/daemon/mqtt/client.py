"""An MQTT client that waits for the broker, negotiates, reconnects, resubscribes and says why it cannot."""

import logging
import time
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from softsensor.config.daemon import MqttConfig
from softsensor.daemon.clock import wait_readable
from softsensor.daemon.mqtt.auth import check_credentials
from softsensor.daemon.mqtt.connection import (
    HUNG_UP,
    NO_ANSWER,
    Capabilities,
    Connected,
    Connection,
    Disconnected,
    Event,
    Received,
    Subscribed,
)
from softsensor.errors import UserError
from softsensor.payloads.output import Message
from softsensor.times import SECOND_MS, format_duration

log = logging.getLogger(__name__)

# A restarted broker is found at once, and one that stays down is not hammered.
_FIRST_RETRY_S = 0.1
_LONGEST_RETRY_S = 5.0
# A connection that lasted this long was not, say, two clients evicting each other.
_STABLE_S = 10.0
# A restart of the broker can explain one or two.
_SHORT_LIVES_WORTH_A_HINT = 3
# An access list can be mended under a running connection.
_RESUBSCRIBE_S = 30.0
_MQTT_3 = Capabilities(v5=False)
_MQTT_3_SEARCH = [
    _MQTT_3,
    Capabilities(False, retain=False),
    Capabilities(False, qos=0),
    Capabilities(False, retain=False, qos=0),
]
_NO_MQTT_5 = ("Unsupported protocol version", HUNG_UP, NO_ANSWER)


class Client:
    """Use it from one thread, and call `poll` at least every few seconds.

    `subscriptions` are topic filters at QoS 1, or each with its QoS; the broker may refuse the `optional` ones.
    For `marking_retained` see `Connection.subscribe`.
    A `persistent` client keeps its session on the broker and must `acknowledge` what it receives.
    `will` is called before each attempt, with the number of logins sent so far.
    Nothing published survives a `Disconnected` event.
    """

    def __init__(
        self,
        config: MqttConfig,
        client_id: str,
        subscriptions: Iterable[str] | Mapping[str, int] = (),
        *,
        optional: Container[str] = (),
        marking_retained: Container[str] = (),
        persistent: bool = False,
        will: Callable[[int], Message] | None = None,
    ) -> None:
        check_credentials(config)
        self.problem: str | None = "not connected yet"  # None while connected and subscribed
        self.broker_limits: list[str] = []  # what is lost on this broker
        self._marking_retained = marking_retained
        self._config = config
        self._client_id = client_id
        self._subscriptions = (
            dict(subscriptions) if isinstance(subscriptions, Mapping) else dict.fromkeys(subscriptions, 1)
        )
        self._optional = optional
        self._persistent = persistent
        self._will = will
        self._connection: Connection | None = None
        self._negotiation = Negotiation(config, has_will=will is not None)
        self._logins = 0
        self._answered = False
        self._retry_at = 0.0
        self._retry_s = _FIRST_RETRY_S
        self._connected_at = 0.0
        self._short_lives = 0
        self._resubscribe_at: float | None = None

    @property
    def connected(self) -> bool:
        return self._connection is not None and self._connection.accepted

    @property
    def settled(self) -> bool:
        """Connected, and the broker has answered the subscriptions, so that `problem` is up to date."""
        return self.connected and self._answered

    @property
    def send_window(self) -> int:
        """How many QoS 1 messages may await their `Published` event."""
        return self._live_connection().send_window

    @property
    def awaits_ping(self) -> bool:
        return self._live_connection().awaits_ping

    def poll(self, timeout: float, wake: Sequence[Any] = ()) -> list[Event]:
        """Sends, then waits up to `timeout` seconds for events, or until a socket in `wake` is readable."""
        if self._connection is None and time.monotonic() >= self._retry_at:
            self._dial()
        connection = self._connection
        if connection is None:
            wait_readable(wake, min(timeout, self._retry_at - time.monotonic()))
            return []
        was_accepted, events = connection.accepted, connection.poll(timeout, wake)
        if connection.accepted and not was_accepted and not self._negotiation.is_sure_of(connection):
            self._end(connection)
            return []
        if connection.failure is not None:
            # What arrived still counts; a greeting on a dead connection does not.
            heard = [event for event in events if not isinstance(event, Connected | Subscribed)]
            return [*heard, self._hang_up(connection, connection.failure)]
        for event in events:
            if isinstance(event, Connected):
                self._on_connected(connection)
            elif isinstance(event, Subscribed):
                self._on_subscribed(connection, event)
        if self._resubscribe_at is not None and time.monotonic() >= self._resubscribe_at:
            self._subscribe(connection)
        return events

    def fits(self, message: Message) -> bool:
        return self._live_connection().fits(message)

    def publish(self, message: Message, qos: int = 1) -> int:
        """Queues a message while `connected`, and returns the `mid` of its `Published` event."""
        return self._live_connection().publish(message, qos)

    def ping(self) -> None:
        """Once `awaits_ping` is false again, the broker has taken all that went before, also at QoS 0."""
        self._live_connection().ping()

    def unsubscribe(self, topics: list[str]) -> None:
        self._live_connection().unsubscribe(topics)

    def acknowledge(self, messages: Iterable[Received]) -> None:
        """Call it in arrival order. What came over an earlier connection is skipped: the broker sends that again."""
        if (connection := self._connection) is not None:
            connection.acknowledge(
                [message.mid for message in messages if message.mid and message.connection is connection]
            )

    def flush(self) -> None:
        """Sends now what would otherwise wait for the next `poll`."""
        if self.connected:
            self._live_connection().flush()

    def drop(self, reason: str) -> None:
        """Gives up on a connection that misbehaves. The next `poll` reports it."""
        self._live_connection().fail(reason)

    def close(self, with_will: bool = False) -> None:
        if self._connection is not None:
            self._connection.close(with_will)
            self._connection = None

    def abandon(self) -> None:
        """Closes without a goodbye, so that the broker publishes the will."""
        if self._connection is not None:
            self._connection.fail("abandoned")
        self.close()

    def _live_connection(self) -> Connection:
        assert self._connection is not None, "not connected"
        return self._connection

    def _dial(self) -> None:
        try:
            will = self._will(self._logins) if self._will else None
            self._connection = Connection(
                self._config, self._client_id, self._negotiation.capabilities, persistent=self._persistent, will=will
            )
        except UserError as error:
            self._retry_later(str(error))

    def _on_connected(self, connection: Connection) -> None:
        self._connected_at, self._answered = time.monotonic(), False
        if self._subscriptions:
            self._subscribe(connection)
        else:
            self._on_subscribed(connection, Subscribed({}, []))

    def _subscribe(self, connection: Connection) -> None:
        self._resubscribe_at = None
        connection.subscribe(self._subscriptions, self._marking_retained)

    def _on_subscribed(self, connection: Connection, answer: Subscribed) -> None:
        self._answered = True
        refused = {topic: reason for topic, reason in answer.refused.items() if topic not in self._optional}
        if refused:
            self._report(_explain_refused_subscriptions(refused))
            self._resubscribe_at = time.monotonic() + _RESUBSCRIBE_S
        else:
            self.problem = None
            version = 5 if connection.capabilities.v5 else "3.1.1"
            log.info("connected to %s as %s, over MQTT %s", self._config.url, self._client_id, version)
        if self._persistent:  # other clients rely on none of this
            self._note_broker_limits(
                _broker_limits(connection.capabilities, [t for t in answer.downgraded if t not in self._optional])
            )

    def _note_broker_limits(self, present: list[str]) -> None:
        for limit in present:
            if limit not in self.broker_limits:
                log.warning("%s: %s", self._config.url, limit)
        self.broker_limits = present

    def _hang_up(self, connection: Connection, reason: str) -> Disconnected:
        has_fallback = self._end(connection)
        if connection.accepted:
            self._retry_later(reason + self._note_lifetime(connection))
        elif not has_fallback:
            self._retry_later(reason)
        return Disconnected(reason)

    def _end(self, connection: Connection) -> bool:
        connection.close()
        self._connection = self._resubscribe_at = None
        self._logins += connection.sent_login
        return self._negotiation.fall_back(connection)

    def _note_lifetime(self, connection: Connection) -> str:
        """Returns a hint when connections keep ending at once, which MQTT 3.1.1 does not explain."""
        if time.monotonic() - self._connected_at > _STABLE_S:
            self._retry_s, self._short_lives = _FIRST_RETRY_S, 0
        if connection.unconfirmed:
            return ", before the broker confirmed our last message"
        self._short_lives += 1
        if self._short_lives < _SHORT_LIVES_WORTH_A_HINT:
            return ""
        return f"; it keeps happening: is another client using the id {self._client_id}?"

    def _retry_later(self, reason: str) -> None:
        self._report(reason)
        self._retry_at = time.monotonic() + self._retry_s
        self._retry_s = min(2 * self._retry_s, _LONGEST_RETRY_S)

    def _report(self, problem: str) -> None:
        if problem != self.problem:
            log.warning("%s: %s (will keep trying)", self._config.url, problem)
        self.problem = problem


class Negotiation:
    """Finds the capabilities with which a broker takes our login.

    A broker without retained messages or QoS 1 refuses a will that asks for them. MQTT 5 says so. MQTT 3.1.1 only hangs
    up, as does a proxy whose broker is down, so there fewer count only once two searches in a row have ended on them.
    """

    def __init__(self, config: MqttConfig, has_will: bool) -> None:
        self._may_fall_back = config.protocol == "auto"
        self._has_will = has_will
        self._best = _MQTT_3 if config.protocol == "3.1.1" else Capabilities()
        self._last_accepted = self._best
        self.capabilities = self._best  # for the next login

    def is_sure_of(self, connection: Connection) -> bool:
        """Call it when the login is accepted."""
        is_sure = connection.capabilities.v5 or connection.capabilities in (_MQTT_3, self._last_accepted)
        self._last_accepted = connection.capabilities
        return is_sure

    def fall_back(self, connection: Connection) -> bool:
        """Call it when a connection has ended. True if other capabilities are worth a login at once."""
        fallback = self._fallback(connection)
        self.capabilities = fallback or self._best
        return fallback is not None

    def _fallback(self, connection: Connection) -> Capabilities | None:
        capabilities, refusal = connection.capabilities, connection.refusal
        if not capabilities.v5:
            further = _MQTT_3_SEARCH[_MQTT_3_SEARCH.index(capabilities) + 1 :]
            return further[0] if further and refusal == HUNG_UP and self._has_will else None
        if refusal == "Retain not supported" and capabilities.retain:
            return replace(capabilities, retain=False)
        if refusal == "QoS not supported" and capabilities.qos:
            return replace(capabilities, qos=0)
        return _MQTT_3 if refusal in _NO_MQTT_5 and self._may_fall_back else None


def _broker_limits(capabilities: Capabilities, downgraded: list[str]) -> list[str]:
    """What is lost on this broker. `downgraded` are the subscriptions that it grants at QoS 0 only."""
    lost = []
    if not capabilities.retain:
        lost.append("the broker retains no messages, so a client that connects later sees no standing alarm or status")
    if not capabilities.qos:
        lost.append("the broker takes QoS 0 only, so outputs on their way when a connection breaks are lost")
    if downgraded:
        lost.append(
            f"the broker delivers {downgraded[0]!r} at QoS 0 only, so it keeps no readings for a stopped daemon"
        )
    if capabilities.session_s < float("inf"):
        kept = format_duration(int(capabilities.session_s) * SECOND_MS)
        lost.append(
            f"the broker keeps a session for {kept} only, less than session_expiry: a longer stop loses readings"
        )
    return lost


def _explain_refused_subscriptions(reasons: dict[str, str]) -> str:
    topics = ", ".join(f"{topic!r} ({reason})" for topic, reason in reasons.items())
    hint = ", or write it without dots and spaces, as NATS demands" if set("".join(reasons)) & set(". ") else ""
    return f"the broker refused the subscription to {topics}: allow it in the broker's access list{hint}"
