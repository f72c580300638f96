"""The JSON payloads that the product publishes."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from softsensor.events import Alarm, Output, Prediction, Readings
from softsensor.payloads import topics
from softsensor.times import format_time, to_seconds

# What an operator can act without. The text keeps its first sentence or so.
_DETAILS = frozenset({"evidence", "contributions", "departure", "target_time", "counters", "sensors"})
_ABRIDGED_TEXT = 80

# NumPy scalars, which msgspec does not know, become Python's own.
_encode = msgspec.json.Encoder(enc_hook=lambda scalar: scalar.item()).encode


class Message(Struct, frozen=True):
    topic: str
    payload: bytes
    retain: bool = False


def encode_output(output: Output) -> Message:
    if isinstance(output, Prediction):
        return Message(topics.prediction(output.sensor), _encode(prediction_body(output)))
    return Message(topics.alarm(output), _encode(alarm_body(output)), retain=True)


def encode_readings(readings: Readings) -> bytes:
    """A message in the `json` format."""
    return _encode({"time": format_time(readings.time_ms), "values": readings.values})


def status_body(problem: str | None, time_ms: int) -> dict[str, Any]:
    """What the status of a daemon and of a sensor begin with. A `problem` of None means online."""
    return {"state": "offline" if problem else "online", "reason": problem or "", "time": format_time(time_ms)}


def encode_status(topic: str, body: dict[str, Any]) -> Message:
    return Message(topic, _encode(body), retain=True)


def last_will(client_id: str) -> Message:
    body = {"state": "offline", "reason": "connection lost", "id": client_id}
    return encode_status(topics.daemon_status(client_id), body)


def without_dots(message: Message) -> Message:
    """For a broker that forbids them in a topic. Whoever decodes the level gets the same name."""
    return Message(message.topic.replace(".", "%2E"), message.payload, message.retain)


def abridged(message: Message) -> Message:
    """For a broker with a small size limit: without details, and with the start of its text."""
    if not (message.topic.startswith(f"{topics.TOPIC_ROOT}/") and message.payload.startswith(b'{"')):
        return message
    try:
        body = msgspec.json.decode(message.payload)
    except ValueError:  # a plain text that only starts like JSON
        return message
    for part in (body, *body.get("predictions", ())):
        for key in _DETAILS & part.keys():
            del part[key]
    for key in ("message", "reason"):
        if key in body:
            body[key] = abridged_text(body[key])
    return Message(message.topic, _encode(body), message.retain)


def abridged_text(text: str) -> str:
    return text if len(text) <= _ABRIDGED_TEXT else text[:_ABRIDGED_TEXT] + "..."


def prediction_body(prediction: Prediction) -> dict[str, Any]:
    return {
        "sensor": prediction.sensor,
        "time": format_time(prediction.time_ms),
        "unit": prediction.unit,
        "quality": prediction.quality,
        "reason": prediction.reason,
        "measured": prediction.measured,
        "departure": prediction.departure,
        "predictions": [
            {
                "horizon_s": to_seconds(int(forecast.horizon_ms)),
                "target_time": format_time(prediction.time_ms + forecast.horizon_ms),
                "value": forecast.value,
                "lower": forecast.lower,
                "upper": forecast.upper,
                "contributions": _by_name(forecast.contributions),
            }
            for forecast in prediction.forecasts
        ],
    }


def _by_name(contributions: Iterable[tuple[str, float]]) -> dict[str, float]:
    """A tag may bear the remainder's name, and the amounts must still add up."""
    amounts: dict[str, float] = {}
    for name, amount in contributions:
        amounts[name] = amounts.get(name, 0.0) + amount
    return amounts


def alarm_body(alarm: Alarm) -> dict[str, Any]:
    return {
        "sensor": alarm.sensor,
        "time": format_time(alarm.time_ms),
        "id": alarm.id,
        "kind": alarm.kind,
        "state": alarm.state,
        "active": alarm.active,
        "tag": alarm.tag,
        "message": alarm.message,
        "evidence": alarm.evidence,
    }
