"""Drives the daemon's own sensor from a history or a recording."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from softsensor.config import SensorConfig
from softsensor.errors import UserError
from softsensor.events import EndOfData, Input, Readings
from softsensor.history import History
from softsensor.offline.effects import estimate_effects
from softsensor.offline.executor import Advance
from softsensor.offline.replayed import Collector, Replayed
from softsensor.record import Record, Recorder, Relabelling, joined
from softsensor.sensor.sensor import Sensor
from softsensor.state import State
from softsensor.times import format_duration

_INPUTS_PER_PROGRESS_STEP = 256  # a bar need not move more than thirty times a second
# The effects of the inputs are estimated from the last so many parts of so many ticks, which bounds memory.
_PARTS_KEPT, _PART_TICKS = 5, 10_000


class HistoryReplay(Struct, frozen=True):
    config: SensorConfig
    commissioned: State | None
    history: History
    label_delay_ms: int = 0
    with_effects: bool = True

    def count_inputs(self) -> int:
        return len(self.history.stamps(self.config.source_tags))

    def start(self) -> tuple[Sensor, Iterable[Input]]:
        check_label_delay(self.config, self.label_delay_ms)
        readings = self._delayed() if self.label_delay_ms else self.history.readings(self.config.source_tags)
        return Sensor(self.config, self.commissioned), chain(readings, [EndOfData()])

    def _delayed(self) -> Iterator[Readings]:
        """The target's readings keep their stamps, and come that much later."""
        config, delay_ms = self.config, self.label_delay_ms
        formula = config.formulas.get(config.target)
        late = [tag for tag in formula.operands if tag not in config.inputs] if formula else [config.target]
        streams = (
            ((each.time_ms + delay_ms, each) for each in self.history.readings(late)),
            ((each.time_ms, each) for each in self.history.readings(t for t in config.source_tags if t not in late)),
        )
        return (readings for _, readings in heapq.merge(*streams, key=lambda arrival: arrival[0]))


class RecordingReplay(Struct, frozen=True):
    """Stops where the daemon did: ticks that it had not closed stay open."""

    config: SensorConfig
    checkpoint: State
    inputs: list[Input]

    def count_inputs(self) -> int:
        return len(self.inputs)

    def start(self) -> tuple[Sensor, Iterable[Input]]:
        return Sensor(self.config, self.checkpoint), self.inputs


ReplayJob: TypeAlias = HistoryReplay | RecordingReplay


def replay(sensor: Sensor, inputs: Iterable[Input], with_effects: bool = True) -> Replayed:
    """End the inputs with `EndOfData` to close the last ticks."""
    collector, parts = Collector(sensor.config), deque[Record](maxlen=_PARTS_KEPT if with_effects else 0)
    sensor.recorder = recorder = Sensor.recorder_for(sensor.config)
    for item in inputs:
        for output in sensor.feed(item):
            collector.add(output)
        if len(recorder) >= _PART_TICKS:
            _take_part(recorder, parts, collector)
    _take_part(recorder, parts, collector)
    sensor.recorder = None
    effects = estimate_effects(joined(parts), sensor.config.target, sensor.config.inputs) if with_effects else []
    replayed = collector.finish(sensor.view().counters, effects)
    return replace(replayed, relearned=sensor.stale)


def check_label_delay(config: SensorConfig, delay_ms: int) -> None:
    if delay_ms > config.label_wait:
        raise UserError(
            f"sensor {config.name!r} waits {format_duration(config.label_wait)} for a late value, so one that is "
            f"{format_duration(delay_ms)} late would teach it nothing: raise its label_wait"
        )


def _take_part(recorder: Recorder, parts: deque[Record], collector: Collector) -> None:
    parts.append(recorder.record())
    collector.late_readings |= {
        each.time_ms: each.reading for each in recorder.amendments if isinstance(each, Relabelling)
    }
    recorder.clear()


def run_replay(job: ReplayJob, advance: Advance | None = None) -> Replayed:
    """`advance` is given the share of the job done since its last call."""
    sensor, inputs = job.start()
    if advance is not None:
        inputs = _with_progress(inputs, job.count_inputs(), advance)
    if isinstance(job, RecordingReplay):
        return replay(sensor, inputs)
    replayed = replace(replay(sensor, inputs, job.with_effects), label_delay_ms=job.label_delay_ms)
    if job.commissioned is not None and job.commissioned["history_ms"]:
        first_ms, last_ms = job.commissioned["history_ms"]
        is_known = (first_ms <= replayed.time_ms) & (replayed.time_ms <= last_ms)
        return replace(replayed, commissioning_ticks=int(is_known.sum()))
    return replayed


def _with_progress(inputs: Iterable[Input], total: int, advance: Advance) -> Iterator[Input]:
    for count, item in enumerate(inputs, start=1):
        yield item
        if count % _INPUTS_PER_PROGRESS_STEP == 0:
            advance(_INPUTS_PER_PROGRESS_STEP / total)
