"""What no tag shows: coal quality, soot and fouling, each as its open-loop effect on the steam in kelvin."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from softsensor.simulator.design import Design
from softsensor.simulator.faults import Fault, FaultKind, Incident, of_kind
from softsensor.simulator.operation import occasions
from softsensor.simulator.signals import GRID_MS, lagged, progress, stream, wander
from softsensor.state import Floats, Ints
from softsensor.times import DAY_MS, HOUR_MS

# Clean furnace walls cool the gas, and a clean reheater takes more heat from it: (kelvin, hours to recover).
_SOOT_BLOWERS = {"furnace": ((-10, -3), (4, 12)), "reheater": ((3, 8), (8, 24))}
_BUNKER_TURNOVER_MS = 3 * HOUR_MS
_MOST_FOULING_K = 50.0


class Hidden(Struct, frozen=True):
    """Each array is on the grid."""

    coal_k: Floats
    soot_k: Floats
    fouling_k: Floats
    heating_value: Floats  # relative to the design coal
    episodes: list[Incident]


def draw_hidden(seed: int, design: Design, grid_ms: Ints, faults: Sequence[Fault]) -> Hidden:
    coal_k = _coal_quality(seed, "coal", grid_ms) * design.coal_k / 2
    for fault in of_kind(faults, FaultKind.COAL_CHANGE):
        arrived = progress(grid_ms, fault.start_ms, _BUNKER_TURNOVER_MS)
        coal_k += fault.amount * (arrived - progress(grid_ms, fault.end_ms, _BUNKER_TURNOVER_MS))
    # Poor coal makes more gas and hotter steam, but ash and moisture matter too: the feeders tell only part of it.
    heating_value = 1 - 0.035 * coal_k / design.coal_k + 0.03 * _coal_quality(seed, "heating value", grid_ms)

    fouling_k = lagged(wander(stream(seed, "fouling"), len(grid_ms), 1.0, 10 * DAY_MS), 6 * HOUR_MS)
    for fault in of_kind(faults, FaultKind.FOULING):
        grown_k = fault.amount * (grid_ms - fault.start_ms) / DAY_MS
        fouling_k += np.clip(grown_k, -_MOST_FOULING_K, _MOST_FOULING_K) * fault.active(grid_ms)

    soot_k, blowings = _routine_soot_blowing(seed, grid_ms)
    for fault in of_kind(faults, FaultKind.SOOT_BLOWING):
        _blow(soot_k, grid_ms, fault.start_ms, fault.end_ms, fault.amount, recovery_ms=8 * HOUR_MS)
    return Hidden(coal_k, soot_k, fouling_k, np.clip(heating_value, 0.7, 1.3), blowings)


def _coal_quality(seed: int, purpose: str, grid_ms: Ints) -> Floats:
    """A standard deviation of one, changing over hours. The factor restores what the blending takes off."""
    return lagged(wander(stream(seed, purpose), len(grid_ms), 1.06, 8 * HOUR_MS), HOUR_MS)


def _routine_soot_blowing(seed: int, grid_ms: Ints) -> tuple[Floats, list[Incident]]:
    soot_k, blowings = np.zeros(len(grid_ms)), []
    for surface, (sizes_k, recoveries_h) in _SOOT_BLOWERS.items():
        random = stream(seed, f"{surface} soot")
        gap_ms = DAY_MS / random.uniform(1, 3)
        for start_ms in occasions(random, grid_ms[-1], gap_ms):
            end_ms = start_ms + round(random.uniform(0.5, 1.5) * HOUR_MS)
            size_k = round(random.uniform(*sizes_k), 1)
            _blow(soot_k, grid_ms, start_ms, end_ms, size_k, random.uniform(*recoveries_h) * HOUR_MS)
            blowings.append(Incident(str(FaultKind.SOOT_BLOWING), start_ms, end_ms, size=size_k))
    return soot_k, blowings


def _blow(soot_k: Floats, grid_ms: Ints, start_ms: int, end_ms: int, size_k: float, recovery_ms: float) -> None:
    """Add an effect that builds while the blowers run, and of which 14% is left after `recovery_ms`."""
    felt = slice(start_ms // GRID_MS, round(end_ms + 5 * recovery_ms) // GRID_MS)
    fading = np.exp(-2 * np.maximum(grid_ms[felt] - end_ms, 0) / recovery_ms)
    soot_k[felt] += size_k * progress(grid_ms[felt], start_ms, end_ms - start_ms) * fading
