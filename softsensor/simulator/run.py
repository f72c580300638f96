"""One simulated stretch of operation: what the plant's systems saw, and what really happened."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from softsensor.errors import UserError
from softsensor.events import Readings
from softsensor.simulator import reheater
from softsensor.simulator.boiler import Boiler
from softsensor.simulator.design import Design, draw_design
from softsensor.simulator.faults import Fault, FaultKind, Incident, label, while_active
from softsensor.simulator.hidden import draw_hidden
from softsensor.simulator.instruments import INSTRUMENTS, TARGET, TWIN, displayed, healthy_error
from softsensor.simulator.operation import operate
from softsensor.simulator.signals import GRID_MS, stream
from softsensor.simulator.spoiling import as_received, bias, deliveries, on_tag
from softsensor.state import Floats, Ints
from softsensor.times import DAY_MS, MINUTE_MS, SECOND_MS, format_duration

START_MS = 1_767_571_200_000  # Monday 2026-01-05, 00:00 UTC
# A run is held in memory: about 2 GB at either limit.
MAX_DURATION_MS = 1830 * DAY_MS
MAX_ROWS = 5_000_000

_STEP_MS = reheater.STEP_S * SECOND_MS
_LATEST_START_MS = 32_503_680_000_000 - 1
_ROWS_AT_ONCE = 4096
_SPRAY_METER_CUTOFF_T_H = 0.5
_SPRAY_METER_NOISE = 0.015


class Run(Struct, frozen=True):
    """Only `time_ms`, `tags` and `readings()` are what a plant would give; the rest is for scoring."""

    time_ms: Ints
    tags: dict[str, Floats]  # as measured, the target first; NaN where no reading arrived
    true_temp: Floats
    hidden: dict[str, Floats]  # the open-loop effects of coal, soot and fouling, in kelvin
    episodes: list[Incident]
    design: Design
    delivered_rows: Ints  # in the order of arrival
    delivered_ms: Ints  # the stamp that each of those carries

    def readings(self) -> Iterator[Readings]:
        """The messages as they arrive: one for each row, in order, unless a transport fault interferes."""
        for time_ms, row in table_rows(self.delivered_ms, self.delivered_rows, self.tags):
            pairs = zip(self.tags, row, strict=True)
            yield Readings(time_ms, {tag: value for tag, value in pairs if not math.isnan(value)})


def table_rows(stamps_ms: Ints, rows: Ints, columns: dict[str, Floats]) -> Iterator[tuple[int, list[float]]]:
    """Each stamp with its row as Python's own numbers, converted a block at a time to bound memory."""
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        block = slice(first, first + _ROWS_AT_ONCE)
        table = np.column_stack([values[rows[block]] for values in columns.values()])
        yield from zip(stamps_ms[block].tolist(), table.tolist(), strict=True)


def simulate(
    seed: int,
    duration_ms: int,
    period_ms: int = MINUTE_MS,
    faults: Sequence[Fault] = (),
    *,
    redundant: bool = False,
    start_ms: int = START_MS,
) -> Run:
    """The seed fixes the unit and its disturbances, whatever the duration and the faults."""
    _check(duration_ms, period_ms, faults, redundant)
    if not 0 <= start_ms <= _LATEST_START_MS:
        raise UserError("the start must lie in the years 1970 to 2999")
    elapsed_ms = np.arange(0, duration_ms, period_ms)
    grid_ms = np.arange(0, duration_ms + 2 * GRID_MS, GRID_MS)
    design = draw_design(seed)
    operation = operate(seed, design, grid_ms, faults)
    hidden = draw_hidden(seed, design, grid_ms, faults)
    boiler = Boiler(seed, design, grid_ms, operation, hidden)
    error_k, condition = _thermocouple(seed, design, on_tag(faults, TARGET), duration_ms)
    sample_steps = elapsed_ms // _STEP_MS
    record = reheater.run_reheater(boiler.surroundings(faults), boiler.damper(), error_k, condition, sample_steps)

    actual = {tag: np.interp(elapsed_ms, grid_ms, values) for tag, values in boiler.tags().items()}
    actual |= _reheater_tags(seed, record, actual["gas_outlet_temp"])
    tags = {
        tag: _measure(seed, tag, actual[tag], faults, elapsed_ms) for tag in INSTRUMENTS if redundant or tag != TWIN
    }
    effects = {"coal_k": hidden.coal_k, "soot_k": hidden.soot_k, "fouling_k": hidden.fouling_k}
    rows, clock_error_ms = deliveries(seed, faults, elapsed_ms)
    return Run(
        time_ms=start_ms + elapsed_ms,
        tags=tags,
        true_temp=record[reheater.TRUE_TEMP].copy(),
        hidden={name: np.interp(elapsed_ms, grid_ms, values) for name, values in effects.items()},
        episodes=_dated([*map(label, faults), *operation.episodes, *hidden.episodes], start_ms, duration_ms),
        design=design,
        delivered_rows=rows,
        delivered_ms=start_ms + elapsed_ms[rows] + clock_error_ms,
    )


def _check(duration_ms: int, period_ms: int, faults: Sequence[Fault], redundant: bool) -> None:
    if not 0 < duration_ms <= MAX_DURATION_MS:
        raise UserError(f"the duration must be above 0s and at most {format_duration(MAX_DURATION_MS)}")
    if period_ms < SECOND_MS:
        raise UserError("the period must be at least 1s")
    if duration_ms > MAX_ROWS * period_ms:
        raise UserError(f"a run has at most {MAX_ROWS:,} rows: shorten the duration or lengthen the period")
    for fault in faults:
        if not 0 <= fault.start_ms < duration_ms:
            raise UserError(
                f"the fault {fault.kind} starts outside the run, which lasts {format_duration(duration_ms)}"
            )
        if fault.tag == TWIN and not redundant:
            raise UserError(f"the tag {TWIN} is the redundant thermocouple: ask for it to be fitted")


def _thermocouple(seed: int, design: Design, faults: Sequence[Fault], duration_ms: int) -> tuple[Floats, Ints]:
    """The error and the condition, at every step, of the thermocouple that the controls read."""
    steps_ms = np.arange(0, duration_ms, _STEP_MS)
    error_k = stream(seed, "thermocouple").normal(0, design.thermocouple_noise_k, len(steps_ms))
    error_k += bias(faults, steps_ms)
    condition = np.full(len(steps_ms), reheater.LIVE)
    condition[while_active(faults, steps_ms, FaultKind.FREEZE)] = reheater.FROZEN
    condition[while_active(faults, steps_ms, FaultKind.OPEN_CIRCUIT)] = reheater.BROKEN
    return error_k, condition


def _reheater_tags(seed: int, record: Floats, gas_outlet_c: Floats) -> dict[str, Floats]:
    spray_t_h = record[reheater.SPRAY_FLOW]
    metered_t_h = spray_t_h * stream(seed, "spray meter").normal(1, _SPRAY_METER_NOISE, len(spray_t_h))
    return {
        TARGET: record[reheater.READING],
        TWIN: record[reheater.SENSED_TEMP] + stream(seed, "twin position").uniform(-1.5, 1.5),
        "damper": record[reheater.DAMPER],
        "damper_demand": record[reheater.DAMPER_DEMAND],
        "spray_valve": record[reheater.SPRAY_VALVE],
        "spray_flow": np.where(metered_t_h < _SPRAY_METER_CUTOFF_T_H, 0.0, metered_t_h),
        "spray_outlet_temp": record[reheater.SPRAY_OUTLET_TEMP],
        # More gas through the reheat pass leaves it less cooled.
        "gas_outlet_temp": gas_outlet_c + 0.25 * (record[reheater.DAMPER] - 50),
    }


def _measure(seed: int, tag: str, actual: Floats, faults: Sequence[Fault], elapsed_ms: Ints) -> Floats:
    # The target's errors are in it already, because the controls had to see them.
    if tag != TARGET:
        actual = actual + healthy_error(seed, tag, elapsed_ms) + bias(on_tag(faults, tag), elapsed_ms)
    return as_received(tag, displayed(tag, actual), faults, elapsed_ms)


def _dated(episodes: list[Incident], start_ms: int, duration_ms: int) -> list[Incident]:
    return [
        replace(episode, start_ms=start_ms + episode.start_ms, end_ms=start_ms + min(episode.end_ms, duration_ms))
        for episode in sorted(episodes, key=lambda episode: episode.start_ms)
        if episode.start_ms < duration_ms
    ]
