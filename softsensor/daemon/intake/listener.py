"""What the configured sources deliver, read as the daemon reads it, on a connection that publishes nothing."""

import difflib
import secrets
from collections import Counter
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from softsensor.config import Config
from softsensor.daemon.clock import wall_ms
from softsensor.daemon.intake.sources import Sources
from softsensor.daemon.mqtt.client import Client
from softsensor.daemon.mqtt.connection import Disconnected, Received
from softsensor.errors import UserError
from softsensor.events import Readings
from softsensor.payloads.decoding import BadPayload
from softsensor.payloads.limits import excerpt

# A wildcard can match a whole plant, and the view is redrawn several times a second.
MAX_OTHER_NAMES = 5000
# They share one screen with the tags.
_MAX_PROBLEMS = 5
# Comparing every missing tag with every other name would stall the view on a large plant.
_MAX_HINTS = 20


class TagReport(Struct, frozen=True):
    name: str
    quality: str  # good, bad, out of range, retained only, or missing
    value: float | None = None
    age_ms: int | None = None  # by its own time stamp; negative if that is ahead of our clock
    readings: int = 0
    stamped: bool = True
    similar: str | None = None  # for a missing tag, a name that does arrive


class Report(Struct, frozen=True):
    connection_problem: str | None
    messages: int
    tags: list[TagReport]  # those that the sensors read
    others: list[TagReport]
    skipped: dict[str, int]
    problems: list[str]

    @property
    def missing(self) -> list[str]:
        return [tag.name for tag in self.tags if not tag.readings]


@dataclass
class _Heard:
    value: float | None
    time_ms: int
    stamped: bool
    readings: int


class Listener:
    def __init__(self, config: Config) -> None:
        if not config.sources:
            raise UserError("there is no source to listen to: add a [[source]] table")
        self._bounds = {tag: sensor.tag(tag) for sensor in config.sensors for tag in sensor.source_tags}
        sources = [replace(source, rebirth=False) for source in config.sources]
        self._live = Sources(sources, self._bounds.keys(), keep_others=True)
        # The daemon ignores retained messages, so they must not touch the state of the live decoders.
        self._retained = Sources(sources, self._bounds.keys(), keep_others=True)
        self._heard: dict[str, _Heard] = {}
        self._messages = 0
        self._refused: Counter[str] = Counter()
        self._refusals: dict[str, str] = {}  # the latest for each reason
        # Under the daemon's own id, this would take over its session and its queued readings.
        self._client = Client(config.mqtt, f"listen-{secrets.token_hex(8)}", self._live.subscriptions)

    def poll(self, timeout_s: float) -> None:
        for event in self._client.poll(timeout_s):
            if isinstance(event, Received):
                self._receive(event)
            elif isinstance(event, Disconnected):
                self._hear(self._live.connection_lost(), stamped=True, is_live=True)

    def report(self) -> Report:
        now_ms = wall_ms()
        others = sorted(self._heard.keys() - self._bounds.keys())
        unheard = [tag for tag in self._bounds if tag not in self._heard]
        hints = _similar_names(unheard[:_MAX_HINTS], others)
        problems = [*self._refusals.values(), *(decoder.problem for decoder in self._live.decoders)]
        return Report(
            self._client.problem,
            self._messages,
            [self._describe(tag, now_ms) if tag in self._heard else _missing(tag, hints) for tag in self._bounds],
            [self._describe(name, now_ms) for name in others],
            dict(self._refused + self._live.counters),
            [problem for problem in problems if problem][:_MAX_PROBLEMS],
        )

    def close(self) -> None:
        self._client.close()

    def _receive(self, message: Received) -> None:
        self._messages += 1
        decoders = (self._retained if message.retained else self._live).decoders_for(message.topic)
        if not decoders:
            self._refused["unmapped"] += 1
            self._refusals["unmapped"] = f"{excerpt(message.topic)}: {self._live.explain_stray(message.topic)}"
        for decoder in decoders:
            try:
                decoded = decoder.decode(message.topic, message.payload, message.received_ms)
            except BadPayload as refusal:
                self._refused[refusal.reason] += 1
                self._refusals[refusal.reason] = f"{excerpt(message.topic)} sent {excerpt(message.payload)}: {refusal}"
            else:
                self._hear(decoded.readings, decoded.stamped, is_live=not message.retained)

    def _hear(self, arrived: list[Readings], stamped: bool, is_live: bool) -> None:
        for readings in arrived:
            for name, value in readings.values.items():
                count = self._heard[name].readings if name in self._heard else 0
                has_room = name in self._heard or name in self._bounds or len(self._heard) < MAX_OTHER_NAMES
                if has_room and (is_live or not count):
                    self._heard[name] = _Heard(value, readings.time_ms, stamped, count + is_live)

    def _describe(self, name: str, now_ms: int) -> TagReport:
        heard, bounds = self._heard[name], self._bounds.get(name)
        if not heard.readings:
            quality = "retained only"
        elif heard.value is None:
            quality = "bad"
        elif bounds is not None and not bounds.min <= heard.value <= bounds.max:
            quality = "out of range"
        else:
            quality = "good"
        age_ms = now_ms - heard.time_ms if heard.readings or heard.stamped else None
        return TagReport(name, quality, heard.value, age_ms, heard.readings, heard.stamped)


def _missing(tag: str, hints: dict[str, str]) -> TagReport:
    return TagReport(tag, "missing", similar=hints.get(tag))


def _similar_names(tags: list[str], names: list[str]) -> dict[str, str]:
    by_field = {name.rpartition("/")[2].casefold(): name for name in names}
    closest = {tag: difflib.get_close_matches(tag.casefold(), by_field, n=1) for tag in tags}
    return {tag: by_field[fields[0]] for tag, fields in closest.items() if fields}
