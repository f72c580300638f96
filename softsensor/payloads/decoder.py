"""What all formats share: records become readings of tags, and whatever cannot be used is counted."""

from abc import ABC, abstractmethod
from collections import Counter
from math import isfinite
from typing import Any

from msgspec import Struct

from softsensor.config.source import SourceConfig
from softsensor.events import Readings
from softsensor.payloads.limits import MAX_LABELS, MAX_PAYLOAD_BYTES, BadPayload, check_value_count, excerpt
from softsensor.payloads.names import Route, TagNames
from softsensor.payloads.output import Message
from softsensor.payloads.values import Origin, PayloadParser, PayloadRecords, TimeReader, to_number
from softsensor.state import State
from softsensor.times import LATEST_MS, MINUTE_MS

# Two units that both send "rh_temp" must not be mixed, so a tag whose origin changes is bad for this long.
AMBIGUOUS_FOR_MS = MINUTE_MS
# Only a listener that keeps every name can get here.
MAX_TRACKED_TAGS = 100_000

# A message that gives no reading is refused, or moves one of these.
FAULT_COUNTERS = ("bad_records", "bad_values", "ambiguous_values", "unstamped_backlog")
SPARKPLUG_COUNTERS = ("sequence_gaps", "awaiting_birth", "historical_values", "outdated_deaths", "rebirth_requests")
# These move all day on a sound feed. They are not stored, which would write to the disk every second.
ROUTINE_COUNTERS = ("unread_messages", "valueless_messages")
COUNTERS = (*FAULT_COUNTERS, *SPARKPLUG_COUNTERS, *ROUTINE_COUNTERS)


class Decoded(Struct, frozen=True):
    readings: list[Readings]  # in time order
    stamped: bool  # False if any of them bears the time of arrival, for want of its own
    replies: list[Message] = []  # to publish at QoS 0


class Decoder(ABC):
    """Decodes one source's messages. `counters` counts what was skipped; `problem` describes the latest case."""

    qos = 1

    def __init__(self, source: SourceConfig, names: TagNames) -> None:
        self.subscriptions = [source.topic_filter]
        self.counters: Counter[str] = Counter()
        self.problem = ""
        self._by_exception = source.by_exception
        self._names = names
        self._times = TimeReader(source)
        self._last_routes: dict[str, Route] = {}
        self._ambiguous_until_ms: dict[str, int] = {}
        self._latest_ms: int | None = None  # of the last record that had a usable time
        self._silence: str | None = None  # the counter for the present message, should it give no reading

    def decode(self, topic: str, payload: bytes, received_ms: int, queued: bool = False) -> Decoded:
        """Raises BadPayload if the message as a whole cannot be used. A `queued` one arrived long after it was sent."""
        if len(payload) > MAX_PAYLOAD_BYTES:
            raise BadPayload("too large", f"{len(payload)} bytes, and the limit is {MAX_PAYLOAD_BYTES}")
        if not payload:
            raise BadPayload("empty")
        self._silence = "valueless_messages"
        decoded = self._decode(topic, payload, received_ms, queued)
        if not decoded.readings and self._silence:
            self.counters[self._silence] += 1
        return decoded

    @abstractmethod
    def connection_lost(self) -> list[Readings]:
        """Readings that withdraw the values whose changes may now be missed. Also call it after `restore`."""

    def snapshot(self) -> State:
        return {"counters": {name: count for name, count in self.counters.items() if name not in ROUTINE_COUNTERS}}

    def restore(self, state: State) -> None:
        self.counters = Counter(state["counters"])

    @abstractmethod
    def _decode(self, topic: str, payload: bytes, received_ms: int, queued: bool) -> Decoded: ...

    def _collect(self, records: PayloadRecords, received_ms: int, queued: bool) -> Decoded:
        by_time: dict[int, dict[str, float | None]] = {}
        stamped, count, failures = True, 0, []
        for record in records:
            if isinstance(record, BadPayload):
                failures.append(record)
                check_value_count(len(failures))
                continue
            origin, sent_time, fields = record
            fields = dict.fromkeys(self._names.known(origin)) if fields is None else fields
            count += len(fields) or 1
            check_value_count(count)
            values = self._values(origin, fields, received_ms)
            if sent_time is None:
                time_ms = self._arrival_time(received_ms, queued and bool(values))
            elif (time_ms := self._times.read(sent_time, received_ms)) is None:
                failures.append(BadPayload("bad time", f"{excerpt(sent_time)} is not ISO 8601 or a count from 1970"))
            if time_ms is None:
                time_ms, values = self._latest_ms or received_ms, self._bad_marks(values)
            if values:
                self._latest_ms = time_ms
                stamped = stamped and sent_time is not None
                by_time.setdefault(time_ms, values).update(values)
        if failures:
            if not by_time:
                raise failures[0]
            self._note("bad_records", str(failures[0]), len(failures))
        return Decoded([Readings(time, by_time[time], self._by_exception) for time in sorted(by_time)], stamped)

    def _arrival_time(self, received_ms: int, queued: bool) -> int | None:
        if queued:
            self._note("unstamped_backlog", "skipped a value that waited on the broker, and has no time")
        return None if queued else received_ms

    def _bad_marks(self, values: dict[str, float | None]) -> dict[str, float | None]:
        """What still holds of values whose time is unknown. A change that is lost must not leave the old value."""
        return {tag: None for tag, value in values.items() if value is None or self._by_exception}

    def _values(self, origin: Origin, fields: dict[str, Any], received_ms: int) -> dict[str, float | None]:
        if len(origin) > MAX_LABELS:
            raise BadPayload("too many labels", f"a value may have {MAX_LABELS}")
        if fields and self._silence:
            self._silence = "unread_messages"
        values: dict[str, float | None] = {}
        known = self._names.known(origin)
        for field, sent in fields.items():
            route = known[field] if field in known else self._names.find(origin, field)
            if route is None:
                continue
            tag = route.tag
            if self._last_routes.get(tag) is not route:
                self._change_route(route, received_ms)
            if self._ambiguous_until_ms and self._is_ambiguous(tag, received_ms):
                values[tag] = None
            elif sent is None or (type(sent) is float and isfinite(sent)):
                values[tag] = sent
            elif (number := to_number(sent)) is not None:
                values[tag] = number
            else:
                self._note("bad_values", f"{excerpt(tag)} is {excerpt(sent)}, which is not a finite number")
                if self._by_exception:  # or else the previous value would stand for ever
                    values[tag] = None
        return values

    def _change_route(self, route: Route, received_ms: int) -> None:
        if len(self._last_routes) > MAX_TRACKED_TAGS:
            self._last_routes.clear()
            self._ambiguous_until_ms.clear()
        previous = self._last_routes.get(route.tag, route)
        self._last_routes[route.tag] = route
        if previous.name != route.name:
            self._ambiguous_until_ms[route.tag] = received_ms + AMBIGUOUS_FOR_MS
            self.problem = (
                f"{route.tag!r} comes from both {previous.name!r} and {route.name!r}: "
                "give the right one's full name in the source's tags table"
            )

    def _is_ambiguous(self, tag: str, received_ms: int) -> bool:
        if 0 < self._ambiguous_until_ms.get(tag, received_ms) - received_ms <= AMBIGUOUS_FOR_MS:
            self._note("ambiguous_values")
            return True
        self._ambiguous_until_ms.pop(tag, None)
        return False

    def _note(self, counter: str, problem: str = "", count: int = 1) -> None:
        self.counters[counter] += count
        self.problem = problem or self.problem
        self._silence = None


class ParsingDecoder(Decoder):
    """For the formats in which each message stands alone."""

    def __init__(self, source: SourceConfig, names: TagNames, parse: PayloadParser) -> None:
        super().__init__(source, names)
        self._parse = parse
        # Tags that report by exception without a time. A change in our absence cannot be placed, so it is lost.
        self._standing: set[str] = set()
        self._heard_ms = 0

    def connection_lost(self) -> list[Readings]:
        standing, self._standing = self._standing, set()
        return withdrawal(standing, self._heard_ms + 1)

    def snapshot(self) -> State:
        return {**super().snapshot(), "unstamped": sorted(self._standing), "heard_ms": self._heard_ms}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._standing, self._heard_ms = set(state.get("unstamped", ())), state.get("heard_ms", 0)

    def _decode(self, topic: str, payload: bytes, received_ms: int, queued: bool) -> Decoded:
        decoded = self._collect(self._parse(topic, payload), received_ms, queued)
        if self._by_exception and not decoded.stamped and len(self._standing) < MAX_TRACKED_TAGS:
            self._standing.update(*(readings.values for readings in decoded.readings))
            self._heard_ms = received_ms
        return decoded


def withdrawal(tags: set[str], time_ms: int) -> list[Readings]:
    """Marks bad the values that would otherwise stand until replaced."""
    return [Readings(min(time_ms, LATEST_MS - 1), dict.fromkeys(sorted(tags)), by_exception=True)] if tags else []
