"""Keeps everyone informed who watches the daemon: status topics, the live page, Sparkplug hosts and systemd."""

import math
from collections.abc import Callable, Iterable, Mapping
from importlib.metadata import version
from typing import Any

from softsensor.daemon.clock import wall_ms
from softsensor.daemon.mqtt.session import Session
from softsensor.daemon.sensors.fleet import Fleet
from softsensor.daemon.sensors.runner import Runner
from softsensor.daemon.shards import Shard
from softsensor.daemon.systemd import Systemd
from softsensor.daemon.web.status import Health, LiveStatus
from softsensor.events import Alarm, Forecast, Output, Prediction, Quality, SensorView
from softsensor.payloads import topics
from softsensor.payloads.optional import OptionalNotices
from softsensor.payloads.output import Message, alarm_body, encode_status, status_body
from softsensor.times import format_time

# Fresher than the page or a probe asks for it.
_HEALTH_EVERY_S = 0.25
# A change is published at once. This only refreshes the counters.
_STATUS_EVERY_S = 60.0


class StatusMessages:
    """The retained status of the daemon and of each sensor. A `problem` of None means online."""

    def __init__(self, client_id: str, shard: Shard | None, page: str | None, runners: Mapping[str, Runner]) -> None:
        self._page = page
        self._topic = topics.daemon_status(client_id)
        self._runners = runners
        self._identity = {
            "id": client_id,
            "version": version("softsensor"),
            "shard": shard and str(shard),
            "page": page,
        }

    def messages(self, problem: str | None, counters: Mapping[str, int]) -> list[Message]:
        sensors = [
            encode_status(topics.sensor_status(name), self.of_sensor(runner, problem))
            for name, runner in self._runners.items()
        ]
        return [encode_status(self._topic, self.of_daemon(problem, counters)), *sensors]

    def of_daemon(self, problem: str | None, counters: Mapping[str, int]) -> dict[str, Any]:
        return {
            **status_body(problem, wall_ms()),
            **self._identity,
            "sensors": list(self._runners),
            "counters": dict(counters),
        }

    def of_sensor(self, runner: Runner, problem: str | None) -> dict[str, Any]:
        view = runner.view()
        return {
            **status_body(runner.failure or problem, wall_ms()),
            "sensor": runner.name,
            "daemon": self._topic,
            "page": self._page,
            "started_from": runner.started_from or None,
            "kept": runner.kept,
            "rebuilt": runner.rebuilt,
            "relearning": None if runner.relearning is None else round(runner.relearning, 2),
            "last_tick": None if view is None or view.time_ms is None else format_time(view.time_ms),
            "learning": view is not None and bool(view.learning),
            "counters": {**(view.counters if view else {}), "set_aside": runner.set_aside},
        }


class Reporter:
    def __init__(
        self,
        fleet: Fleet,
        session: Session,
        status: StatusMessages,
        notices: OptionalNotices,
        live: LiveStatus,
        systemd: Systemd,
        totals: Callable[[], dict[str, int]],
        forward: Callable[[Output], None],
    ) -> None:
        """`forward` takes each output for a further destination, such as Sparkplug."""
        self._fleet = fleet
        self._session = session
        self._status = status
        self._notices = notices
        self._live = live
        self._systemd = systemd
        self._totals = totals
        self._forward = forward
        self._problem: str | None = "starting"
        self._health_at = -math.inf
        self._status_at = math.inf
        self._stopped: set[str] = set()
        self._relearning = 0
        for name, runner in fleet.runners.items():
            live.open(name, runner)
            for alarm in self._view_of(runner.name).alarms:
                forward(alarm)

    def show(self, sensors: Iterable[str], outputs: list[Output]) -> None:
        for name in sensors:
            self._live.record(name, ())
        for output in outputs:
            self._live.record(output.sensor, (output,))
            self._forward(output)
        for name in {output.sensor for output in outputs if isinstance(output, Alarm)}:
            self._session.announce(self._notices.alarm_counts(name, self._view_of(name).alarms))

    def update(self, now: float) -> None:
        """Call it after every whole turn of the loop."""
        self._systemd.progress(now)
        self._live.heartbeat(self._view_of)
        problem = self._session.problem
        if problem != self._problem:
            self._problem, self._health_at, self._status_at = problem, now, now
            self._systemd.status(problem or "online")
            if problem is None:
                self._announce_discovery()
        if now >= self._health_at:
            self._health_at = now + _HEALTH_EVERY_S
            self._post_health(now)
        if now >= self._status_at and self._session.settled:
            self._status_at = now + _STATUS_EVERY_S
            self._session.announce(self._status.messages(problem, self._totals()))

    def announce_offline(self) -> None:
        for runner in self._fleet.runners.values():
            self._withdraw_values(runner)
        self._session.announce(self._status.messages("stopped", self._totals()))

    def report(self, only: str | None) -> dict[str, Any]:
        """The answer to `control status`."""
        problem = self._session.problem
        runners = self._fleet.runners.values() if only is None else [self._fleet.find(only)]
        sensors = [
            self._status.of_sensor(runner, problem)
            | {"alarms": list(map(alarm_body, self._view_of(runner.name).alarms))}
            for runner in runners
        ]
        details = {"broker_limits": self._session.broker_limits, **self._gauges(), "sensors": sensors}
        return self._status.of_daemon(problem, self._totals()) | details

    def _announce_discovery(self) -> None:
        """Says again what a broker without persistence has forgotten."""
        for name in self._fleet.runners:
            self._session.announce(self._notices.discovery(name))
            self._session.announce(self._notices.alarm_counts(name, self._view_of(name).alarms))

    def _gauges(self) -> dict[str, float]:
        journal = self._fleet.journal
        return {"outbox_messages": len(self._fleet.outbox), "journal_bytes": journal.end - journal.start}

    def _post_health(self, now: float) -> None:
        self._live.health = Health(self._problem is None, self._problem or "", self._totals(), self._gauges())
        relearning = sum(runner.relearning is not None for runner in self._fleet.runners.values())
        if relearning != self._relearning:
            self._relearning, self._status_at = relearning, now
        for name, runner in self._fleet.runners.items():
            if runner.failure is not None and name not in self._stopped:
                self._stopped.add(name)
                self._live.fail(name, runner.failure)
                self._forward(_no_answer(runner))
                self._withdraw_values(runner)
                self._status_at = now

    def _withdraw_values(self, runner: Runner) -> None:
        """By the outbox, since a notice would overtake the values that wait there."""
        for message in self._notices.last_values(_no_answer(runner)):
            self._fleet.outbox.add(message)

    def _view_of(self, name: str) -> SensorView:
        return self._fleet.runners[name].view() or SensorView(name, None, [], [], [], False, {})


def _no_answer(runner: Runner) -> Prediction:
    """So that a control system does not go on showing a stopped sensor's last number."""
    forecasts = tuple(Forecast(int(horizon)) for horizon in runner.config.horizons)
    return Prediction(
        runner.name, wall_ms(), "", Quality.FAILURE, "the sensor has stopped", forecasts, None, silent=True
    )
