"""Carries out operators' commands, and keeps the record of who gave them."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from softsensor.daemon.clock import wall_ms
from softsensor.daemon.control.commands import ControlRequest, parse_request
from softsensor.daemon.sensors.fleet import Fleet
from softsensor.errors import UserError
from softsensor.events import Action, Alarm, Command, Output, SensorView
from softsensor.payloads.output import alarm_body
from softsensor.payloads.topics import sensor_command
from softsensor.storage.folder import open_private
from softsensor.storage.journal import Batch
from softsensor.times import format_time

log = logging.getLogger(__name__)

# About ten thousand commands; one older file is kept.
_LOG_BYTES = 2**20


class CommandHandler:
    def __init__(self, fleet: Fleet, command_log: Path, over_mqtt: bool) -> None:
        self.topics = {sensor_command(name): name for name in fleet.runners} if over_mqtt else {}
        self._fleet = fleet
        self._command_log = command_log

    def accept_message(self, topic: str, payload: bytes, queued: bool) -> tuple[str, Command]:
        """As `_accept`, for a message on one of the `topics`."""
        if queued:
            raise UserError("it was queued while the daemon was away; send it again if it still applies")
        request, sensor = parse_request(payload), self.topics[topic]
        if request.sensor not in (None, sensor):
            raise UserError("it names another sensor than its topic does")
        return self._accept(replace(request, sensor=sensor), "MQTT")

    def _accept(self, request: ControlRequest, caller: str) -> tuple[str, Command]:
        """Checks and logs a request. Returns the sensor's name and its input."""
        command, sensor = request.command(), self._find_sensor(request.sensor)
        line = f"{caller} to {sensor}: {request.describe()}"
        log.info("command from %s", line)
        self._append_to_log(f"{format_time(wall_ms())} {line}\n")
        return sensor, command

    def carry_out(
        self, request: ControlRequest, caller: str, process: Callable[[Batch], list[Output]]
    ) -> dict[str, Any]:
        sensor, command = self._accept(request, caller)
        alarms = [output for output in process({sensor: [command]}) if isinstance(output, Alarm)]
        view = self._fleet.runners[self._find_sensor(sensor)].view()
        if view is not None and not alarms and command.action in (Action.ACKNOWLEDGE, Action.SHELVE):
            alarms = _already_ordered(view, command)
        learning = view is not None and bool(view.learning)
        return {"sensor": sensor, "learning": learning, "alarms": [alarm_body(alarm) for alarm in alarms]}

    def _find_sensor(self, name: str | None) -> str:
        runner = self._fleet.find(name)
        if runner.failure:
            raise UserError(f"sensor {runner.name} is stopped: {runner.failure}")
        return runner.name

    def _append_to_log(self, line: str) -> None:
        # On a full disk, the journal's commit fails next and says so.
        with suppress(OSError):
            if self._command_log.exists() and self._command_log.stat().st_size > _LOG_BYTES:
                self._command_log.replace(self._command_log.with_suffix(".log.1"))
            with open_private(self._command_log, "a") as file:
                file.write(line)


def _already_ordered(view: SensorView, command: Command) -> list[Alarm]:
    """An order that is given twice changes nothing, and is no mistake."""
    alarms = [alarm for alarm in view.alarms if command.kind in (None, alarm.kind) and command.tag in (None, alarm.tag)]
    if not alarms:
        raise UserError(f"sensor {view.name} has no such alarm to {command.action}: see `softsensor control status`")
    return alarms
