"""Which of a history's tags can serve as inputs for a target, and what the engineer should know about the rest."""

import shlex
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from softsensor.config.sensor import MAX_TAGS, Bounds
from softsensor.errors import UserError
from softsensor.history import History, Series
from softsensor.history.wording import counted
from softsensor.offline.audit import likely_sentinels
from softsensor.sensor.held import HOLD_INTERVALS
from softsensor.watch.operation import running_bounds
from softsensor.watch.roles import are_twins

LEAST_TARGET_READINGS = 12  # so that a few are left to hold out
_LEAST_INPUT_READINGS = 3  # it takes two intervals to have a usual one
_COMPARED_READINGS = 20_000  # more would not move a correlation's second decimal
# A copy in another unit agrees almost exactly.
_COPY_CORRELATION = 0.99999
# A counter rises this many times for each time that it is reset. No measurement with noise does.
_RISES_A_RESET = 20


@dataclass
class Survey:
    history: History  # the target, then the usable tags, without sentinels
    candidates: list[str]
    copies: list[str]
    twins: list[str]  # those that are second instruments on the target
    operating: dict[str, Bounds]  # if the history has stops
    notes: list[str] = field(default_factory=list)


class _Likeness(NamedTuple):
    correlation: float  # its size
    is_twin: bool = False

    @property
    def is_copy(self) -> bool:
        return self.is_twin or self.correlation > _COPY_CORRELATION


def survey(history: History, target: str, inputs: tuple[str, ...]) -> Survey:
    """With `inputs`, those are the candidates, whatever is said about them."""
    cleaned = {tag: _without_sentinels(tag, series) for tag, series in history.tags.items()}
    tags = {tag: series for tag, (series, _) in cleaned.items()}
    _check_readings(tags, target, inputs)
    others = [tag for tag in tags if tag != target]
    usable = [tag for tag in others if len(tags[tag].values) >= _LEAST_INPUT_READINGS]
    notes = [note for tag in [target, *usable] if (note := cleaned[tag][1])]
    if unusable := [repr(tag) for tag in others if tag not in usable]:
        notes.append(f"left out, for want of good readings: {', '.join(unusable)}")
    if counters := [tag for tag in usable if tag not in inputs and _is_counter(tags[tag])]:
        notes.append(f"left out, as counters or totalisers: {', '.join(map(repr, counters))}")
        usable = [tag for tag in usable if tag not in counters]

    likeness = {tag: _compare(tags[target], tags[tag]) for tag in usable}
    if len(usable) >= MAX_TAGS:
        ranked = sorted(usable, key=lambda tag: (tag not in inputs, -likeness[tag].correlation))
        notes.append(f"a sensor reads at most {MAX_TAGS} tags, so those least related to {target!r} are left out")
        usable = [tag for tag in usable if tag in ranked[: MAX_TAGS - 1]]
    copies = [tag for tag in usable if likeness[tag].is_copy]
    notes += [_describe_copy(tag, target, likeness[tag], tag in inputs) for tag in copies]
    candidates = list(inputs) or [tag for tag in usable if tag not in copies and np.ptp(tags[tag].values) > 0]
    if not candidates:
        raise UserError(
            f"no tag can be an input for {target!r}: the others are empty, constant, counters or copies of it. "
            "Export more tags, or name some with --inputs"
        )
    twins = [tag for tag in copies if likeness[tag].is_twin and tag not in inputs]
    operating = _find_operating({tag: tags[tag] for tag in usable if tag not in copies})
    notes += [
        f"the unit looks stopped while {tag!r} is under {bounds.min:g}, so `operating` pauses the alarms then"
        for tag, bounds in operating.items()
    ]
    return Survey(History({tag: tags[tag] for tag in [target, *usable]}), candidates, copies, twins, operating, notes)


def _check_readings(tags: dict[str, Series], target: str, inputs: tuple[str, ...]) -> None:
    readings = tags[target].values
    if len(readings) < LEAST_TARGET_READINGS:
        raise UserError(
            f"the target {target!r} has {counted(len(readings), 'good reading')}, "
            f"and it takes {LEAST_TARGET_READINGS} to learn from: export a longer history"
        )
    if np.ptp(readings) == 0:
        raise UserError(f"the target {target!r} reads {readings[0]:g} throughout: export a time when it moves")
    for tag in inputs:
        if len(tags[tag].values) < _LEAST_INPUT_READINGS:
            raise UserError(f"{tag!r} has {counted(len(tags[tag].values), 'good reading')}: remove it from --inputs")


def _without_sentinels(tag: str, series: Series) -> tuple[Series, str | None]:
    sentinels = likely_sentinels(series.values)
    if not sentinels:
        return series, None
    good = ~np.isin(series.values, list(sentinels))
    note = (
        f"{tag!r} reads {' or '.join(f'{value:g}' for value in sentinels)} {counted(int((~good).sum()), 'time')}, "
        "which looks like a code for no value and was not learned"
    )
    return replace(series, time_ms=series.time_ms[good], values=series.values[good]), note


def _is_counter(series: Series) -> bool:
    """Its value says how long it has run, not what the plant is doing, and it would leave its known range for ever."""
    moves = np.diff(series.values)
    rises, falls = moves[moves > 0], moves[moves < 0]
    is_rising = len(rises) > _RISES_A_RESET * max(len(falls), 1)
    return is_rising and bool(np.all(-falls > _RISES_A_RESET / 2 * np.median(rises)))


def _find_operating(tags: dict[str, Series]) -> dict[str, Bounds]:
    if not tags:
        return {}
    time_ms = _thinned(max(tags.values(), key=lambda series: len(series.time_ms))).time_ms
    held = [series.held_at(time_ms, HOLD_INTERVALS * series.usual_interval_ms) for series in tags.values()]
    return running_bounds(list(tags), np.column_stack(held))


def _compare(target: Series, other: Series) -> _Likeness:
    some = _thinned(target)
    pair = np.stack([some.values, other.held_at(some.time_ms)])
    pair = pair[:, ~np.isnan(pair[1])]
    if pair.shape[1] < LEAST_TARGET_READINGS or not np.ptp(pair, axis=1).all():
        return _Likeness(0.0)
    correlation = float(np.corrcoef(pair)[0, 1])
    return _Likeness(abs(correlation), are_twins(correlation, pair.mean(axis=1), pair.std(axis=1)))


def _thinned(series: Series) -> Series:
    some = slice(None, None, 1 + len(series.values) // _COMPARED_READINGS)
    return replace(series, time_ms=series.time_ms[some], values=series.values[some])


def _describe_copy(tag: str, target: str, likeness: _Likeness, is_input: bool) -> str:
    finding = f"{tag!r} looks like a copy of {target!r} (correlation {likeness.correlation:.3f})"
    if is_input:
        return f"{finding}: as an input it gives the answer away, and the errors flatter the model"
    if likeness.is_twin:
        return (
            f"{finding}, so it checks it as a twin in `redundant` and is no input. If it measures another point, such "
            "as the boiler's other side, a real imbalance would be blamed on an instrument: add "
            f"{shlex.join(['--target', tag])} for a sensor of its own, or take it out of `redundant`"
        )
    return f"{finding}, so it is watched but is no input; name it in --inputs to use it anyway"
