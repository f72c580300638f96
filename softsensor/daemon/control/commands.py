"""Operators' commands, as they arrive over the control socket or MQTT."""

import msgspec
from msgspec import Struct

from softsensor.errors import UserError
from softsensor.events import Action, AlarmKind, Command
from softsensor.times import DAY_MS, format_duration, parse_duration

# Far more than any order with its tag takes.
MAX_REQUEST_BYTES = 16_384
# A shelved alarm that never comes back is a disabled one.
MAX_SHELVE_MS = 30 * DAY_MS
_ALARM_ACTIONS = (Action.ACKNOWLEDGE, Action.SHELVE)


class ControlRequest(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    action: str
    sensor: str | None = None
    kind: AlarmKind | None = None
    tag: str | None = None
    duration: str | None = None

    def command(self) -> Command:
        if self.action not in list(Action):
            raise UserError(f"unknown action {self.action[:40]!r}: choose from {', '.join(Action)}")
        action = Action(self.action)
        if action not in _ALARM_ACTIONS and (self.kind is not None or self.tag is not None):
            raise UserError(f"{action} concerns the whole sensor: leave out the kind and the tag")
        if action is not Action.SHELVE and self.duration is not None:
            raise UserError(f"{action} takes no duration: only shelve does")
        return Command(action, self.kind, self.tag, None if self.duration is None else _shelve_ms(self.duration))

    def describe(self) -> str:
        """One line, whatever the tag holds."""
        return msgspec.json.encode(self).decode()


def parse_request(payload: bytes) -> ControlRequest:
    if len(payload) > MAX_REQUEST_BYTES:
        raise UserError(f"a command is at most {MAX_REQUEST_BYTES} bytes")
    try:
        return msgspec.json.decode(payload, type=ControlRequest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UserError(f'not a command such as {{"action": "freeze"}}: {str(error)[:200]!r}') from error


def _shelve_ms(duration: str) -> int:
    try:
        duration_ms = parse_duration(duration)
    except ValueError as error:
        raise UserError(str(error)) from error
    if not 0 < duration_ms <= MAX_SHELVE_MS:
        raise UserError(f"shelve for more than 0s and at most {format_duration(MAX_SHELVE_MS)}")
    return duration_ms
