"""Decides when sensors are checkpointed, and how much of the journal can go.

The outbox is saved before any checkpoint, because the batches before a checkpoint are not fed again.
"""

from collections.abc import Callable
from contextlib import suppress

from softsensor.config.daemon import DaemonConfig
from softsensor.daemon.clock import wall_ms
from softsensor.daemon.counters import Counters
from softsensor.daemon.memory import release_freed_memory
from softsensor.daemon.sensors.runner import Runner
from softsensor.storage.journal import Journal
from softsensor.times import HOUR_MS, MINUTE_MS

# A checkpoint bounds the work of recovery, and lets the journal shrink.
CHECKPOINT_TICKS = 1000
# So that a slow sensor has recent starts for a recording too.
_CHECKPOINT_MS = 6 * HOUR_MS
# The journal must reach back past the two newest checkpoints, and still keep within its limit.
_CHECKPOINTS_PER_JOURNAL = 8
# Each write costs flash some 30 kB, however little it adds. A command that reads the record asks for one first.
_RECORD_MS = 15 * MINUTE_MS
# The rest of the journal's limit is for what arrives between checkpoints.
_RECORDING_SHARE = 0.75


class Checkpointer:
    def __init__(
        self,
        config: DaemonConfig,
        journal: Journal,
        runners: dict[str, Runner],
        save_outbox: Callable[[], None],
        counters: Counters,
    ) -> None:
        self._config = config
        self._journal = journal
        self._runners = runners
        self._save_outbox = save_outbox
        self._counters = counters
        self._due: dict[str, Runner] = {}
        self._unrecorded: list[Runner] = []
        self._prune_to = 0

    @property
    def has_maintenance(self) -> bool:
        return bool(self._due or self._unrecorded) or self._journal.start < self._prune_to

    def note_work(self, runner: Runner) -> None:
        if runner.must_save or runner.unsaved_ticks >= CHECKPOINT_TICKS:
            self._due[runner.name] = runner

    def plan_maintenance(self) -> None:
        """Looks at every sensor, so call it about once a second."""
        most_bytes, now_ms = self._config.journal_bytes / _CHECKPOINTS_PER_JOURNAL, wall_ms()
        for runner in self._runners.values():
            behind = self._journal.end - runner.saved_position
            is_old = abs(now_ms - runner.saved_ms) > _CHECKPOINT_MS
            if runner.failure is None and not runner.is_behind and (behind > most_bytes or (behind and is_old)):
                self._due[runner.name] = runner
        self._unrecorded = [
            runner
            for runner in self._runners.values()
            if runner.store.recorder and abs(now_ms - runner.recorded_ms) > _RECORD_MS
        ]
        self._prune_to = min(map(self._needs_journal_from, self._runners.values()), default=self._journal.end)

    def maintain_step(self) -> None:
        """One at a time, so that no message waits behind many."""
        if self._due:
            self.save(self._due.pop(next(iter(self._due))))
            if not self._due:
                release_freed_memory()
        elif self._unrecorded:
            with suppress(OSError):  # the next checkpoint tries again, and says so
                self._unrecorded.pop().write_record()
        if self._journal.start < self._prune_to:
            self._journal.prune_towards(self._prune_to)

    def save(self, runner: Runner) -> bool:
        if runner.failure is not None or runner.relearning is not None:
            return False
        self._save_outbox()
        try:
            runner.save()
            runner.checkpoints.thin(self._config.journal_bytes * _RECORDING_SHARE, self._config.recording)
        except OSError as error:
            complaint = "cannot write a checkpoint in %s: %s; the earlier ones and the journal still hold everything"
            self._counters.count("failed_checkpoints", complaint, runner.checkpoints.folder, error.strerror)
            return False
        return runner.failure is None

    def close(self, runner: Runner) -> None:
        """Leaves the sensor's folder complete in itself."""
        if runner.failure is None and not runner.is_behind:
            is_saved = not runner.must_save and runner.checkpoints.files[-1].position == self._journal.end
            if (is_saved and not runner.store.recorder) or self.save(runner):
                runner.checkpoints.close()

    def _needs_journal_from(self, runner: Runner) -> int:
        """A stopped sensor can catch up after a restart, but may not let the journal outgrow its limit."""
        oldest = min((file.position for file in runner.checkpoints.files), default=self._journal.end)
        if runner.failure is not None:
            return max(oldest, self._journal.end - self._config.journal_bytes)
        return oldest
