"""The decoders of all the sources, found by topic, and their stored state."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence, Set
from functools import lru_cache

import msgspec
from paho.mqtt.client import topic_matches_sub

from softsensor.config.source import SourceConfig
from softsensor.events import Readings
from softsensor.payloads.decoding import Decoder, make_decoder
from softsensor.state import State
from softsensor.storage.database import Database
from softsensor.storage.journal import Batch
from softsensor.storage.statefile import DamagedState, decode_state, encode_state

log = logging.getLogger(__name__)

# Matching a topic costs more than decoding its message. These bound the cache to about 10 MB.
_REMEMBERED_TOPICS = 20_000
_LONGEST_REMEMBERED = 256
# Each is unsubscribed from again at every connection.
_MOST_STALE_SUBSCRIPTIONS = 1000


class Sources:
    def __init__(self, sources: Sequence[SourceConfig], wanted: Set[str] | None = None, keep_others: bool = False):
        # By topic and format, so that stored state survives a reordering of the sources, or another tag.
        self._keys = [f"{source.format} {source.topic}" for source in sources]
        self.decoders = [make_decoder(source, wanted, keep_others) for source in sources]
        self.subscriptions: dict[str, int] = {}
        for decoder in sorted(self.decoders, key=lambda decoder: decoder.qos):
            self.subscriptions.update(dict.fromkeys(decoder.subscriptions, decoder.qos))
        self._remembered_match = lru_cache(_REMEMBERED_TOPICS)(self._match)

    @property
    def counters(self) -> Counter[str]:
        return sum((decoder.counters for decoder in self.decoders), Counter[str]())

    def decoders_for(self, topic: str) -> list[Decoder]:
        return self._remembered_match(topic) if len(topic) <= _LONGEST_REMEMBERED else self._match(topic)

    def explain_stray(self, topic: str) -> str:
        """For a topic that has no decoder."""
        for subscription in self.subscriptions:
            if "." in subscription and topic_matches_sub(subscription.replace(".", "/"), topic):
                return f"the broker turned the dots in {subscription!r} into slashes, as RabbitMQ does"
        return "no source covers it"

    def connection_lost(self) -> list[Readings]:
        return [readings for decoder in self.decoders for readings in decoder.connection_lost()]

    def snapshot(self) -> State:
        return {key: decoder.snapshot() for key, decoder in zip(self._keys, self.decoders, strict=True)}

    def restore(self, state: State) -> None:
        for key, decoder in zip(self._keys, self.decoders, strict=True):
            if key in state:
                decoder.restore(state[key])

    def _match(self, topic: str) -> list[Decoder]:
        return [
            decoder
            for decoder in self.decoders
            if any(topic_matches_sub(subscription, topic) for subscription in decoder.subscriptions)
        ]


class SourceStore:
    """What is kept of the sources across restarts: the decoders' state, and what has been subscribed to."""

    def __init__(self, database: Database, sources: Sources) -> None:
        self._database = database
        self._sources = sources
        if stored := database.note("decoders"):
            try:
                sources.restore(decode_state(stored))
            except DamagedState as error:
                log.error("the decoders start afresh, because their stored state is damaged: %s", error)
        self._saved = encode_state(sources.snapshot())
        self._standing: set[str] = set()

    def save_before(self, batch: Batch) -> None:
        """A value that is reported by exception stands until its decoder withdraws it, also after a crash.

        So the decoder's knowledge of such a tag must reach the disk before the value does.
        """
        is_news = False
        for inputs in batch.values():
            for item in inputs:
                if isinstance(item, Readings) and item.by_exception:
                    is_news |= self._note_standing(item)
        if is_news:
            self.save()

    def save(self) -> None:
        state = encode_state(self._sources.snapshot())
        if state != self._saved:
            self._database.set_note("decoders", state)
            self._saved = state

    def replace_subscriptions(self, current: Collection[str]) -> list[str]:
        """Returns the earlier ones. They stay on record, since the broker may not hear of their end this time."""
        earlier = msgspec.json.decode(self._database.note("subscriptions", b"[]"), type=list[str])
        stale = [topic for topic in earlier if topic not in current][-_MOST_STALE_SUBSCRIPTIONS:]
        self._database.set_note("subscriptions", msgspec.json.encode([*stale, *current]))
        return stale

    def _note_standing(self, readings: Readings) -> bool:
        good = {tag for tag, value in readings.values.items() if value is not None}
        is_news = not good <= self._standing
        self._standing.difference_update(readings.values)
        self._standing |= good
        return is_news
