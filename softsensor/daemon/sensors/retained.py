"""What the broker should be retaining, so that it can be restored or withdrawn: alarms, and sensors that are online."""

from collections.abc import Collection, Container, Iterable

import msgspec

from softsensor.daemon.clock import wall_ms
from softsensor.events import Alarm, AlarmState
from softsensor.payloads.output import Message, encode_output, encode_status, status_body
from softsensor.payloads.topics import sensor_status
from softsensor.storage.database import Database


class RetainedAlarms:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._active = msgspec.msgpack.decode(database.note("alarms", b"\x80"), type=dict[str, bytes])
        self._unsaved = False

    def note(self, alarm: Alarm, message: Message) -> None:
        if alarm.active:
            self._active[message.topic] = message.payload
        else:
            self._active.pop(message.topic, None)
        self._unsaved = True

    def messages(self) -> list[Message]:
        return [Message(topic, payload, retain=True) for topic, payload in self._active.items()]

    def reconcile(self, active: Iterable[Alarm], stopped: Container[str], elsewhere: Container[str]) -> list[Message]:
        """Returns messages that clear the alarms whose sensor was removed or has started afresh.

        A `stopped` sensor keeps its last word, and another shard speaks for those `elsewhere`.
        """
        earlier = self._active
        self._active = {message.topic: message.payload for message in map(encode_output, active)}
        self._unsaved = True
        gone = {topic: msgspec.json.decode(earlier[topic]) for topic in earlier if topic not in self._active}
        self._active |= {topic: earlier[topic] for topic, body in gone.items() if body["sensor"] in stopped}
        cleared = {"state": AlarmState.CLEARED, "active": False, "message": "The sensor was reset or removed."}
        return [
            Message(topic, msgspec.json.encode(body | cleared), retain=True)
            for topic, body in gone.items()
            if topic not in self._active and body["sensor"] not in elsewhere
        ]

    def save(self) -> None:
        """Call it within a transaction."""
        if self._unsaved:
            self._database.set_note("alarms", msgspec.msgpack.encode(self._active))
            self._unsaved = False


def replace_online(database: Database, sensors: Collection[str]) -> list[str]:
    """Notes the sensors whose retained status may say "online", and returns those that no longer may.

    A last will covers only the daemon's own status. When that is online again, a sensor that has left would look live.
    """
    earlier = msgspec.json.decode(database.note("roster", b"[]"), type=list[str])
    database.set_note("roster", msgspec.json.encode(list(sensors)))
    return [name for name in earlier if name not in sensors]


def removal_status(sensor: str) -> Message:
    body = status_body("no longer run by its daemon", wall_ms()) | {"sensor": sensor}
    return encode_status(sensor_status(sensor), body)
