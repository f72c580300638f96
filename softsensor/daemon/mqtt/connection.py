"""One network connection to the broker, from dialling until it is lost, and why it was. Its transport is never reused.

paho runs in the caller's thread and its callbacks only collect events, so there is no network thread to die unseen,
and no message queue inside paho to outlive a connection.
"""

import math
import socket
import ssl
import threading
import time
from collections.abc import Container, Sequence
from concurrent.futures import Future
from typing import Any, TypeAlias

import paho.mqtt.client as paho
from msgspec import Struct
from msgspec.structs import replace
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from softsensor.config.daemon import MqttConfig
from softsensor.daemon.clock import wait_readable, wall_ms
from softsensor.daemon.mqtt.auth import explain_tls_failure, read_password, tls_context
from softsensor.daemon.mqtt.transport import Transport
from softsensor.payloads.output import Message
from softsensor.times import SECOND_MS

# Unacknowledged messages that an MQTT 5 broker may send us. A journal commit covers at most this many.
RECEIVE_WINDOW = 1000
# Our own unacknowledged messages: Mosquitto's default limit, and the most we use where a broker allows more.
_SEND_WINDOW = 20
_WIDEST_SEND_WINDOW = 200
# paho reads a whole packet before we can measure it, so an MQTT 5 broker is asked to withhold enormous ones.
_LARGEST_PACKET_BYTES = 32 * 2**20
# Bounds what one turn of the loop holds in memory.
_READ_BYTES_PER_POLL = 4 * 2**20
# Enough for a name look-up, TLS and a login over a slow mobile link.
_DIAL_S = 30.0
_LOGIN_S = 15.0
# Some brokers without MQTT 5 misread its login and wait for more, instead of refusing it.
_TRIAL_LOGIN_S = 2.0
# The dialling thread cannot wake the loop, so the loop looks this often.
_DIAL_POLL_S = 0.01
# AWS IoT closes a connection that names more in one packet.
_FILTERS_PER_PACKET = 8
# What a PUBLISH takes besides its topic and payload, at most: type, length, topic's length, id and properties' length.
_PUBLISH_OVERHEAD_BYTES = 1 + 4 + 2 + 2 + 1

HUNG_UP = "hung up"
NO_ANSWER = "no answer"
TOO_LARGE = "Packet too large"
_CHECK_LOGIN = "check username and the password, or the client certificate"
_REMEDIES = {
    "Not authorized": _CHECK_LOGIN,
    "Bad user name or password": _CHECK_LOGIN,
    "Client identifier not valid": "set a client_id that the broker allows, and a keepalive within its limit",
    "Unsupported protocol version": 'set protocol = "auto"',
    "Session taken over": "another client has the same id: give each its own client_id and state folder",
}


class Capabilities(Struct, frozen=True):
    """What a login asks for and, once it is accepted, what the broker grants."""

    v5: bool = True
    retain: bool = True
    qos: int = 1
    packet_bytes: float = math.inf
    session_s: float = math.inf  # only if the broker keeps a session for less long than we asked


class Connected(Struct):
    session_present: bool
    v5: bool


class Subscribed(Struct):
    refused: dict[str, str]  # topic filter -> the broker's reason
    downgraded: list[str]  # filters granted at QoS 0 only


class Received(Struct, gc=False):
    topic: str
    payload: bytes
    retained: bool
    received_ms: int
    connection: "Connection"
    mid: int  # 0 at QoS 0


class Published(Struct):
    mid: int
    refusal: str | None


class Disconnected(Struct):
    reason: str


Event: TypeAlias = Connected | Subscribed | Received | Published | Disconnected


class Connection:
    def __init__(
        self, config: MqttConfig, client_id: str, capabilities: Capabilities, *, persistent: bool, will: Message | None
    ):
        self.capabilities = capabilities
        self.accepted = False
        self.refusal: str | None = None  # of the login: the broker's reason, HUNG_UP or NO_ANSWER
        self.unconfirmed = 0
        self.failure: str | None = None
        self.send_window = _SEND_WINDOW
        self._config = config
        self._events: list[Event] = []
        self._read_bytes = 0
        self._subscribing: dict[int, dict[str, int]] = {}
        self._answer = Subscribed({}, [])
        self._withheld = 0
        self._socket_error = ""
        self._give_up_at = time.monotonic() + _DIAL_S
        self._transport = self._make_transport(client_id, persistent, will)
        # Name look-up and the TLS handshake block, so they get a thread of their own.
        self._dialled: Future[None] = Future()
        threading.Thread(target=self._dial, args=(persistent,), name="dial", daemon=True).start()

    @property
    def sent_login(self) -> bool:
        return self._dialled.done() and self._dialled.exception() is None

    @property
    def awaits_ping(self) -> bool:
        return self._transport.unanswered_pings > 0

    def poll(self, timeout: float, wake: Sequence[Any]) -> list[Event]:
        """Waits for events. `failure` is set once the connection is of no more use."""
        try:
            if not self._dialled.done():
                wait_readable(wake, min(timeout, _DIAL_POLL_S))
            else:
                self._dialled.result()
                self._exchange(timeout, wake)
        except Exception as error:
            self.fail(_explain_error(error, self._config.tls))
        if not self.accepted and self.failure is None and time.monotonic() > self._give_up_at:
            self.refusal = NO_ANSWER if self._dialled.done() else None
            self.fail("no MQTT answer in time: check url, the network and firewall")
        events, self._events = self._events, []
        return events

    def subscribe(self, qos_by_topic: dict[str, int], marking_retained: Container[str]) -> None:
        """On the topics in `marking_retained`, MQTT 5 also marks a live message that its sender asked to retain."""
        v5 = self.capabilities.v5
        for topics in _in_packets(list(qos_by_topic)):
            asked = {topic: qos_by_topic[topic] for topic in topics}
            requests: list[Any] = [
                (topic, SubscribeOptions(qos, retainAsPublished=topic in marking_retained) if v5 else qos)
                for topic, qos in asked.items()
            ]
            _, mid = self._transport.subscribe(requests)
            self._subscribing[mid or 0] = asked

    def unsubscribe(self, topics: list[str]) -> None:
        for some in _in_packets(topics):
            self._transport.unsubscribe(some)

    def fits(self, message: Message) -> bool:
        return packet_bytes(message) <= self.capabilities.packet_bytes

    def publish(self, message: Message, qos: int) -> int:
        """Keeps to the capabilities. What does not fit is refused here, since the broker would hang up on it."""
        if not self.fits(message):
            self._withheld += 1
            self._events.append(Published(-self._withheld, TOO_LARGE))
            return -self._withheld
        self.unconfirmed += 1
        retain = message.retain and self.capabilities.retain
        return self._transport.publish(message.topic, message.payload, min(qos, self.capabilities.qos), retain).mid

    def acknowledge(self, mids: list[int]) -> None:
        self._transport.acknowledge(mids)

    def ping(self) -> None:
        self._transport.ping()

    def flush(self) -> None:
        """Sends what was queued, in as few TCP segments as it fits."""
        try:
            if self._transport.want_write():
                self._set_option("TCP_CORK", 1)
                self._transport.loop_write()
                self._set_option("TCP_CORK", 0)
        except Exception as error:
            self.fail(_explain_error(error, self._config.tls))

    def fail(self, reason: str) -> None:
        self.failure = self.failure or reason

    def close(self, with_will: bool = False) -> None:
        """Says goodbye on a healthy connection. The broker drops the will, unless MQTT 5 can ask it not to."""
        if self.accepted and self.failure is None:
            reason = "Disconnect with will message" if with_will else "Normal disconnection"
            self._transport.disconnect(ReasonCode(PacketTypes.DISCONNECT, reason))
            self.flush()
        self._dialled.add_done_callback(self._close_socket)

    def _close_socket(self, _dialled: object) -> None:
        if (sock := self._transport.socket()) is not None:
            sock.close()

    def _make_transport(self, client_id: str, persistent: bool, will: Message | None) -> Transport:
        transport = Transport(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if self.capabilities.v5 else not persistent,
            protocol=paho.MQTTv5 if self.capabilities.v5 else paho.MQTTv311,
            reconnect_on_failure=False,
            manual_ack=persistent,
        )
        transport.max_inflight_messages = 0  # callers keep within `send_window`
        if self._config.username is not None:
            transport.username_pw_set(self._config.username, read_password(self._config))
        if self._config.tls:
            transport.tls_set_context(tls_context(self._config))
            # Under TLS 1.3 a refused client certificate shows at the first read, which paho only logs.
            transport.on_log = self._on_log
        if will is not None:
            transport.will_set(
                will.topic, will.payload, self.capabilities.qos, will.retain and self.capabilities.retain
            )
        transport.on_connect = self._on_connect
        transport.on_disconnect = self._on_disconnect
        transport.on_subscribe = self._on_subscribe
        transport.on_received = self._on_message
        transport.on_publish = self._on_publish
        # With this callback set, paho leaves writing to `flush`.
        transport.on_socket_register_write = lambda *_: None
        return transport

    def _dial(self, persistent: bool) -> None:
        options: dict[str, Any] = {}
        if self.capabilities.v5:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.ReceiveMaximum = RECEIVE_WINDOW
            properties.MaximumPacketSize = _LARGEST_PACKET_BYTES
            if persistent:
                properties.SessionExpiryInterval = self._config.session_expiry // SECOND_MS
            options = {"clean_start": not persistent, "properties": properties}
        try:
            self._transport.connect(
                self._config.host, self._config.port, self._config.keepalive // SECOND_MS, **options
            )
            self._set_option("TCP_NODELAY", 1)
        except Exception as error:
            self._dialled.set_exception(error)
        else:
            is_trial = self.capabilities.v5 and self._config.protocol == "auto"
            self._give_up_at = time.monotonic() + (_TRIAL_LOGIN_S if is_trial else _LOGIN_S)
            self._dialled.set_result(None)

    def _exchange(self, timeout: float, wake: Sequence[Any]) -> None:
        self.flush()
        sock = self._transport.socket()
        if sock is None or self.failure:
            return
        if not (self._events or self._transport.has_unread_bytes):
            wait_readable([sock, *wake], timeout, sock if self._transport.want_write() else None)
        self._read_available()
        self._transport.loop_misc()
        # A broker without TCP_NODELAY would otherwise hold its next message until our delayed acknowledgement.
        self._set_option("TCP_QUICKACK", 1)

    def _read_available(self) -> None:
        self._read_bytes = 0
        while len(self._events) < RECEIVE_WINDOW and self._read_bytes < _READ_BYTES_PER_POLL:
            before = len(self._events)
            error = self._transport.loop_read()
            if self._transport.was_refused:
                self.failure = "the broker's answer to a message cannot be read"
            elif error == MQTTErrorCode.MQTT_ERR_PROTOCOL and self.accepted:
                self.failure = "the broker sent a packet that cannot be read"
            if error or len(self._events) == before:
                return

    def _set_option(self, name: str, value: int) -> None:
        sock = self._transport.socket()
        if isinstance(sock, socket.socket) and hasattr(socket, name):
            sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)

    def _on_log(self, _client: object, _data: object, level: int, text: str) -> None:
        if level == paho.MQTT_LOG_ERR:
            self._socket_error = text

    def _on_connect(self, _client: object, _data: object, flags: Any, reason: ReasonCode, properties: Any) -> None:
        if reason.is_failure:
            self.refusal = str(reason)
            self.fail(_explain_reason("the broker refused the login", reason))
            return
        self.accepted = True
        self._transport.on_log = None
        if self.capabilities.v5:
            self._honour(properties)
        self._events.append(Connected(flags.session_present, self.capabilities.v5))

    def _honour(self, limits: Any) -> None:
        """paho itself honours only the broker's keep-alive."""
        self.send_window = min(getattr(limits, "ReceiveMaximum", _WIDEST_SEND_WINDOW), _WIDEST_SEND_WINDOW)
        self.capabilities = Capabilities(
            retain=bool(getattr(limits, "RetainAvailable", True)),
            qos=min(getattr(limits, "MaximumQoS", 1), 1),
            packet_bytes=getattr(limits, "MaximumPacketSize", math.inf),
        )
        if (session_s := getattr(limits, "SessionExpiryInterval", math.inf)) < self._config.session_expiry // SECOND_MS:
            self.capabilities = replace(self.capabilities, session_s=session_s)

    def _on_disconnect(self, _client: object, _data: object, flags: Any, reason: ReasonCode, _more: object) -> None:
        if flags.is_disconnect_packet_from_server:
            self.fail(_explain_reason("the broker closed the connection", reason))
        elif self.accepted:
            self.fail("the broker stopped answering" if reason == "Keep alive timeout" else "the connection was lost")
        elif self._socket_error:
            self.fail(explain_tls_failure(self._socket_error))
        elif self.failure is None:
            self.refusal = HUNG_UP
            self.fail("the broker hung up before the login: does that port need mqtts://, or another protocol?")

    def _on_subscribe(self, _client: object, _data: object, mid: int, reasons: list[ReasonCode], _more: object) -> None:
        for (topic, qos), reason in zip(self._subscribing.pop(mid, {}).items(), reasons, strict=False):
            if reason.is_failure:
                self._answer.refused[topic] = str(reason)
            elif reason.value < qos:
                self._answer.downgraded.append(topic)
        if not self._subscribing:
            self._events.append(self._answer)
            self._answer = Subscribed({}, [])

    def _on_message(self, topic: str, payload: bytes, retained: bool, mid: int) -> None:
        self._read_bytes += len(payload)
        self._events.append(Received(topic, payload, retained, wall_ms(), self, mid))

    def _on_publish(self, _client: object, _data: object, mid: int, reason: ReasonCode, _more: object) -> None:
        self.unconfirmed -= 1
        self._events.append(Published(mid, str(reason) if reason.is_failure else None))


def packet_bytes(message: Message) -> int:
    return len(message.payload) + len(message.topic.encode()) + _PUBLISH_OVERHEAD_BYTES


def _in_packets(topics: list[str]) -> list[list[str]]:
    return [topics[first : first + _FILTERS_PER_PACKET] for first in range(0, len(topics), _FILTERS_PER_PACKET)]


def _explain_error(error: BaseException, tls: bool) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"the broker's certificate was not accepted ({error.verify_message}): "
            "check ca_file, the host name in url, and this machine's clock"
        )
    if isinstance(error, ssl.SSLError | ConnectionResetError) and tls:
        return explain_tls_failure(str(error))
    if isinstance(error, socket.gaierror):
        return f"its host name does not resolve ({error.strerror}): check url"
    if isinstance(error, ConnectionRefusedError):
        return "connection refused: is the broker running on that port?"
    if isinstance(error, TimeoutError):
        return "no answer in time: check the network and firewall"
    return f"{type(error).__name__}: {error}"


def _explain_reason(happened: str, reason: ReasonCode) -> str:
    remedy = _REMEDIES.get(str(reason))
    return f"{happened} ({reason}): {remedy}" if remedy else f"{happened} ({reason})"
