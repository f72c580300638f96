"""A daemon's sensors and their durable state, without the network.

The order that loses nothing: store a batch before feeding it, and sync it before acknowledging its messages.
A prediction need not wait for the sync: after a power cut the broker sends those messages again.
"""

import logging
import math
import time
from collections.abc import Collection, Sequence
from contextlib import nullcontext

import msgspec

from softsensor.config import Config, SensorConfig
from softsensor.daemon.counters import Counters
from softsensor.daemon.memory import release_freed_memory
from softsensor.daemon.sensors.checkpointer import Checkpointer
from softsensor.daemon.sensors.retained import RetainedAlarms, removal_status, replace_online
from softsensor.daemon.sensors.runner import Runner
from softsensor.daemon.shards import Shard, shard_of
from softsensor.errors import UserError
from softsensor.events import Alarm, Output
from softsensor.payloads.optional import optional_messages
from softsensor.payloads.output import encode_output
from softsensor.storage.checkpoints import Checkpoints
from softsensor.storage.crash_marker import CrashMarker
from softsensor.storage.database import Database
from softsensor.storage.folder import StateFolder
from softsensor.storage.journal import Batch, Journal
from softsensor.storage.outbox import Outbox

log = logging.getLogger(__name__)

# A sensor that learns again, or catches up afterwards, works for this long before the others are served.
_SLICE_S = 0.004


def sensors_of(shard: Shard | None, config: Config) -> list[SensorConfig]:
    return [sensor for sensor in config.sensors if shard is None or shard.owns(sensor.shadow_of or sensor.name)]


class Fleet:
    def __init__(
        self, config: Config, folder: StateFolder, database: Database, shard: Shard | None, counters: Counters
    ):
        self._config = config
        self._folder = folder
        self._database = database
        self._shard = shard
        self._counters = counters
        self._unsynced = True  # a killed daemon may have left the end of the journal so
        self.journal = Journal(database)
        self.outbox = Outbox(database, config.daemon.outbox_messages)
        self.alarms = RetainedAlarms(database)
        self.runners: dict[str, Runner] = {}
        self.next_tick_ms: dict[str, float] = {}
        # For each sensor that is behind the journal, the position after which its outputs have yet to be sent.
        self._unsent_after = msgspec.json.decode(database.note("owed", b"{}"), type=dict[str, int])
        self._unsent_is_saved = True
        self._behind: list[Runner] = []  # one at a time, since each holds its record in memory
        self._checkpointer = Checkpointer(config.daemon, self.journal, self.runners, self.save_outbox, counters)

    @property
    def has_maintenance(self) -> bool:
        return bool(self._behind) or self._checkpointer.has_maintenance

    def plan_maintenance(self) -> None:
        """Call it about once a second."""
        self._checkpointer.plan_maintenance()

    def maintain_step(self) -> dict[str, list[Output]]:
        """Returns the outputs of a sensor that was catching up."""
        self._checkpointer.maintain_step()
        if not self._behind:
            return {}
        runner = self._behind[0]
        return {runner.name: self._work_on(runner, time.monotonic() + _SLICE_S)}

    def start(self) -> None:
        """Brings every sensor to where it was, however the last daemon ended."""
        ours = sensors_of(self._shard, self._config)
        leaving = [sensor for sensor in self._config.sensors if self._is_leaving(sensor)]
        self.runners |= {sensor.name: Runner(sensor, self._folder, self.journal) for sensor in ours + leaving}
        self._recover()
        for sensor in leaving:
            while self.runners[sensor.name] in self._behind:
                self._work_on(self.runners[sensor.name], math.inf)
            self._checkpointer.close(self.runners.pop(sensor.name))
        _log_starts(self.runners.values(), self._shard)
        _log_foreign_states(self._folder, self._config.sensors, self._shard)
        self._reconcile_retained()
        for name, runner in self.runners.items():
            self.next_tick_ms[name] = -math.inf
            if runner.must_save:
                self._checkpointer.save(runner)

    def find(self, name: str | None) -> Runner:
        """A daemon's only sensor needs no name."""
        names = list(self.runners)
        if name is None and len(names) == 1:
            name = names[0]
        if name is None or name not in self.runners:
            listed = ", ".join(names[:10]) + (", ..." if len(names) > 10 else "")
            raise UserError(f"choose one of this daemon's sensors with --sensor: {listed or 'it has none'}")
        return self.runners[name]

    def store(self, batch: Batch, receipts: Sequence[int] = (), sync: bool = True) -> int:
        """One commit, for all the sensors. Returns the batch's position."""
        with nullcontext() if sync else self._database.deferred_sync(), self._database.transaction():
            self._save_outputs()
            position = self.journal.append(batch, receipts)
        self._unsynced = not sync
        return position

    def sync(self) -> None:
        if self._unsynced:
            self._database.sync()
            self._unsynced = False

    def feed(self, position: int, batch: Batch) -> list[Output]:
        outputs: list[Output] = []
        for name, inputs in batch.items():
            runner = self.runners[name]
            if not runner.is_behind:
                outputs += self._post(runner, runner.feed(position, inputs))
                self._checkpointer.note_work(runner)
        self.outbox.covered = position
        return outputs

    def repeat_alarms(self) -> None:
        waiting = {message.topic for _, message in self.outbox.front() if message.retain}
        for message in self.alarms.messages():
            if message.topic not in waiting:
                self.outbox.add(message)

    def save_outbox(self) -> None:
        if self.outbox.unsaved or not self._unsent_is_saved:
            with self._database.transaction():
                self._save_outputs()
        self.sync()

    def write_records(self, only: str | None) -> None:
        """For a reader in another process."""
        for name, runner in self.runners.items():
            if only in (None, name) and runner.store.recorder:
                try:
                    runner.write_record()
                except OSError as error:
                    raise UserError(f"the daemon cannot write {runner.store.path}: {error.strerror}") from error

    def note_offline(self) -> None:
        """Call it once the broker has confirmed that every sensor is offline."""
        replace_online(self._database, ())

    def close(self) -> None:
        """After this, each sensor's folder is complete in itself."""
        self.save_outbox()
        for runner in self.runners.values():
            self._checkpointer.close(runner)

    def _is_leaving(self, sensor: SensorConfig) -> bool:
        """Another shard's sensor, whose last readings may be only in our journal."""
        if self._shard is None or self._shard.owns(sensor.shadow_of or sensor.name):
            return False
        checkpoints = Checkpoints(self._folder.sensors / sensor.name)
        return bool(checkpoints.files) and not checkpoints.closed

    def _recover(self) -> None:
        for name, runner in self.runners.items():
            if runner.failure is None and (runner.is_behind or name in self._unsent_after):
                runner.is_behind = True
                self._behind.append(runner)
                self._set_unsent_after(name, self._unsent_after.get(name, self.outbox.covered))
        running = [runner for runner in self.runners.values() if runner.failure is None and not runner.is_behind]
        after = min((runner.position for runner in running), default=self.journal.end)
        crash_marker = CrashMarker(self._folder.crash_marker)
        for position, batch in self.journal.read(after, {runner.name for runner in running}):
            for name, inputs in batch.items():
                if position > self.runners[name].position:
                    outputs = self.runners[name].feed(position, inputs, crash_marker)
                    if position > self.outbox.covered:
                        self._post(self.runners[name], outputs)
        crash_marker.close()
        self.outbox.covered = self.journal.end

    def _work_on(self, runner: Runner, deadline: float) -> list[Output]:
        if runner.relearning is not None and runner.failure is None:
            runner.relearn_until(deadline)
            if self._checkpointer.save(runner):
                release_freed_memory()
            return []
        outputs: list[Output] = []
        for position, batch in self.journal.read(runner.position, {runner.name}) if runner.failure is None else ():
            issued = runner.feed(position, batch.get(runner.name, []))
            if position > self._unsent_after[runner.name]:
                outputs += self._post(runner, issued)
                self._set_unsent_after(runner.name, position)
            self._checkpointer.note_work(runner)
            if time.monotonic() >= deadline:
                return outputs
        self._behind.remove(runner)
        if runner.failure is None:
            runner.is_behind = False
            self._set_unsent_after(runner.name, None)
        return outputs

    def _set_unsent_after(self, name: str, position: int | None) -> None:
        if position is None:
            del self._unsent_after[name]
        else:
            self._unsent_after[name] = position
        self._unsent_is_saved = False

    def _reconcile_retained(self) -> None:
        views = [view for runner in self.runners.values() if (view := runner.view())]
        stopped = self.runners.keys() - {view.name for view in views}
        elsewhere = {sensor.name for sensor in self._config.sensors} - self.runners.keys()
        active = [alarm for view in views for alarm in view.alarms if not self.runners[view.name].config.shadow_of]
        for message in self.alarms.reconcile(active, stopped, elsewhere):
            self.outbox.add(message)
        with self._database.transaction():
            for name in replace_online(self._database, self.runners):
                self.outbox.add(removal_status(name))
            self._save_outputs()

    def _post(self, runner: Runner, outputs: list[Output]) -> list[Output]:
        if runner.config.shadow_of:  # a candidate's alarms are for its record and its page alone
            outputs = [output for output in outputs if not isinstance(output, Alarm)]
        messages = runner.contain(lambda: [encode_output(output) for output in outputs]) if outputs else None
        if messages is None:
            return []
        for output, message in zip(outputs, messages, strict=True):
            for each in (message, *optional_messages(output, self._config.outputs)):
                self.outbox.add(each)
            if isinstance(output, Alarm):
                self.alarms.note(output, message)
                log.info("alarm of %s %s: %s on %r", output.sensor, output.state, output.kind, output.tag)
            else:
                self.next_tick_ms[runner.name] = output.time_ms + runner.config.period
        return outputs

    def _save_outputs(self) -> None:
        dropped = self.outbox.dropped
        self.outbox.save()
        if self.outbox.dropped > dropped:
            self._counters.warn("outbox", "the outbox is full, and old predictions are dropped: raise outbox_messages")
        self.alarms.save()
        if not self._unsent_is_saved:
            self._database.set_note("owed", msgspec.json.encode(self._unsent_after))
            self._unsent_is_saved = True


def _log_starts(runners: Collection[Runner], shard: Shard | None) -> None:
    running = [runner for runner in runners if runner.failure is None]
    if runners and not running:
        first = next(iter(runners))
        raise UserError(f"no sensor can start. {first.name}: {first.failure}")
    for runner in running:
        if shard is None or runner.started_from == "checkpoint":
            log.info("sensor %s starts from its %s", runner.name, runner.started_from)
        else:
            complaint = (
                "shard %s has no state for sensor %s, and begins it with a %s. If it ran on another shard, "
                "stop both and put its folder in place of %s"
            )
            log.warning(complaint, shard, runner.name, runner.started_from, runner.checkpoints.folder)


def _log_foreign_states(folder: StateFolder, sensors: Collection[SensorConfig], shard: Shard | None) -> None:
    sharded_by = {sensor.name: sensor.shadow_of or sensor.name for sensor in sensors}
    for name in folder.sensor_names():
        if name not in sharded_by:
            log.info("the state of %r is left alone: no sensor has that name", name)
        elif shard is not None and not shard.owns(sharded_by[name]):
            owner = shard_of(sharded_by[name], shard.count)
            log.warning("sensor %s belongs to shard %d: move %s there", name, owner, folder.sensors / name)
