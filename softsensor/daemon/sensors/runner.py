"""One sensor under supervision: whatever goes wrong in it stays with it."""

import logging
import math
import time
import traceback
from collections.abc import Callable, Iterator
from typing import TypeVar

from softsensor.config import SensorConfig
from softsensor.daemon.clock import wall_ms
from softsensor.daemon.sensors.startup import InitialState, choose_initial_state, settings_digest
from softsensor.errors import UserError
from softsensor.events import Input, Output, Pending, Prediction, Readings, SensorView, Silence
from softsensor.record import Record
from softsensor.sensor.sensor import Sensor, finish
from softsensor.state import State
from softsensor.storage.checkpoints import Checkpoint, Checkpoints
from softsensor.storage.crash_marker import CrashMarker
from softsensor.storage.folder import StateFolder
from softsensor.storage.format1 import UNRECORDED
from softsensor.storage.format1.journal import record_journal
from softsensor.storage.journal import Journal
from softsensor.storage.record import RecordStore
from softsensor.storage.statefile import DamagedState
from softsensor.times import LATEST_MS, format_time

log = logging.getLogger(__name__)

Result = TypeVar("Result")

# This many crashes with no prediction between them: the fault is not in one input.
CRASHES_TO_STOP = 20
# Feeding this many inputs takes about as long as one tick.
_INPUTS_PER_TICK = 30
_MOST_UNRECORDED_TICKS = 10_000  # a week of minutes, in 5 MB


class FeedLiveness:
    """Tells a live feed from one whose time stands still or has gone back, which talks but gives no predictions."""

    def __init__(self, last_tick_ms: int | None) -> None:
        self.readings = 0
        self.new_readings = 0  # the readings that moved the sensor on
        self._newest_ms = -math.inf if last_tick_ms is None else last_tick_ms

    def take(self, item: Input, outputs: list[Output]) -> bool:
        """Returns whether this input, which gave these outputs, shows a live feed."""
        ticks = [output.time_ms for output in outputs if isinstance(output, Prediction)] if outputs else None
        is_new = False
        if isinstance(item, Readings):
            is_new = item.time_ms > self._newest_ms or bool(ticks)
            self._newest_ms = max(self._newest_ms, item.time_ms)
            self.new_readings += is_new
            self.readings += 1
        if ticks:
            # Each tick sets the mark anew, so a stamp far in the future hides the others only until then.
            self._newest_ms = ticks[-1]
        return is_new


class Runner:
    """Once `failure` is set, it does nothing more until the daemon restarts."""

    _sensor: Sensor
    _model: str  # the digest of the commissioned model that it began with

    def __init__(self, config: SensorConfig, folder: StateFolder, journal: Journal) -> None:
        self.config = config
        self.name = config.name
        self.checkpoints = Checkpoints(folder.sensors / config.name)
        self._recorder = Sensor.recorder_for(config)
        self.store = RecordStore(self.checkpoints.folder, self._recorder)
        self.failure: str | None = None
        self.started_from = ""
        self.kept: list[str] = []  # the sections of its state that it started with
        self.rebuilt: dict[str, str] = {}  # and those that it learned again, with the reason
        self.relearning: float | None = None  # the share that is done
        self.is_behind = False  # its inputs wait in the journal
        self.position = journal.end  # every batch up to here has been fed
        self.saved_position = self.saved_ms = 0  # of the last checkpoint, or of the last attempt at one
        self.recorded_ms = wall_ms()
        self.silent = False
        self.by_exception = False
        self.liveness = FeedLiveness(None)
        self.unsaved_ticks = 0.0  # the work that a crash now would have to repeat
        self.must_save = False
        self.set_aside = 0
        self._journal = journal
        self._settings = settings_digest(config)
        self._crashes = 0
        self._work: Iterator[float] = iter(())
        self.contain(lambda: self._start(folder))

    def feed(self, position: int, inputs: list[Input], crash_marker: CrashMarker | None = None) -> list[Output]:
        """An input that raises is set aside, and the sensor is rebuilt as if that input had never come."""
        while self.failure is None:
            outputs: list[Output] = []
            for number, item in self._journal.usable(position, self.name, inputs):
                if crash_marker is not None and not crash_marker.enter(position, self.name, number):
                    self._set_aside(position, number, item, "the process died on it again and again")
                    continue
                try:
                    outputs += self._feed_one(item)
                except Exception:
                    self._set_aside(position, number, item, traceback.format_exc())
                    self.contain(self._rebuild)
                    break
            else:
                self._note_progress(position, len(inputs), outputs)
                return outputs
        return []

    def pending(self) -> Pending | None:
        return None if self.is_behind else self.contain(lambda: self._sensor.pending())

    def view(self) -> SensorView | None:
        return self.contain(lambda: self._sensor.view())

    def relearn_until(self, deadline: float) -> None:
        """By the monotonic clock. Once it is done, `relearning` is None."""

        def work() -> None:
            for share in self._work:
                self.relearning = min((self.relearning or 0.0) + share, 1.0)
                if time.monotonic() >= deadline:
                    return
            self.relearning, self.must_save = None, True

        self.contain(work)

    def save(self) -> None:
        """Call it when the outputs of all that it has been fed are safe. Raises OSError."""
        if not self.is_behind:
            self.position = self._journal.end
        self.saved_position, self.saved_ms, self.unsaved_ticks, self.must_save = self.position, wall_ms(), 0, False
        self.write_record()  # first, since the ticks before a checkpoint are not fed again
        state = self.contain(lambda: self._sensor.snapshot())
        if state is not None:
            self._write_checkpoint(state)

    def write_record(self) -> None:
        """Raises OSError while the journal can still make up for it. A sensor can run without its record."""
        self.recorded_ms = wall_ms()
        try:
            try:
                self.store.flush(self.config)
            except DamagedState:
                self.store.set_aside_if_damaged()
                self.store.flush(self.config)
        except Exception as error:
            if isinstance(error, OSError) and len(self._recorder) < _MOST_UNRECORDED_TICKS:
                raise
            log.exception("sensor %s: %d ticks are missing from its record", self.name, len(self._recorder))
            self._recorder.clear()

    def contain(self, work: Callable[[], Result]) -> Result | None:
        """If the work raises, this sensor stops and the others go on."""
        if self.failure is None:
            try:
                return work()
            except Exception as error:
                is_expected = isinstance(error, UserError | OSError)
                self.failure = str(error) if is_expected else f"a fault in softsensor: {error!r}"
                log.error("sensor %s is stopped: %s", self.name, self.failure, exc_info=not is_expected)
        return None

    def _write_checkpoint(self, state: State) -> None:
        ours = (self._journal.id, self.position, self.saved_ms, self._settings, self._model)
        self.checkpoints.write(Checkpoint(*ours, self.silent, self.by_exception, state))

    def _restore(self, state: State) -> None:
        self._sensor = Sensor(self.config, recorder=self._recorder)
        self._sensor.restore(state)

    def _start(self, folder: StateFolder) -> None:
        self.store.set_aside_if_damaged()
        initial = choose_initial_state(self.config, self.checkpoints, self.store, folder.archive)
        self.started_from, self._model, checkpoint = initial.source, initial.model, initial.checkpoint
        self._restore(initial.state)
        self._plan_relearning(initial)
        if checkpoint is not None:
            self._recall_feed(checkpoint)
        if checkpoint is not None and checkpoint.journal == self._journal.id and checkpoint.position <= self.position:
            self._resume(checkpoint)
        else:
            self._join_journal(initial)
        self.checkpoints.open()

    def _plan_relearning(self, initial: InitialState) -> None:
        sensor, span_ms = self._sensor, self.store.span_ms()
        if initial.source != "cold start":
            self.kept = [name for name in ("facts", "model", "watch") if name in initial.state.keys() - sensor.stale]
            self.rebuilt = dict(sensor.stale)
        for name, reason in self.rebuilt.items():
            kept = ", ".join(["record", *self.kept])
            log.info("sensor %s learns its %s again, since %s; it keeps its %s", self.name, name, reason, kept)
        through_ms = -math.inf if sensor.stale else initial.state.get("learned_through_ms", math.inf)
        if UNRECORDED in initial.state or (span_ms is not None and span_ms[1] > through_ms):
            self.relearning, self.is_behind, self._work = 0.0, True, self._relearn(UNRECORDED in initial.state)
        elif sensor.must_relearn:
            finish(sensor.relearn(Record.blank(self.config.all_tags, self.config.period, ())))

    def _relearn(self, from_journal: bool) -> Iterator[float]:
        """It changes no checkpoint, so after a kill it simply begins again."""
        if from_journal:
            yield from record_journal(self.config, self.checkpoints, self._journal, self.position, self.store)
        if self._sensor.must_relearn:
            record = yield from self.store.to_learn(self.config, self._sensor.last_tick_ms or LATEST_MS)
            yield from self._sensor.relearn(record)
            log.info("sensor %s has learned from its record of %d ticks", self.name, len(record))

    def _recall_feed(self, checkpoint: Checkpoint) -> None:
        self.silent, self.by_exception = checkpoint.silent, checkpoint.by_exception
        self.liveness = FeedLiveness(self._sensor.last_tick_ms)

    def _resume(self, checkpoint: Checkpoint) -> None:
        self.position = self.saved_position = checkpoint.position
        self.saved_ms = checkpoint.wall_ms
        self.must_save = (checkpoint.settings, checkpoint.model) != (self._settings, self._model)
        if checkpoint.settings != self._settings and not self.rebuilt:
            log.info("sensor %s has new settings, and keeps what it has learned", self.name)
        if checkpoint.position < self._journal.start and not self.checkpoints.closed:
            self._warn_of_gap(checkpoint, "the journal no longer reaches back to it")

    def _join_journal(self, initial: InitialState) -> None:
        if initial.checkpoint is not None and not self.checkpoints.closed:
            self._warn_of_gap(initial.checkpoint, "its last daemon did not stop cleanly, and that journal is not here")
        # The second is a fallback that belongs to this journal too.
        self.saved_position, self.saved_ms = self.position, wall_ms()
        state = initial.state if self.relearning is not None else self._sensor.snapshot()
        self._write_checkpoint(state)
        self._write_checkpoint(state)

    def _warn_of_gap(self, checkpoint: Checkpoint, why: str) -> None:
        when = format_time(checkpoint.wall_ms)
        log.warning("sensor %s lacks any readings that followed its checkpoint of %s: %s", self.name, when, why)

    def _feed_one(self, item: Input) -> list[Output]:
        outputs = self._sensor.feed(item)
        if isinstance(item, Silence):
            self.silent = True
        elif self.liveness.take(item, outputs):
            self.silent = False
        if isinstance(item, Readings):
            self.by_exception = item.by_exception or self._sensor.feed_is_compressed
        return outputs

    def _note_progress(self, position: int, input_count: int, outputs: list[Output]) -> None:
        self.position = position
        self.unsaved_ticks += len(outputs) + input_count / _INPUTS_PER_TICK
        if self._crashes and any(isinstance(output, Prediction) for output in outputs):
            self._crashes = 0

    def _set_aside(self, position: int, number: int, item: Input, reason: str) -> None:
        log.error("sensor %s: set aside the input %.1000r: %s", self.name, item, reason)
        self._journal.set_aside(position, self.name, number, reason)
        self.set_aside += 1
        self._crashes += 1
        self.must_save = True

    def _rebuild(self) -> None:
        """The exception may have left the sensor half changed."""
        if self._crashes >= CRASHES_TO_STOP:
            raise UserError(f"it failed on {CRASHES_TO_STOP} inputs without giving a prediction: see the log")
        checkpoint = self.checkpoints.newest()
        if checkpoint is None or checkpoint.journal != self._journal.id:
            raise UserError("it has no sound checkpoint to go back to: restart the daemon")
        self._restore(checkpoint.sensor)
        if self._sensor.must_relearn:
            raise UserError("its checkpoint is from before the last edit: restart the daemon")
        self._recall_feed(checkpoint)
        for position, batch in self._journal.read(checkpoint.position, {self.name}):
            if position > self.position:
                break
            for _, item in self._journal.usable(position, self.name, batch.get(self.name, [])):
                self._feed_one(item)
