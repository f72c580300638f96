"""Turns received messages into sensors' inputs. Whatever cannot be used is counted, and still acknowledged."""

import zlib
from collections import deque
from collections.abc import Iterable, Iterator

from softsensor.daemon.control.handler import CommandHandler
from softsensor.daemon.counters import Counters
from softsensor.daemon.intake.batcher import Batcher
from softsensor.daemon.intake.router import Router
from softsensor.daemon.intake.sources import Sources, SourceStore
from softsensor.daemon.mqtt.connection import RECEIVE_WINDOW, Connected, Received
from softsensor.errors import UserError
from softsensor.events import Readings
from softsensor.payloads.decoding import BadPayload, Decoder
from softsensor.payloads.output import Message
from softsensor.storage.journal import Batch

# Enough for the acknowledgements that can be on their way when a connection dies.
REMEMBERED_RECEIPTS = 10 * RECEIVE_WINDOW
# They are sent at every turn of the loop, so only a flood of Sparkplug nodes gets here.
_MOST_REPLIES = 1000
_LOST_SESSION = (
    "the broker has no session for this daemon, so readings published while it was away are lost: "
    "turn on the broker's persistence"
)


class Intake:
    def __init__(
        self,
        sources: Sources,
        store: SourceStore,
        router: Router,
        batcher: Batcher,
        commands: CommandHandler,
        counters: Counters,
    ) -> None:
        self._sources = sources
        self._store = store
        self._router = router
        self._batcher = batcher
        self._commands = commands
        self._counters = counters
        self._receipts: deque[int] = deque(maxlen=REMEMBERED_RECEIPTS)
        self._may_return: set[int] = set()
        self._replies: deque[Message] = deque(maxlen=_MOST_REPLIES)

    def expect_repeats(self, stored_receipts: Iterable[int] = ()) -> None:
        """After a restart or a lost connection, the broker repeats messages whose acknowledgement it missed."""
        self._receipts.extend(stored_receipts)
        self._may_return = set(self._receipts)

    def connected(self, event: Connected) -> None:
        self.expect_repeats()
        self._batcher.connected(event.v5)
        if self._receipts and not event.session_present:  # only messages that a broker would queue have receipts
            self._counters.count("lost_sessions", _LOST_SESSION)

    def take(self, message: Received, queued: bool) -> None:
        self._counters.counts["messages"] += 1
        if message.retained:
            complaint = "ignored the retained message on %.200r, whose age is unknown"
            self._counters.count("retained", complaint, message.topic)
        elif self._is_repeat(message, queued):
            self._counters.counts["redelivered"] += 1
        elif message.topic in self._commands.topics:
            self._take_command(message, queued)
        elif decoders := self._sources.decoders_for(message.topic):
            self._take_readings(decoders, message, queued)
        else:
            cause = self._sources.explain_stray(message.topic)
            self._counters.count("unmapped", "ignored a message on %.200r: %s", message.topic, cause)

    def withdraw_values(self) -> None:
        """Values that are reported by exception stand only while we would hear of a change."""
        self._route(self._sources.connection_lost())
        self._batcher.hurry()

    def take_batch(self) -> tuple[Batch, list[int]]:
        """The inputs so far, ready to be stored, and the receipts of their messages."""
        batch, receipts = self._batcher.take_batch()
        self._store.save_before(batch)
        return batch, receipts

    def take_replies(self) -> Iterator[Message]:
        while self._replies:
            yield self._replies.popleft()

    def save(self) -> None:
        """Call it once every batch is stored, or a decoder may be stored as having withdrawn a value that stands."""
        self._store.save()

    def _is_repeat(self, message: Received, queued: bool) -> bool:
        if not message.mid:
            return False
        receipt = message.mid << 32 | zlib.crc32(message.payload, zlib.crc32(message.topic.encode()))
        if queued and receipt in self._may_return:
            return True
        self._receipts.append(receipt)
        self._batcher.add_receipt(receipt)
        return False

    def _take_readings(self, decoders: list[Decoder], message: Received, queued: bool) -> None:
        """Where sources overlap, a message is bad only if none of them can read it."""
        failures = []
        for decoder in decoders:
            try:
                self._decode(decoder, message, queued)
            except BadPayload as error:
                failures.append(str(error))
            except Exception as error:  # a decoder's own fault must not stop the other topics
                failures.append(f"the decoder failed with {error!r:.200}")
        if len(failures) == len(decoders):
            self._counters.count("bad_messages", "skipped a message on %.200r: %s", message.topic, failures[0])

    def _decode(self, decoder: Decoder, message: Received, queued: bool) -> None:
        earlier_problem = decoder.problem
        decoded = decoder.decode(message.topic, message.payload, message.received_ms, queued)
        if decoder.problem != earlier_problem:
            self._counters.warn("values", "on %.200r: %s", message.topic, decoder.problem)
        self._replies.extend(decoded.replies)
        self._route(decoded.readings)

    def _route(self, all_readings: list[Readings]) -> None:
        for readings in all_readings:
            for sensor, part in self._router.split(readings):
                self._batcher.add_input(sensor, part)

    def _take_command(self, message: Received, queued: bool) -> None:
        try:
            self._batcher.add_input(*self._commands.accept_message(message.topic, message.payload, queued))
        except UserError as error:
            self._counters.count("refused_commands", "refused a command on %s: %.300s", message.topic, error)
