"""Adds faults to the user's own history, and sees what the watch makes of them."""

from collections import Counter
from collections.abc import Callable, Iterator
from enum import StrEnum, auto

import numpy as np
from msgspec import Struct

from softsensor.config import SensorConfig
from softsensor.errors import UserError
from softsensor.events import Alarm, AlarmKind, AlarmState
from softsensor.history import History
from softsensor.offline.drill_faults import AddedFault, Shape, between, spoil
from softsensor.offline.ticks import align
from softsensor.sensor.sensor import Sensor, finish
from softsensor.state import Ints, State
from softsensor.times import DAY_MS, HOUR_MS, format_time

MONTH_MS = 30 * DAY_MS
# Without a model that was commissioned on earlier data, the watch learns from this share of the history.
LEARNED_SHARE = 0.3
FEWEST_READINGS = 100
# A fault runs for two days or this many target readings, whichever is longer.
_READINGS_A_TRIAL = 200
# Default sizes, in standard deviations of the tag. A ramp reaches its own at the end of the trial.
_TARGET_STEP, _INPUT_STEP, _RAMP = 1.0, 4.0, 10.0
# An alarm that the untouched history raises this close in time is not the fault's doing.
_COINCIDENT_MS = HOUR_MS


class DrillVerdict(StrEnum):
    NAMED = auto()  # a sensor alarm on the faulty tag
    NOTICED = auto()  # process_drift
    WRONG = auto()  # a sensor alarm on a healthy tag
    MISSED = auto()


class Drill(Struct, frozen=True):
    config: SensorConfig
    commissioned: State | None
    history: History
    starts: int = 4
    tags: tuple[str, ...] = ()  # by default the target and the inputs
    step: float | None = None  # these two apply to `tags`, or by default to the target
    ramp: float | None = None


class Trial(Struct, frozen=True):
    start: str
    sign: int
    verdict: DrillVerdict
    delay_ms: int | None
    message: str


class Outcome(Struct, frozen=True):
    fault: AddedFault
    unit: str
    trials: list[Trial]


class DrillResult(Struct, frozen=True):
    sensor: str
    start: str
    end: str
    commissioned: bool  # whether the watch was the commissioned one
    trial_ms: int
    untouched_ms: int  # of ticks, so without the gaps
    untouched_alarms: dict[AlarmKind, int]
    false_alarms_per_month: dict[AlarmKind, float]
    outcomes: list[Outcome]


class _Start(Struct, frozen=True):
    time_ms: int
    state: State
    ahead: History


def _alarms_raised(sensor: Sensor, history: History) -> Iterator[Alarm]:
    """An excursion is the plant's doing, or the echo of an added fault: neither says whether that was caught."""
    for readings in history.readings(sensor.config.source_tags):
        for output in sensor.feed(readings):
            if (
                isinstance(output, Alarm)
                and output.state is AlarmState.RAISED
                and output.kind is not AlarmKind.EXCURSION
            ):
                yield output


def run_drill(drill: Drill, advance: Callable[[float], None] | None = None) -> DrillResult:
    """`advance` is given the share of the job done since its last call."""
    config, history, advance = drill.config, drill.history, advance or (lambda _: None)
    sensor, stamps, is_commissioned = _prepare(drill)
    trial_ms = _trial_length(drill, stamps)
    usable = stamps[stamps <= stamps[-1] - trial_ms]
    starts = np.unique(usable[((np.arange(drill.starts) + 0.5) / drill.starts * len(usable)).astype(int)]).tolist()

    untouched: list[Alarm] = []
    started = []
    for after_ms, until_ms in zip([stamps[0], *starts], [*starts, stamps[-1]], strict=True):
        untouched += _alarms_raised(sensor, between(history, after_ms, until_ms))
        if until_ms in starts and sensor.is_running:
            started.append(_Start(until_ms, sensor.snapshot(), between(history, until_ms, until_ms + trial_ms)))
        advance(0.5 / (len(starts) + 1))

    faults, outcomes = _faults(drill, trial_ms), []
    for fault in faults:
        signs = (1, -1) if fault.size else (1,)
        trials = [_try(drill, fault, sign, start, untouched) for start in started for sign in signs]
        outcomes.append(Outcome(fault, config.tag(fault.tag).unit, trials))
        advance(0.5 / len(faults))

    counts, untouched_ms = dict(Counter(alarm.kind for alarm in untouched)), max(sensor.ticks, 1) * config.period
    monthly = {kind: count * MONTH_MS / untouched_ms for kind, count in counts.items()}
    span = format_time(int(stamps[0])), format_time(int(stamps[-1]))
    return DrillResult(config.name, *span, is_commissioned, trial_ms, untouched_ms, counts, monthly, outcomes)


def _prepare(drill: Drill) -> tuple[Sensor, Ints, bool]:
    """A sensor, the times of the target's readings that are new to it, and whether it is the commissioned one.

    Its limits would be quiet by construction on a history that it has learned.
    """
    config = drill.config
    stamps = drill.history.stamps(config.sources_of([config.target]))
    if len(stamps) < FEWEST_READINGS:
        raise UserError(
            f"a drill needs {FEWEST_READINGS} readings of {config.target!r}, not {len(stamps)}: export more"
        )
    if drill.commissioned is not None:
        unseen = stamps[stamps > drill.commissioned["history_ms"][1]]
        if len(unseen) >= max(LEARNED_SHARE * len(stamps), FEWEST_READINGS):
            return Sensor(config, drill.commissioned, predicts=False), unseen, True
    split = int(LEARNED_SHARE * len(stamps))
    sensor = Sensor(config, predicts=False)
    finish(sensor.vet(align(between(drill.history, -(2**62), int(stamps[split])), config)))
    return sensor, stamps[split:], False


def _trial_length(drill: Drill, stamps: Ints) -> int:
    length_ms = max(2 * DAY_MS, _READINGS_A_TRIAL * max(int(np.median(np.diff(stamps))), drill.config.period))
    if drill.ramp is not None:
        spread = max(_spread(drill, tag) for tag in drill.config.sources_of(drill.tags or [drill.config.target]))
        length_ms = max(length_ms, int(min(_RAMP * spread / drill.ramp * HOUR_MS, 12 * MONTH_MS)))
    return min(length_ms, int(stamps[-1] - stamps[0]) // 2)


def _spread(drill: Drill, tag: str) -> float:
    values = drill.history.tags[drill.history.find(tag)].values
    return float(values.std()) if len(values) else 0.0


def _faults(drill: Drill, trial_ms: int) -> list[AddedFault]:
    config, faults = drill.config, []
    for tag in config.sources_of(drill.tags or (config.target, *config.inputs)):
        spread = _spread(drill, tag)
        is_sized = bool(drill.tags) or tag == config.target
        step = (is_sized and drill.step) or _round(spread * (_TARGET_STEP if tag == config.target else _INPUT_STEP))
        ramp = is_sized and (drill.ramp or _round(_RAMP * spread * HOUR_MS / trial_ms))
        faults += [AddedFault(shape, tag, size) for shape, size in ((Shape.STEP, step), (Shape.RAMP, ramp)) if size]
        faults += [AddedFault(Shape.FREEZE, tag), AddedFault(Shape.DROPOUT, tag)]
    return faults


def _round(size: float) -> float:
    return float(f"{size:.2g}")


def _try(drill: Drill, fault: AddedFault, sign: int, start: _Start, untouched: list[Alarm]) -> Trial:
    """The first alarm that the fault causes decides."""
    sensor, stamps = Sensor(drill.config, start.state, predicts=False), start.ahead.stamps([fault.tag])
    start_ms = int(stamps[0]) if len(stamps) else start.time_ms
    for alarm in _alarms_raised(sensor, spoil(start.ahead, fault, sign, start_ms)):
        if alarm.kind is AlarmKind.UNFAMILIAR_OPERATION or any(_coincide(alarm, other) for other in untouched):
            continue
        verdict = DrillVerdict.NAMED if fault.tag in drill.config.sources_of([alarm.tag]) else DrillVerdict.WRONG
        if alarm.kind is AlarmKind.PROCESS_DRIFT:
            verdict = DrillVerdict.NOTICED
        return Trial(format_time(start_ms), sign, verdict, max(alarm.time_ms - start_ms, 0), alarm.message)
    return Trial(format_time(start_ms), sign, DrillVerdict.MISSED, None, "")


def _coincide(alarm: Alarm, other: Alarm) -> bool:
    return (alarm.kind, alarm.tag) == (other.kind, other.tag) and abs(alarm.time_ms - other.time_ms) <= _COINCIDENT_MS
