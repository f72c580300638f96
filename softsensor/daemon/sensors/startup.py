"""Decides what a sensor starts from: its checkpoint, its commissioned model, its record, or nothing."""

import hashlib
import logging
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from softsensor.config import SensorConfig
from softsensor.daemon.clock import wall_ms
from softsensor.errors import UserError
from softsensor.events import AlarmKind
from softsensor.record import Record
from softsensor.sensor.sections import with_model
from softsensor.sensor.sensor import Sensor
from softsensor.state import State
from softsensor.storage.checkpoints import Checkpoint, Checkpoints
from softsensor.storage.format1 import UNRECORDED
from softsensor.storage.record import RecordStore
from softsensor.storage.statefile import read_commissioned

log = logging.getLogger(__name__)

_DRIFTS = (AlarmKind.SENSOR_DRIFT, AlarmKind.PROCESS_DRIFT)


class InitialState(NamedTuple):
    source: str  # what it comes from, in the words of the sensor's status
    state: State
    model: str  # the digest of the commissioned model
    checkpoint: Checkpoint | None = None


def settings_digest(config: SensorConfig) -> str:
    return _digest(repr(replace(config, commissioned=None)).encode())


def choose_initial_state(
    config: SensorConfig, checkpoints: Checkpoints, store: RecordStore, archive: Path
) -> InitialState:
    had_files, checkpoint = bool(checkpoints.files), checkpoints.newest()
    if checkpoint is not None and checkpoint.sensor["target"] == config.target:
        if UNRECORDED in checkpoint.sensor:
            checkpoints.copy_newest(archive, wall_ms())
        return _resumed(config, checkpoint, store)
    model = _usable_model(config)  # nothing is moved until there is something to take its place
    if checkpoint is not None:
        place = checkpoints.archive(archive, wall_ms())
        log.warning("sensor %s has another target; the state that it had is kept in %s", config.name, place)
        if _bring_back(config, checkpoints, archive):
            return choose_initial_state(config, checkpoints, store, archive)
    elif had_files:
        log.error("sensor %s: all its checkpoints are damaged, so its alarms and orders are lost", config.name)
    if model is None:
        return InitialState("record" if store.span_ms() else "cold start", {"target": config.target}, "")
    _take_record(model, store, config)
    if config.shadow_of is not None:  # what happened since its history ended is in the running sensor's record
        for piece in RecordStore(checkpoints.folder.with_name(config.shadow_of)).pieces(model["history_ms"][1] + 1):
            store.take_in(piece.unpublished(), config)
    state = with_model({"target": config.target}, model, keep_watch=False)
    return InitialState("commissioned model", state, _model_digest(config))


def _bring_back(config: SensorConfig, checkpoints: Checkpoints, archive: Path) -> bool:
    """The state that the sensor had when it last had this target."""
    for place in checkpoints.archived(archive):
        earlier = Checkpoints(place).newest() if RecordStore(place).path.exists() else None
        if earlier is not None and earlier.sensor["target"] == config.target:
            checkpoints.bring_back(place)
            log.info("sensor %s goes on from the state that was kept in %s", config.name, place)
            return True
    return False


def _resumed(config: SensorConfig, checkpoint: Checkpoint, store: RecordStore) -> InitialState:
    try:
        digest = _model_digest(config)
        model = None if digest == checkpoint.model else _usable_model(config)
    except (OSError, UserError) as error:
        log.warning("sensor %s goes on from its checkpoint; its commissioned model is unusable: %s", config.name, error)
        model = None
    if model is None:
        return InitialState("checkpoint", checkpoint.sensor, checkpoint.model, checkpoint)
    _take_record(model, store, config)
    state = with_model(checkpoint.sensor, model, _keeps_watch(config, checkpoint.sensor, model))
    return InitialState("commissioned model", state, digest, checkpoint)


def _keeps_watch(config: SensorConfig, running: State, model: State) -> bool:
    """A newer history is a new baseline, unless that would hide a drift that the running watch has found."""
    sensor = Sensor(config)
    sensor.restore(running)
    is_older = sensor.history_ms is not None and model["history_ms"][1] <= sensor.history_ms[1]
    return is_older or any(alarm.kind in _DRIFTS for alarm in sensor.view().alarms)


def _usable_model(config: SensorConfig) -> State | None:
    model = read_commissioned(config)
    if model is not None:
        sensor = Sensor(config)
        sensor.restore(model)
        sensor.record_in(model)
    return model


def _take_record(model: State, store: RecordStore, config: SensorConfig) -> None:
    if "record" in model:
        store.take_in(Record.from_state(model["record"]), config)


def _model_digest(config: SensorConfig) -> str:
    return _digest(Path(config.commissioned).read_bytes()) if config.commissioned else ""


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
