"""A recording: each sensor's state at some moment, and every input since. Replaying it repeats what happened."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec import Struct

from softsensor.errors import UserError
from softsensor.events import Input
from softsensor.state import State
from softsensor.storage.checkpoints import Checkpoint, Checkpoints
from softsensor.storage.database import Database, explained_failures
from softsensor.storage.folder import StateFolder
from softsensor.storage.journal import Journal, decode_inputs
from softsensor.storage.record import RecordStore
from softsensor.storage.spells import LEARNED_TICKS, bounded
from softsensor.storage.statefile import DamagedState, read_state, write_state


class Recorded(Struct, frozen=True):
    state: State
    inputs: list[Input]


class Exported(Struct, frozen=True):
    sensor: str
    since_ms: int  # by the wall clock
    input_count: int
    set_aside_count: int


def read_recording(path: Path) -> dict[str, Recorded]:
    stored = read_state(path)
    if "recording" not in stored:
        raise UserError(f"{path} is a model or a checkpoint, not a recording: make one with `softsensor export`")
    return {
        name: Recorded(part["state"], [item for chunk in part["inputs"] for item in decode_inputs(chunk)])
        for name, part in stored["recording"].items()
    }


def export_recording(folder: StateFolder, sensors: Sequence[str], out: Path, whole: bool = False) -> list[Exported]:
    """Works beside a running daemon. Without `whole`, a sensor's part starts at its last change of settings."""
    if not folder.journal.is_file():
        raise UserError(f"{folder.path} holds no daemon's state: check --state")
    if unknown := [name for name in sensors if name not in folder.sensor_names()]:
        raise UserError(f"{folder.path} has no sensor {unknown[0]!r}: choose from {', '.join(folder.sensor_names())}")
    with (
        explained_failures(folder.journal),
        closing(Database(folder.journal, read_only=True)) as database,
        database.transaction(),
    ):
        journal = Journal(database)
        found = {name: _start_of(folder, name, journal, whole) for name in sensors or folder.sensor_names()}
        starts = {name: start for name, start in found.items() if start is not None}
        if not starts:
            raise UserError(f"{folder.path} has nothing to export: no checkpoint there belongs to its journal")
        parts = _gather(journal, starts)
    for name, part in parts.items():
        part["state"] = _with_record(part["state"], RecordStore(folder.sensors / name))
    write_state(out, {"recording": parts})
    return [Exported(name, starts[name].wall_ms, part["count"], len(part["set_aside"])) for name, part in parts.items()]


def _start_of(folder: StateFolder, name: str, journal: Journal, whole: bool) -> Checkpoint | None:
    return next(possible_starts(Checkpoints(folder.sensors / name), journal, whole), None)


def possible_starts(checkpoints: Checkpoints, journal: Journal, whole: bool) -> Iterator[Checkpoint]:
    files = checkpoints.files
    changes = [index for index in range(1, len(files)) if files[index].series != files[index - 1].series]
    for file in files if whole or not changes else files[changes[-1] :]:
        try:
            checkpoint = file.read()
        except (DamagedState, FileNotFoundError):  # or thinned away just now
            continue
        if checkpoint.journal == journal.id and checkpoint.position >= journal.start:
            yield checkpoint


def _with_record(state: State, store: RecordStore) -> State:
    """So that the recording can be replayed under an edited configuration, or by a later release."""
    closed_ms = state.get("aligner", {}).get("closed_ms")
    record = None if closed_ms is None else store.read(last_ms=closed_ms)
    return state if record is None else state | {"record": bounded(record, LEARNED_TICKS).to_state()}


def _gather(journal: Journal, starts: dict[str, Checkpoint]) -> dict[str, State]:
    """Inputs stay encoded, which takes a tenth of the memory."""
    parts: dict[str, State] = {
        name: {"state": start.sensor, "inputs": [], "count": 0, "set_aside": []} for name, start in starts.items()
    }
    for position, batch in journal.read(min(start.position for start in starts.values()), set(starts)):
        for name, inputs in batch.items():
            if position > starts[name].position:
                usable = dict(journal.usable(position, name, inputs))
                part = parts[name]
                part["inputs"].append(msgspec.msgpack.encode(list(usable.values())))
                part["count"] += len(usable)
                part["set_aside"] += [msgspec.msgpack.encode(item) for n, item in enumerate(inputs) if n not in usable]
    return parts
