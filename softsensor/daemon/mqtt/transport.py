"""paho, with a shorter path for the two packets that a reading costs: its PUBLISH and our PUBACK.

paho makes four system calls for them, and builds a lock and a table of every MQTT 5 property. That took half of the
daemon's time. It has no public way round, so this overrides private methods, and the package bounds paho's version.
"""

import io
import ssl
import struct
from collections.abc import Callable, Iterable
from typing import Literal

import paho.mqtt.client as paho
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.exception import MalformedPacket
from paho.mqtt.properties import VariableByteIntegers

# Hundreds of readings, and as much as the kernel usually holds for a socket.
_READ_BYTES = 2**16
_puback = struct.Struct("!BBH").pack


class Transport(paho.Client):
    """Calls `on_received` with a message's topic, payload, retain flag and id, in place of `on_message`."""

    on_received: Callable[[str, bytes, bool, int], None]
    # Mosquitto refuses a message past `message_size_limit` with a code that MQTT 5 does not allow in that answer.
    was_refused = False
    unanswered_pings = 0

    _chunk = io.BytesIO()
    _unread = 0

    @property
    def has_unread_bytes(self) -> bool:
        """They have left the socket, so waiting on it would miss them."""
        return self._unread > 0 or (isinstance(self._sock, ssl.SSLSocket) and self._sock.pending() > 0)

    def acknowledge(self, mids: Iterable[int]) -> None:
        """Queues the PUBACKs as one write."""
        if packets := b"".join([_puback(paho.PUBACK, 2, mid) for mid in mids]):
            self._packet_queue(paho.PUBACK, packets, 0, 1)

    def ping(self) -> None:
        self._send_pingreq()

    def _send_pingreq(self) -> MQTTErrorCode:
        self.unanswered_pings += 1
        return super()._send_pingreq()

    def _handle_pingresp(self) -> MQTTErrorCode:
        self.unanswered_pings = max(self.unanswered_pings - 1, 0)
        return super()._handle_pingresp()

    def _sock_recv(self, bufsize: int) -> bytes:
        if not self._unread:
            received = super()._sock_recv(_READ_BYTES)
            self._chunk, self._unread = io.BytesIO(received), len(received)
        data = self._chunk.read(bufsize)
        self._unread -= len(data)
        return data

    def _handle_publish(self) -> MQTTErrorCode:
        """Properties are skipped unread: none concerns a reading, and paho rejects some that are lawful."""
        flags, packet = self._in_packet["command"], bytes(self._in_packet["packet"])
        qos, topic_end = flags >> 1 & 3, 2 + int.from_bytes(packet[:2])
        start = topic_end + 2 * qos
        mid = int.from_bytes(packet[topic_end:start])
        if self._protocol == paho.MQTTv5:
            start += sum(VariableByteIntegers.decode(packet[start : start + 4]))  # type: ignore[no-untyped-call]
        if qos > 1 or start > len(packet):  # we never subscribe at QoS 2
            return MQTTErrorCode.MQTT_ERR_PROTOCOL
        try:
            topic = packet[2:topic_end].decode()
        except UnicodeDecodeError:
            topic = ""  # it matches no source, and is acknowledged like any other stray
        self.on_received(topic, packet[start:], bool(flags & 1), mid)
        if qos and not self._manual_ack:
            self.acknowledge([mid])
        return MQTTErrorCode.MQTT_ERR_SUCCESS

    def _handle_pubackcomp(self, cmd: Literal["PUBACK", "PUBCOMP"]) -> MQTTErrorCode:
        try:
            return super()._handle_pubackcomp(cmd)
        except MalformedPacket:
            self.was_refused = True
            raise
