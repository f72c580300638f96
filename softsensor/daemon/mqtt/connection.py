"""A broker connection that waits for the broker, reconnects, resubscribes and says why it cannot."""

import logging
import time
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any

from softsensor.config.daemon import MqttConfig
from softsensor.daemon.mqtt.causes import explain_refused_subscriptions
from softsensor.daemon.mqtt.credentials import check_credentials
from softsensor.daemon.mqtt.link import Connected, Disconnected, Event, Link, Received, Subscribed, wait_readable
from softsensor.daemon.mqtt.negotiation import Negotiation, shortfalls
from softsensor.errors import UserError
from softsensor.payloads.output import Message

log = logging.getLogger(__name__)

# A restarted broker is found at once, and one that stays down is not hammered.
_FIRST_RETRY_S = 0.1
_LONGEST_RETRY_S = 5.0
# A connection that lasted this long was not, say, two clients evicting each other.
_STABLE_S = 10.0
_SHORT_LIVES_WORTH_A_HINT = 3
# An access list can be mended under a running connection.
_RESUBSCRIBE_S = 30.0


class Connection:
    """Use it from one thread, and call `poll` at least every few seconds.

    `subscriptions` are topic filters at QoS 1, or each with its QoS; the broker may refuse the `optional` ones.
    For `marking_retained` see `Link.subscribe`.
    A `persistent` connection keeps its session on the broker and must `acknowledge` what it receives.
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
        self.shortfalls: list[str] = []  # what is lost on this broker
        self._marking_retained = marking_retained
        self._config = config
        self._client_id = client_id
        self._subscriptions = (
            dict(subscriptions) if isinstance(subscriptions, Mapping) else dict.fromkeys(subscriptions, 1)
        )
        self._optional = optional
        self._persistent = persistent
        self._will = will
        self._link: Link | None = None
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
        return self._link is not None and self._link.accepted

    @property
    def settled(self) -> bool:
        """Connected, and the broker has answered the subscriptions, so that `problem` is up to date."""
        return self.connected and self._answered

    @property
    def send_window(self) -> int:
        """How many QoS 1 messages may await their `Published` event."""
        return self._live_link().send_window

    def poll(self, timeout: float, wake: Sequence[Any] = ()) -> list[Event]:
        """Sends, then waits up to `timeout` seconds for events, or until a socket in `wake` is readable."""
        if self._link is None and time.monotonic() >= self._retry_at:
            self._dial()
        link = self._link
        if link is None:
            wait_readable(wake, min(timeout, self._retry_at - time.monotonic()))
            return []
        was_accepted, events = link.accepted, link.poll(timeout, wake)
        if link.accepted and not was_accepted and not self._negotiation.is_sure_of(link):
            self._end(link)
            return []
        if link.failure is not None:
            # What arrived still counts; a greeting on a dead link does not.
            heard = [event for event in events if not isinstance(event, Connected | Subscribed)]
            return [*heard, self._hang_up(link, link.failure)]
        for event in events:
            if isinstance(event, Connected):
                self._on_connected(link)
            elif isinstance(event, Subscribed):
                self._on_subscribed(link, event)
        if self._resubscribe_at is not None and time.monotonic() >= self._resubscribe_at:
            self._subscribe(link)
        return events

    def fits(self, message: Message) -> bool:
        return self._live_link().fits(message)

    def publish(self, message: Message, qos: int = 1) -> int:
        """Queues a message while `connected`, and returns the `mid` of its `Published` event."""
        return self._live_link().publish(message, qos)

    def unsubscribe(self, topics: list[str]) -> None:
        self._live_link().unsubscribe(topics)

    def acknowledge(self, messages: Iterable[Received]) -> None:
        """Call it in arrival order. What came over an earlier connection is skipped: the broker sends that again."""
        if (link := self._link) is not None:
            link.acknowledge([message.mid for message in messages if message.mid and message.link is link])

    def flush(self) -> None:
        """Sends now what would otherwise wait for the next `poll`."""
        if self.connected:
            self._live_link().flush()

    def drop(self, reason: str) -> None:
        """Gives up on a connection that misbehaves. The next `poll` reports it."""
        self._live_link().fail(reason)

    def close(self, with_will: bool = False) -> None:
        if self._link is not None:
            self._link.close(with_will)
            self._link = None

    def abandon(self) -> None:
        """Closes without a goodbye, so that the broker publishes the will."""
        if self._link is not None:
            self._link.fail("abandoned")
        self.close()

    def _live_link(self) -> Link:
        assert self._link is not None, "not connected"
        return self._link

    def _dial(self) -> None:
        try:
            will = self._will(self._logins) if self._will else None
            self._link = Link(
                self._config, self._client_id, self._negotiation.terms, persistent=self._persistent, will=will
            )
        except UserError as error:
            self._retry_later(str(error))

    def _on_connected(self, link: Link) -> None:
        self._connected_at, self._answered = time.monotonic(), False
        if self._subscriptions:
            self._subscribe(link)
        else:
            self._on_subscribed(link, Subscribed({}, []))

    def _subscribe(self, link: Link) -> None:
        self._resubscribe_at = None
        link.subscribe(self._subscriptions, self._marking_retained)

    def _on_subscribed(self, link: Link, answer: Subscribed) -> None:
        self._answered = True
        refused = {topic: reason for topic, reason in answer.refused.items() if topic not in self._optional}
        if refused:
            self._report(explain_refused_subscriptions(refused))
            self._resubscribe_at = time.monotonic() + _RESUBSCRIBE_S
        else:
            self.problem = None
            version = 5 if link.terms.v5 else "3.1.1"
            log.info("connected to %s as %s, over MQTT %s", self._config.url, self._client_id, version)
        if self._persistent:  # other connections rely on none of this
            self._note_shortfalls(shortfalls(link.terms, [t for t in answer.downgraded if t not in self._optional]))

    def _note_shortfalls(self, present: list[str]) -> None:
        for shortfall in present:
            if shortfall not in self.shortfalls:
                log.warning("%s: %s", self._config.url, shortfall)
        self.shortfalls = present

    def _hang_up(self, link: Link, reason: str) -> Disconnected:
        has_lesser_terms = self._end(link)
        if link.accepted:
            self._retry_later(reason + self._note_lifetime(link))
        elif not has_lesser_terms:
            self._retry_later(reason)
        return Disconnected(reason)

    def _end(self, link: Link) -> bool:
        link.close()
        self._link = self._resubscribe_at = None
        self._logins += link.sent_login
        return self._negotiation.try_lesser(link)

    def _note_lifetime(self, link: Link) -> str:
        """Returns a hint when connections keep ending at once, which MQTT 3.1.1 does not explain."""
        if time.monotonic() - self._connected_at > _STABLE_S:
            self._retry_s, self._short_lives = _FIRST_RETRY_S, 0
        if link.unconfirmed:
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
