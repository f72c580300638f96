"""Reading Sparkplug: a birth declares names and aliases, data brings changes, and a death withdraws the values."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec

from softsensor.config.source import SPARKPLUG_NAMESPACE, SourceConfig
from softsensor.events import Readings
from softsensor.payloads.decoder import MAX_TRACKED_TAGS, Decoded, Decoder, withdrawal
from softsensor.payloads.limits import BadPayload, excerpt
from softsensor.payloads.names import TagNames
from softsensor.payloads.output import Message
from softsensor.payloads.sparkplug import wire
from softsensor.payloads.sparkplug.wire import Topic
from softsensor.payloads.values import Origin, PayloadRecord
from softsensor.state import State
from softsensor.times import LATEST_MS, MINUTE_MS

# A rebirth makes a node send everything to every host, so it is asked for sparingly.
REBIRTH_INTERVAL_MS = MINUTE_MS
# Together these bound the alias tables to a few tens of megabytes.
MAX_NODES_AND_DEVICES = 10_000
MAX_ALIASES = 500_000
# A message dated further than this before the last one means that the node's clock was set back.
_CLOCK_STEP_MS = MINUTE_MS

_KINDS = frozenset({"NBIRTH", "NDATA", "NDEATH", "DBIRTH", "DDATA", "DDEATH"})
_STATE_TOPICS = f"{SPARKPLUG_NAMESPACE}/STATE/"


@dataclass
class _Device:
    """Also stands for a node's own metrics. Of metrics that no sensor reads, only the aliases are kept."""

    born: bool = False
    names: dict[int, str | None] = field(default_factory=dict)  # by alias
    datatypes: dict[str, int] = field(default_factory=dict)
    tags: set[str] = field(default_factory=set)  # those whose values stand


@dataclass
class _Node:
    devices: dict[str, _Device] = field(default_factory=dict)
    session: int | None = None  # its bdSeq
    sequence: int | None = None
    time_ms: int = 0  # of its latest message, by its own clock
    received_ms: int = 0  # the same moment by ours
    asked_ms: int | None = None


class SparkplugDecoder(Decoder):
    # At QoS 1 the broker would keep old deaths for us, and deliver them without the births that followed.
    qos = 0

    def __init__(self, source: SourceConfig, names: TagNames) -> None:
        super().__init__(msgspec.structs.replace(source, by_exception=True, time_unit="ms"), names)
        self._may_ask = source.rebirth
        self._nodes: dict[tuple[str, str], _Node] = {}
        self._devices = self._aliases = 0
        self._stamps_ms: dict[str, int] = {}  # of each tag's last reading

    def connection_lost(self) -> list[Readings]:
        """Aliases go too: a birth that we miss can give them other meanings."""
        withdrawn = [readings for node in self._nodes.values() for readings in self._bury(node, node.time_ms + 1)]
        return self._in_order_of_arrival(withdrawn)

    def snapshot(self) -> State:
        """A restored decoder has been away, so it needs to know only which values to withdraw."""
        standing = [
            [group, name, device_name, node.time_ms, sorted(device.tags)]
            for (group, name), node in self._nodes.items()
            for device_name, device in node.devices.items()
            if device.tags
        ]
        return {**super().snapshot(), "standing": standing}

    def restore(self, state: State) -> None:
        super().restore(state)
        for group, name, device_name, time_ms, tags in state.get("standing", []):
            node, device = self._find(Topic(group, "", name, device_name))
            node.time_ms, device.tags = time_ms, set(tags)

    def _decode(self, topic: str, payload: bytes, received_ms: int, queued: bool) -> Decoded:
        if topic.startswith(_STATE_TOPICS) or (address := Topic.parse(topic)).kind not in _KINDS:
            return Decoded([], stamped=True)
        message = wire.read_payload(payload)
        node, device = self._find(address)
        if address.kind == "NDEATH":
            return Decoded(self._in_order_of_arrival(self._node_death(node, message, received_ms)), stamped=True)
        if message.metrics:
            self._silence = "unread_messages"
        in_sequence = self._count_sequence(address, node, message)
        if address.kind == "DDEATH":
            decoded = Decoded(self._forget([device], _time_now(node, received_ms)), stamped=True)
        elif address.kind.endswith("BIRTH"):
            decoded = self._birth(address, node, device, message, received_ms)
        else:
            unknown = self.counters["awaiting_birth"]
            decoded = self._read(node, device, self._changes(address, device, message), message, received_ms)
            in_sequence = in_sequence and device.born and unknown == self.counters["awaiting_birth"]
        replies = [] if in_sequence else self._ask_for_rebirth(address, node, received_ms)
        return Decoded(self._in_order_of_arrival(decoded.readings, node.time_ms), decoded.stamped, replies)

    def _in_order_of_arrival(self, arrived: list[Readings], sent_ms: int = 0) -> list[Readings]:
        """What a node sends last is what stands, so a reading that its stamp would hide counts from its sending.

        A metric's stamp is when it was captured, which can precede the birth, and the time of a death is our estimate.
        """
        if len(self._stamps_ms) > MAX_TRACKED_TAGS:
            self._stamps_ms.clear()
        by_time: dict[int, dict[str, float | None]] = {}
        for readings in arrived:
            known_ms = max(sent_ms, readings.time_ms)
            for tag, value in readings.values.items():
                time_ms = readings.time_ms
                if time_ms <= (last_ms := self._stamps_ms.get(tag, -1)):
                    time_ms = known_ms if last_ms - known_ms > _CLOCK_STEP_MS else max(known_ms, last_ms + 1)
                self._stamps_ms[tag] = time_ms = min(time_ms, LATEST_MS - 1)
                by_time.setdefault(time_ms, {})[tag] = value
        return [Readings(time_ms, by_time[time_ms], by_exception=True) for time_ms in sorted(by_time)]

    def _find(self, address: Topic) -> tuple[_Node, _Device]:
        node = self._nodes.get((address.group, address.node)) or _Node()
        if address.device not in node.devices:
            if self._devices >= MAX_NODES_AND_DEVICES:
                raise BadPayload("too many devices", f"the limit is {MAX_NODES_AND_DEVICES}: narrow the topic")
            self._devices += 1
            self._nodes[address.group, address.node] = node
            node.devices[address.device] = _Device()
        return node, node.devices[address.device]

    def _count_sequence(self, address: Topic, node: _Node, message: Any) -> bool:
        """False if messages were lost before this one."""
        previous, node.sequence = node.sequence, message.seq if message.HasField("seq") else None
        if address.kind == "NBIRTH" or previous is None or node.sequence is None:
            return True
        lost = (node.sequence - previous - 1) % wire.SEQUENCE_SIZE
        if lost:
            self._note("sequence_gaps", f"node {excerpt(address.node)} went from message {previous} to {message.seq}")
        return not lost

    def _birth(self, address: Topic, node: _Node, device: _Device, message: Any, received_ms: int) -> Decoded:
        if self._aliases - len(device.names) + len(message.metrics) > MAX_ALIASES:
            raise BadPayload("too many aliases", f"the limit is {MAX_ALIASES}: narrow the topic")
        time_ms = message.timestamp or received_ms
        if time_ms >= LATEST_MS:
            self._clear_names(device)
            raise BadPayload("bad time", f"a birth at {time_ms}")
        withdrawn = self._node_birth(node, message, time_ms) if address.kind == "NBIRTH" else []
        before, device.tags = device.tags, set()
        self._clear_names(device)
        # A birth tells what stands now, however long ago each metric last changed.
        record = (_origin(address), time_ms, self._declare(address, device, message))
        decoded = self._read(node, device, iter([record]), message, received_ms)
        withdrawn += withdrawal(before - device.tags, time_ms)
        return Decoded(withdrawn + decoded.readings, stamped=True)

    def _node_birth(self, node: _Node, message: Any, time_ms: int) -> list[Readings]:
        """In a new session the devices are unknown. In the same one their values stand, and births follow."""
        session = wire.birth_death_sequence(message)
        previous, node.session = node.session, session
        if previous is not None and previous != session:
            return self._forget(list(node.devices.values()), max(time_ms - 1, 0))
        for device in node.devices.values():
            self._clear_names(device)
        return []

    def _declare(self, address: Topic, device: _Device, message: Any) -> dict[str, Any]:
        origin, fields = _origin(address), {}
        for metric in message.metrics:
            name = wire.read_text(metric.name)
            is_read = bool(name) and not _is_control(metric.name) and self._names.find(origin, name) is not None
            if metric.HasField("alias"):
                # Some nodes write alias 0 on every metric, and then send names.
                device.names[metric.alias] = name if is_read and metric.alias not in device.names else None
            if is_read:
                device.datatypes[name] = metric.datatype
                fields[name] = None if metric.is_historical else wire.metric_value(metric, metric.datatype)
        device.born = True
        self._aliases += len(device.names)
        return fields

    def _changes(self, address: Topic, device: _Device, message: Any) -> Iterator[PayloadRecord]:
        origin = _origin(address)
        for metric in message.metrics:
            if metric.name:
                name = wire.read_text(metric.name)
            elif metric.HasField("alias") and metric.alias in device.names:
                name = device.names[metric.alias] or ""
            else:
                mend = "" if self._may_ask else ": restart the node, or run the daemon with rebirth = true"
                self._note("awaiting_birth", f"waiting for the birth of {excerpt('/'.join(origin))}{mend}")
                continue
            if metric.is_historical:
                self._note("historical_values")
            elif name:
                value = wire.metric_value(metric, device.datatypes.get(name) or metric.datatype)
                yield origin, metric.timestamp or message.timestamp or None, {name: value}

    def _read(
        self, node: _Node, device: _Device, records: Iterator[PayloadRecord], message: Any, received_ms: int
    ) -> Decoded:
        decoded = self._collect(records, received_ms, queued=False)
        for readings in decoded.readings:
            device.tags.update(readings.values)
        sent_ms = message.timestamp if message.timestamp < LATEST_MS else 0
        if latest_ms := max([sent_ms, *(readings.time_ms for readings in decoded.readings)]):
            node.time_ms, node.received_ms = latest_ms, received_ms
        return decoded

    def _node_death(self, node: _Node, message: Any, received_ms: int) -> list[Readings]:
        session = wire.birth_death_sequence(message)
        if None not in (session, node.session) and session != node.session:
            self._note("outdated_deaths")  # the will of a connection that the node has since replaced
            return []
        return self._bury(node, _time_now(node, received_ms))

    def _bury(self, node: _Node, time_ms: int) -> list[Readings]:
        node.session = node.sequence = node.asked_ms = None
        return self._forget(list(node.devices.values()), time_ms)

    def _forget(self, devices: list[_Device], time_ms: int) -> list[Readings]:
        tags: set[str] = set()
        for device in devices:
            self._clear_names(device)
            tags |= device.tags
            device.tags = set()
        return withdrawal(tags, time_ms)

    def _clear_names(self, device: _Device) -> None:
        self._aliases -= len(device.names)
        device.born, device.names, device.datatypes = False, {}, {}

    def _ask_for_rebirth(self, address: Topic, node: _Node, now_ms: int) -> list[Message]:
        if not self._may_ask or (node.asked_ms is not None and abs(now_ms - node.asked_ms) < REBIRTH_INTERVAL_MS):
            return []
        node.asked_ms = now_ms
        self.counters["rebirth_requests"] += 1
        request = wire.Payload(timestamp=now_ms)
        request.metrics.add(name=wire.REBIRTH, timestamp=now_ms, datatype=wire.DataType.BOOLEAN, boolean_value=True)
        return [Message(str(Topic(address.group, "NCMD", address.node)), request.SerializeToString())]


def _origin(address: Topic) -> Origin:
    return (address.group, address.node, address.device) if address.device else (address.group, address.node)


def _is_control(name: bytes) -> bool:
    return name == wire.BIRTH_DEATH_SEQUENCE or name.startswith((b"Node Control/", b"Device Control/"))


def _time_now(node: _Node, received_ms: int) -> int:
    """By the node's clock. A will cannot tell when it is delivered, since it was written on connecting."""
    return node.time_ms + max(received_ms - node.received_ms, 1)
