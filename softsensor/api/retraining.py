"""Candidates for a configuration's sensors: training them, and scoring them beside the running ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec import structs

from softsensor.api.sensor import SoftSensor, carried_record
from softsensor.api.switching import candidates_in, shadows_of
from softsensor.config import SensorConfig
from softsensor.daemon.control.server import flush_records
from softsensor.errors import UserError
from softsensor.history import History
from softsensor.offline.commissioning.files import ConfigFile, write_config
from softsensor.offline.comparison import CandidateResult, Contender, judge
from softsensor.offline.executor import Advance, run_jobs
from softsensor.offline.recorded import completed, read_published, span_to_read, trusted_history
from softsensor.offline.replay import HistoryReplay, run_replay
from softsensor.offline.summary import sound_readings
from softsensor.record import UNPUBLISHED, Record
from softsensor.state import Floats
from softsensor.storage.folder import StateFolder
from softsensor.storage.record import read_record
from softsensor.storage.statefile import encode_state, read_commissioned
from softsensor.times import DAY_MS, format_time

# The end of the daemon's record is held back for `compare`. Nothing is lost: a switch learns it afterwards.
_HELD_BACK_SHARE, _MOST_HELD_BACK_MS = 0.25, 7 * DAY_MS


@dataclass(frozen=True)
class RowSources:
    """Where readings come from: history files, the daemon's record, or both."""

    files: History | None
    state: Path | None
    within: Callable[[History], History]  # takes the times that the user chose


def training_rows(sensor: SensorConfig, rows: RowSources, hold_back_ms: int | None) -> tuple[History, int | None]:
    """The rows, and the time from which some were held back. By default they are those that the model carries."""
    record = None
    if rows.state is not None:
        folder = StateFolder(rows.state)
        flush_records(folder)
        record = read_record(folder, sensor.name, *span_to_read(folder, sensor.name, rows.within))
    if rows.files is not None:
        history = rows.files if record is None else rows.within(completed(rows.files, trusted_history(record)))
    elif record := record or carried_record(read_commissioned(sensor)):
        history = rows.within(trusted_history(record))
    else:
        raise UserError(f"{sensor.name!r} has no model with a record: give a history, or the daemon's --state")
    stamps_ms = history.stamps(history.tags)
    if hold_back_ms is not None:
        held_ms = stamps_ms[stamps_ms > stamps_ms.max(initial=0) - hold_back_ms]
    elif record is not None and len(served_ms := record.time_ms[record.quality != UNPUBLISHED]):
        share_ms = served_ms[int((1 - _HELD_BACK_SHARE) * len(served_ms))]
        held_ms = stamps_ms[stamps_ms >= max(share_ms, served_ms[-1] - _MOST_HELD_BACK_MS)]
    else:
        held_ms = stamps_ms[:0]
    if len(held_ms) and len(held_ms) == len(stamps_ms):
        raise UserError(f"all the readings of {sensor.name!r} would be held back: give a shorter --hold-back")
    return (history.between(None, int(held_ms[0])), int(held_ms[0])) if len(held_ms) else (history, None)


def write_candidates(file: ConfigFile, candidates: Sequence[SoftSensor], out: Path) -> list[Path]:
    """A copy of the configuration, comments and all, with these sensors in place of the running ones."""
    running = {one.name: one for one in file.running()}
    new = {one.config.name: one.succeeding(running[one.config.name], file) for one in candidates}
    sensors = [new[name].config if name in new else one for name, one in running.items()]
    models = {name: bytes(encode_state(model)) for name, one in new.items() if (model := one.model()) is not None}
    return write_config(out, sensors, models, file)


@dataclass(frozen=True)
class Contest:
    """One running sensor and its candidates. Each is what it published, or a replay that is still to be run."""

    contenders: list[tuple[str, Record | HistoryReplay]]

    @property
    def jobs(self) -> list[HistoryReplay]:
        return [entry for _, entry in self.contenders if isinstance(entry, HistoryReplay)]


def plan_contests(
    path: Path, candidate_paths: Sequence[Path], names: Sequence[str], rows: RowSources, label_delay_ms: int | None
) -> list[Contest]:
    """A candidate is a file or a shadow. With the daemon's state, those that ran are judged by what they published."""
    if rows.files is None and rows.state is None:
        raise UserError("give a history or the daemon's --state to compare on")
    file = ConfigFile.read(path)
    running = file.running(names)
    offers = {str(one): candidates_in(one, running) for one in candidate_paths}
    shadows, contests = shadows_of(file, running), []
    for sensor in running:
        live = [sensor, *([shadows[sensor.name]] if sensor.name in shadows else [])]
        offered = [(label, found[sensor.name]) for label, found in offers.items() if sensor.name in found]
        if len(live) + len(offered) > 1:
            contests.append(_contest(live, offered, rows, label_delay_ms))
    if not contests:
        raise UserError(f"there is nothing to compare with: {path} has no shadow, so name a file with --candidate")
    return contests


def run_contests(contests: Sequence[Contest], scheduler: str | None, advance: Advance) -> list[CandidateResult]:
    replays = run_jobs(run_replay, [job for contest in contests for job in contest.jobs], scheduler, advance)
    results = []
    for contest in contests:
        contenders: list[Contender] = []
        readings: list[Floats] = []
        for label, entry in contest.contenders:
            if isinstance(entry, Record):
                contenders.append(Contender.of_record(label, entry))
                readings.append(_sound_in(entry))
            else:
                contenders.append(Contender.of_replay(label, replayed := next(replays)))
                readings.append(sound_readings(replayed))
        results += judge(contenders[0], readings[0], contenders[1:])
    return results


def _sound_in(record: Record) -> Floats:
    """A corrected reading is partly the running sensor's own opinion, so it judges nobody."""
    return np.where(record.trusted[:, 0] == record.measured, record.measured, np.nan)


def _contest(
    live: list[SensorConfig], offered: list[tuple[str, SensorConfig]], rows: RowSources, label_delay_ms: int | None
) -> Contest:
    if rows.state is None:
        assert rows.files is not None
        entries = [(one.name, one) for one in live] + offered
        return Contest([(label, _unseen(label, one, rows.files, label_delay_ms or 0)) for label, one in entries])
    folder = StateFolder(rows.state)
    flush_records(folder)
    records = [read_published(folder, one.name, rows.within) for one in live]
    history = rows.within(trusted_history(records[0]))
    if offered and label_delay_ms is None and records[0].fresh[:, 0].mean() < 0.5:
        raise UserError(
            f"{live[0].target!r} is read now and then, as a laboratory value is, and a candidate must not learn it "
            'sooner than the running sensor could: add --label-delay with how late it comes, or with "0s"'
        )
    records[0] = records[0].rows(np.isin(records[0].time_ms, history.stamps(history.tags)))
    if rows.files is not None:  # for an input that the record lacks
        history = completed(history, rows.files)
    published: list[tuple[str, Record | HistoryReplay]] = [
        (one.name, its) for one, its in zip(live, records, strict=True)
    ]
    return Contest(published + [(label, _unseen(label, one, history, label_delay_ms or 0)) for label, one in offered])


def _unseen(label: str, config: SensorConfig, history: History, label_delay_ms: int) -> HistoryReplay:
    """A replay of the rows that follow those that the model was trained on."""
    model = read_commissioned(config)
    seen_ms = model["history_ms"][1] if model and model.get("history_ms") else None
    if seen_ms is not None and history.stamps(config.source_tags).max(initial=seen_ms) <= seen_ms:
        raise UserError(
            f"{label} was trained up to {format_time(seen_ms)}, and no reading is later: "
            "compare on a later history, retrain with --hold-back, or try it with `softsensor shadow`"
        )
    rows = history.between(None if seen_ms is None else seen_ms + 1)
    return structs.replace(SoftSensor(config, model).replay_job(rows, label_delay_ms), with_effects=False)
