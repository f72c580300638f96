"""The processing loop. One thread does everything that touches a sensor, the journal or the broker."""

import math
import time
from dataclasses import dataclass
from typing import Any

from softsensor.daemon.clock import Waker, wall_ms
from softsensor.daemon.control.commands import ControlRequest
from softsensor.daemon.control.handler import CommandHandler
from softsensor.daemon.control.server import ControlServer
from softsensor.daemon.intake.batcher import Batcher
from softsensor.daemon.intake.intake import Intake
from softsensor.daemon.mqtt.connection import Connected, Received
from softsensor.daemon.mqtt.session import Session
from softsensor.daemon.reporter import Reporter
from softsensor.daemon.sensors.fleet import Fleet
from softsensor.daemon.sensors.timers import Timers
from softsensor.events import Output
from softsensor.storage.journal import Batch

# Short enough for the live page's heartbeat and systemd's watchdog, long enough to leave an idle box idle.
_LONGEST_WAIT_S = 0.2
# Planning it looks at every sensor, which is too slow for each turn.
_MAINTENANCE_EVERY_S = 1.0
# After a tick, so long a pause usually means that the broker has confirmed its outputs, which then need no storing.
_SETTLED_S = 0.5


@dataclass
class Loop:
    """Decides only the order of things: store before feeding, sync before acknowledging, catch up before timing out."""

    session: Session
    intake: Intake
    batcher: Batcher
    fleet: Fleet
    timers: Timers
    control: ControlServer
    commands: CommandHandler
    reporter: Reporter
    waker: Waker

    _maintenance_at = 0.0
    _stored_at = -math.inf

    def turn(self) -> None:
        self.session.poll(self._timeout(), [self.waker])
        self.waker.reset()
        self._take_arrivals()
        if self.batcher.urgent and not self.batcher.full:
            self._feed_ahead_of_the_sync()
        if time.monotonic() >= self.batcher.due_at:
            self._commit()
        self.control.answer(self._answer)
        self._follow_the_clock()
        self.session.send()
        self._maintain()
        self.reporter.update(time.monotonic())
        self.session.send()

    def finish(self) -> None:
        self._take_arrivals()
        self._commit()
        self.session.drain()
        self.reporter.announce_offline()
        if self.session.drain():
            self.fleet.note_offline()
        self.session.close()
        self.intake.save()
        self.fleet.close()

    def _timeout(self) -> float:
        if self.session.can_process or self.fleet.has_maintenance:
            return 0.0
        now = time.monotonic()
        # A deadline in the past is waiting for the probe, or for a connection.
        deadline = self.timers.earliest if self.timers.earliest > now else math.inf
        return min(_LONGEST_WAIT_S, deadline - now, self.batcher.due_at - now)

    def _take_arrivals(self) -> None:
        if not self.session.can_process:
            return
        now = time.monotonic()
        while not self.batcher.full and (arrival := self.session.take()):
            event, queued, is_probe = arrival
            if isinstance(event, Received):
                if not is_probe:
                    self.intake.take(event, queued)
                self.batcher.add_message(event, now)
            elif isinstance(event, Connected):
                self.intake.connected(event)
                self.timers.restart(now)
                self.fleet.repeat_alarms()  # a broker without persistence has forgotten them
            else:
                self.intake.withdraw_values()
        if self.session.is_catching_up:
            self.batcher.hurry()
        self.session.reply(self.intake.take_replies())

    def _feed_ahead_of_the_sync(self) -> None:
        batch, receipts = self.intake.take_batch()
        self._feed(self.fleet.store(batch, receipts, sync=False), batch)

    def _commit(self) -> None:
        batch, receipts = self.intake.take_batch()
        position = self.fleet.store(batch, receipts) if batch else 0
        self.fleet.sync()
        # The broker can send more while we compute.
        self.session.acknowledge(self.batcher.take_messages())
        if batch:
            self._feed(position, batch)

    def _process(self, batch: Batch) -> list[Output]:
        """For inputs that come from no message. They follow all that were received before."""
        self._commit()
        return self._feed(self.fleet.store(batch), batch)

    def _feed(self, position: int, batch: Batch) -> list[Output]:
        outputs = self.fleet.feed(position, batch)
        self.session.send()
        now = self._stored_at = time.monotonic()
        for name in batch:
            self.timers.fed(name, now)
        self.reporter.show(batch, outputs)
        return outputs

    def _follow_the_clock(self) -> None:
        """A deadline counts only once everything that the broker held at that time has been fed."""
        now, current_as_of = time.monotonic(), self.session.current_as_of
        if now < self.timers.earliest or not self.session.is_quiet:
            return
        self._commit()
        self.timers.refresh()
        if self.timers.earliest <= current_as_of:
            self._process(self.timers.expire(current_as_of, wall_ms()))
            self.timers.refresh()
        if self.timers.earliest <= now:
            self.session.catch_up_to(self.timers.earliest)

    def _answer(self, request: ControlRequest, caller: str) -> dict[str, Any]:
        if request.action not in ("status", "flush"):
            return self.commands.carry_out(request, caller, self._process)
        self._commit()
        if request.action == "status":
            return self.reporter.report(request.sensor)
        self.fleet.write_records(request.sensor)
        return {}

    def _maintain(self) -> None:
        now = time.monotonic()
        if now >= self._maintenance_at:
            self._maintenance_at = now + _MAINTENANCE_EVERY_S
            self._commit()
            self.intake.save()
            self.fleet.plan_maintenance()
        if now - self._stored_at > _SETTLED_S:
            self._stored_at = now
            self.fleet.save_outbox()
        for name, outputs in self.fleet.maintain_step().items():  # of a sensor that is catching up with the journal
            self.timers.fed(name, now)
            self.reporter.show([name], outputs)
