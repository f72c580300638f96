"""Finds the terms on which a broker takes our login, and says what they cost.

A broker without retained messages or QoS 1 refuses a will that asks for them. MQTT 5 says so. MQTT 3.1.1 only hangs up,
as does a proxy whose broker is down, so there lesser terms count only once two searches in a row have ended on them.
"""

from msgspec.structs import replace

from softsensor.config.daemon import MqttConfig
from softsensor.daemon.mqtt.link import HUNG_UP, NO_ANSWER, Link, Terms
from softsensor.times import SECOND_MS, format_duration

_MQTT_3 = Terms(v5=False)
_MQTT_3_SEARCH = [_MQTT_3, Terms(False, retain=False), Terms(False, qos=0), Terms(False, retain=False, qos=0)]
_NO_MQTT_5 = ("Unsupported protocol version", HUNG_UP, NO_ANSWER)


class Negotiation:
    def __init__(self, config: MqttConfig, has_will: bool) -> None:
        self._may_fall_back = config.protocol == "auto"
        self._has_will = has_will
        self._best = _MQTT_3 if config.protocol == "3.1.1" else Terms()
        self._last_accepted = self._best
        self.terms = self._best  # for the next login

    def is_sure_of(self, link: Link) -> bool:
        """Call it when the login is accepted."""
        is_sure = link.terms.v5 or link.terms in (_MQTT_3, self._last_accepted)
        self._last_accepted = link.terms
        return is_sure

    def try_lesser(self, link: Link) -> bool:
        """Call it when a link has ended. True if other terms are worth a login at once."""
        lesser = self._lesser(link)
        self.terms = lesser or self._best
        return lesser is not None

    def _lesser(self, link: Link) -> Terms | None:
        terms, refusal = link.terms, link.refusal
        if not terms.v5:
            further = _MQTT_3_SEARCH[_MQTT_3_SEARCH.index(terms) + 1 :]
            return further[0] if further and refusal == HUNG_UP and self._has_will else None
        if refusal == "Retain not supported" and terms.retain:
            return replace(terms, retain=False)
        if refusal == "QoS not supported" and terms.qos:
            return replace(terms, qos=0)
        return _MQTT_3 if refusal in _NO_MQTT_5 and self._may_fall_back else None


def shortfalls(terms: Terms, downgraded: list[str]) -> list[str]:
    """What is lost on this broker. `downgraded` are the subscriptions that it grants at QoS 0 only."""
    lost = []
    if not terms.retain:
        lost.append("the broker retains no messages, so a client that connects later sees no standing alarm or status")
    if not terms.qos:
        lost.append("the broker takes QoS 0 only, so outputs on their way when a connection breaks are lost")
    if downgraded:
        lost.append(
            f"the broker delivers {downgraded[0]!r} at QoS 0 only, so it keeps no readings for a stopped daemon"
        )
    if terms.session_s < float("inf"):
        kept = format_duration(int(terms.session_s) * SECOND_MS)
        lost.append(
            f"the broker keeps a session for {kept} only, less than session_expiry: a longer stop loses readings"
        )
    return lost
