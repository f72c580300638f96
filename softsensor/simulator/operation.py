"""What the dispatcher and the operators do: load, mills, burner tilt and spells in manual."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from softsensor.simulator.design import MINIMUM_LOAD, RATED_MW, Design
from softsensor.simulator.faults import Fault, FaultKind, Incident, of_kind, while_active
from softsensor.simulator.signals import GRID_MS, lagged, progress, stream, wander
from softsensor.state import Flags, Floats, Ints
from softsensor.times import DAY_MS, HOUR_MS, MINUTE_MS

_DEMAND_HOURS = (0, 4, 8, 13, 16, 19, 22, 24)
_DEMAND_LOADS = (0.58, 0.48, 0.88, 0.74, 0.80, 0.97, 0.76, 0.58)
_FASTEST_RAMP_PER_MS = 0.02 / MINUTE_MS
_MILLS = 6
MIDDLE_LEVEL = (1 + _MILLS) / 2
_RUNBACK_LOAD = 0.2  # what a tripped mill was carrying
_RUN_DOWN_MS = HOUR_MS
_START_UP_MS = 4 * HOUR_MS


class Dispatch(Struct, frozen=True):
    """Each array is on the grid."""

    load: Floats
    burner_level: Floats  # the mean elevation of the running mills: 1 is the bottom one, 6 the top
    tilt: Floats
    manual: Flags  # the damper's controller is switched off
    episodes: list[Incident]


def occasions(random: np.random.Generator, end_ms: int, mean_gap_ms: float) -> Iterator[int]:
    """The times of something that is done now and then."""
    time_ms = round(random.uniform(0, mean_gap_ms))
    while time_ms <= end_ms:
        yield time_ms
        time_ms += round(random.uniform(0.5, 1.5) * mean_gap_ms)


def operate(seed: int, design: Design, grid_ms: Ints, faults: Sequence[Fault]) -> Dispatch:
    dispatched = _dispatched_load(seed, grid_ms)
    level, swaps = _burner_level(seed, grid_ms, dispatched)
    tilt = _tilt(seed, design, grid_ms, level)
    manual, spells = _manual_control(seed, grid_ms)
    # The mill that trips is the top one, so the fire drops until another is started.
    level = level - 0.6 * while_active(faults, grid_ms, FaultKind.MILL_TRIP)
    load = _upset_load(dispatched, grid_ms, faults)
    return Dispatch(load, lagged(level, 2 * MINUTE_MS), tilt, manual, swaps + spells)


def _dispatched_load(seed: int, grid_ms: Ints) -> Floats:
    """Holds and ramps of 1 to 2% a minute around a daily curve, with the jitter of frequency control."""
    random = stream(seed, "dispatch")
    times, loads = [0.0], [_DEMAND_LOADS[0]]
    weather = 0.0
    while times[-1] <= grid_ms[-1]:
        move_ms = times[-1] + random.uniform(20, 180) * MINUTE_MS
        weather = 0.95 * weather + random.normal(0, 0.025)
        demand = np.interp(move_ms % DAY_MS / HOUR_MS, _DEMAND_HOURS, _DEMAND_LOADS)
        load = min(max(demand + weather + random.normal(0, 0.08), MINIMUM_LOAD), 1.0)
        ramp_ms = abs(load - loads[-1]) / (random.uniform(0.5, 1) * _FASTEST_RAMP_PER_MS)
        times += [move_ms, move_ms + ramp_ms]
        loads += [loads[-1], load]
    jitter = lagged(wander(stream(seed, "frequency control"), len(grid_ms), 0.005, 8 * MINUTE_MS), 2 * MINUTE_MS)
    return np.interp(grid_ms, times, loads) + jitter


def _upset_load(load: Floats, grid_ms: Ints, faults: Sequence[Fault]) -> Floats:
    for fault in of_kind(faults, FaultKind.RAMP):
        change = fault.amount / RATED_MW
        ramp_ms = max(abs(change) / _FASTEST_RAMP_PER_MS, GRID_MS)
        load = load + change * (progress(grid_ms, fault.start_ms, ramp_ms) - progress(grid_ms, fault.end_ms, ramp_ms))
    for fault in of_kind(faults, FaultKind.MILL_TRIP):
        lost = progress(grid_ms, fault.start_ms, 3 * MINUTE_MS) - progress(grid_ms, fault.end_ms, 15 * MINUTE_MS)
        load = load * (1 - _RUNBACK_LOAD * lost)
    load = np.clip(load, MINIMUM_LOAD - 0.01, 1.01)
    for fault in of_kind(faults, FaultKind.SHUTDOWN):
        stopped = progress(grid_ms, fault.start_ms, _RUN_DOWN_MS) - progress(grid_ms, fault.end_ms, _START_UP_MS)
        load = load * (1 - stopped)
    return load


def _burner_level(seed: int, grid_ms: Ints, load: Floats) -> tuple[Floats, list[Incident]]:
    """Three to five mills run, in an order of preference that changes as mills go out for maintenance."""
    random = stream(seed, "mills")
    running = np.digitize(lagged(load, 15 * MINUTE_MS), (0.56, 0.81)) + 3
    preferred = np.array([3, 4, 2, 5, 1, 6])
    level, swaps = np.empty(len(grid_ms)), []
    since = 0
    for time_ms in [*occasions(stream(seed, "mill swaps"), grid_ms[-1], 1.5 * DAY_MS), None]:
        until = len(grid_ms) if time_ms is None else time_ms // GRID_MS
        counts = running[since:until]
        level[since:until] = np.cumsum(preferred)[counts - 1] / counts
        if time_ms is not None:
            pair = [random.integers(0, 4), random.integers(4, _MILLS)]
            preferred[pair] = preferred[pair[::-1]]
            swaps.append(Incident("mill_swap", time_ms, time_ms + 10 * MINUTE_MS))
        since = until
    return level, swaps


def _tilt(seed: int, design: Design, grid_ms: Ints, level: Floats) -> Floats:
    """Parked, except that about once a shift an operator trims it, partly to offset the mill pattern."""
    random = stream(seed, "tilt")
    moves, degrees = [0], [0.0]
    for time_ms in occasions(random, grid_ms[-1], 10 * HOUR_MS):
        offset_k = (level[time_ms // GRID_MS] - MIDDLE_LEVEL) * design.burner_level_k
        moves.append(time_ms)
        degrees.append(round(random.normal(-0.6 * offset_k / design.tilt_k, 5)))
    return np.clip(degrees, -20, 20)[np.searchsorted(moves, grid_ms, side="right") - 1]


def _manual_control(seed: int, grid_ms: Ints) -> tuple[Flags, list[Incident]]:
    random = stream(seed, "manual")
    manual, spells = np.zeros(len(grid_ms), dtype=bool), []
    for start_ms in occasions(random, grid_ms[-1], 3 * DAY_MS):
        end_ms = start_ms + round(random.uniform(1, 6) * HOUR_MS)
        manual[start_ms // GRID_MS : end_ms // GRID_MS] = True
        spells.append(Incident("manual_control", start_ms, end_ms))
    return manual, spells
