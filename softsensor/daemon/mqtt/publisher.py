"""Sends the outbox, in order, as fast as the broker confirms it, and lets no one message hold up the rest.

A broker that dislikes a message may just hang up. So whatever was unconfirmed when a connection ended is sent alone on
the next, once a canary has shown that the broker takes messages at all. One that ends several connections in a row goes
in another form, or is set aside.
"""

import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from softsensor.daemon.counters import Counters
from softsensor.daemon.mqtt.client import Client
from softsensor.daemon.mqtt.connection import TOO_LARGE, Published
from softsensor.payloads.output import Message, abridged, without_dots
from softsensor.storage.outbox import Outbox

# Twice the default keep-alive: the connection is alive, yet the broker does nothing.
_CONFIRMATION_S = 60.0
# No network fails this often in a row between a canary and the confirmation of the same message.
STRIKES = 3
# Then what the broker hung up on is tried again, in case it has been mended.
REFUSAL_EXPIRY_S = 3600.0
_HANGS_UP = "it hangs up"


class _Outgoing(NamedTuple):
    serial: int | None  # in the outbox
    message: Message

    @property
    def key(self) -> int | str:
        """A notice is written anew on each connection, so only its topic tells it again."""
        return self.serial or self.message.topic


class _Refusals:
    """What has been learned of the messages that the broker hangs up on."""

    def __init__(self) -> None:
        self.no_dots = False
        self._smallest: dict[str, int] = {}  # payload, by topic
        self._forget_at = math.inf

    def add(self, message: Message, now: float) -> None:
        self._smallest[message.topic] = len(message.payload)
        self._forget_at = min(self._forget_at, now + REFUSAL_EXPIRY_S)

    def age(self, now: float) -> None:
        if now >= self._forget_at:
            self._smallest, self._forget_at = {}, math.inf

    def __contains__(self, message: Message) -> bool:
        is_dotted = self.no_dots and "." in message.topic
        return is_dotted or len(message.payload) >= self._smallest.get(message.topic, math.inf)


class Publisher:
    def __init__(self, client: Client, outbox: Outbox, canary: Message, counters: Counters) -> None:
        self._client = client
        self._outbox = outbox
        self._canary = canary
        self._canary_mid: int | None = None
        self._takes_messages = False  # on this connection
        self._counters = counters
        self._notices: deque[Message] = deque()
        self._in_flight: dict[int, tuple[_Outgoing, Message]] = {}  # with the form in which it went
        self._strikes: Counter[int | str] = Counter()  # connections that ended while each was unconfirmed
        self._refusals = _Refusals()
        self._on_trial = False
        self._last_sent = 0
        self._progress_at = 0.0

    @property
    def idle(self) -> bool:
        return not (self._notices or self._in_flight or self._outbox)

    def announce(self, messages: Iterable[Message]) -> None:
        """For what is said again on every connection, and so is not stored. It goes ahead of the outbox."""
        self._notices.extend(messages)

    def pump(self, now: float) -> None:
        if not self._client.connected:
            return
        if not self._in_flight and self._canary_mid is None:
            self._progress_at, self._on_trial = now, False
            self._refusals.age(now)
        elif now - self._progress_at > _CONFIRMATION_S:
            self._client.drop("the broker stopped confirming our messages")
        if self._takes_messages or not self._strikes:
            self._fill_window()
        elif self._canary_mid is None:
            self._canary_mid = self._client.publish(self._canary)
        self._client.flush()

    def confirmed(self, event: Published) -> str | None:
        """Returns the message's topic."""
        if event.mid == self._canary_mid:
            self._canary_mid, self._takes_messages = None, True
        if event.mid not in self._in_flight:  # that, or a reply at QoS 0
            return None
        outgoing, form = self._in_flight.pop(event.mid)
        if form is not outgoing.message and event.refusal is None:
            self._note_fallback(outgoing.message, form)
        self._finish(outgoing, event.refusal)
        return outgoing.message.topic

    def heard(self, now: float) -> None:
        """Confirmations can queue behind a long backlog, so any event shows that the broker still works."""
        self._progress_at = now

    def disconnected(self, now: float) -> None:
        # Notices pile up under one key while a connection is dying, and it is still only one connection.
        for key, form in {outgoing.key: form for outgoing, form in self._in_flight.values()}.items():
            self._strikes[key] += 1
            if self._strikes[key] >= STRIKES:
                self._refusals.add(form, now)
                self._strikes[key] = 1
        self._notices.clear()
        self._in_flight.clear()
        self._last_sent, self._canary_mid, self._takes_messages = 0, None, False

    def _fill_window(self) -> None:
        notices = [_Outgoing(None, message) for message in islice(self._notices, self._client.send_window)]
        unsent = (_Outgoing(*pair) for pair in self._outbox.front() if pair[0] > self._last_sent)
        set_aside = []
        for outgoing in chain(notices, unsent):
            if not self._has_room_for(outgoing):
                break
            if outgoing.serial is None:
                self._notices.popleft()
            else:
                self._last_sent = outgoing.serial
            if not self._send(outgoing):
                set_aside.append(outgoing)
        for outgoing in set_aside:
            self._finish(outgoing, _HANGS_UP if self._client.fits(outgoing.message) else TOO_LARGE)

    def _has_room_for(self, outgoing: _Outgoing) -> bool:
        if outgoing.key in self._strikes:
            return not self._in_flight
        return not self._on_trial and len(self._in_flight) < self._client.send_window

    def _send(self, outgoing: _Outgoing) -> bool:
        """False if the broker takes the message in no form."""
        for form in _forms(outgoing.message):
            if form not in self._refusals and self._client.fits(form):
                self._in_flight[self._client.publish(form)] = outgoing, form
                self._on_trial = outgoing.key in self._strikes
                return True
        return False

    def _note_fallback(self, message: Message, form: Message) -> None:
        if form.topic != message.topic:
            self._refusals.no_dots = True
            self._counters.warn(
                "dots", "the broker takes no dot in a topic, so %.200r is %.200r", message.topic, form.topic
            )
        if form.payload != message.payload:
            complaint = "the message on %.200r went without its details: raise the broker's size limit to %d bytes"
            self._counters.count(
                "abridged_outputs", complaint, form.topic, 2 * (len(message.payload) + len(form.topic))
            )

    def _finish(self, outgoing: _Outgoing, refusal: str | None) -> None:
        self._strikes.pop(outgoing.key, None)
        if refusal is not None:
            complaint = "the broker refused our message on %.200r (%s): check its access list and its size limit"
            self._counters.count("refused_publishes", complaint, outgoing.message.topic, refusal)
        if outgoing.serial is not None:
            self._outbox.remove(outgoing.serial)
            self._counters.counts["published"] += refusal is None


def _forms(message: Message) -> Iterator[Message]:
    """The best first."""
    yield message
    yield without_dots(message)
    yield (short := abridged(message))
    yield without_dots(short)
