"""The boiler around the reheater: the steam and gas that it supplies, and the true values of its tags."""

from collections.abc import Sequence

import numpy as np

from softsensor.simulator import design as tables
from softsensor.simulator.design import MINIMUM_LOAD, RATED_MW, Design, at_load
from softsensor.simulator.faults import Fault, FaultKind, of_kind, while_active
from softsensor.simulator.hidden import Hidden
from softsensor.simulator.operation import MIDDLE_LEVEL, Dispatch
from softsensor.simulator.reheater import STEP_S, Damper, Surroundings, conductance_for
from softsensor.simulator.signals import GRID_MS, delayed, lagged, stream, wander
from softsensor.state import Floats, Ints
from softsensor.times import HOUR_MS, MINUTE_MS, SECOND_MS

_RATED_RISE_K = 260.0
_REHEAT_SHARE = 0.85  # of the main steam flow
_RATED_COAL_T_H = 235.0
_AIR_PER_COAL = 7.6  # with no excess
_IDLE_FLOW_T_H = 30.0  # stands for the drains and heat losses that cool a stopped unit


class Boiler:
    """Every array is on the grid."""

    def __init__(self, seed: int, design: Design, grid_ms: Ints, operation: Dispatch, hidden: Hidden) -> None:
        self._seed, self._design, self._grid_ms = seed, design, grid_ms
        self._operation, self._hidden = operation, hidden
        load = operation.load
        self._running = np.minimum(load / MINIMUM_LOAD, 1.0)
        # Gas moves more slowly at low load, so whatever travels with it comes later.
        self._slowness = np.maximum(load, MINIMUM_LOAD) ** -0.5

        ramp = lagged(np.diff(load, prepend=load[0]) / GRID_MS, MINUTE_MS)
        self._overfiring = np.clip(ramp * design.firing_lead_ms / np.maximum(load, MINIMUM_LOAD), -0.12, 0.12)
        self._flow_factor = 1 + self._wander("turbine", 0.004, 6 * HOUR_MS)
        self._flow_t_h = at_load(load, tables.REHEAT_FLOW_T_H) * self._flow_factor
        self._pressure_mpa = at_load(load, tables.COLD_REHEAT_MPA) * self._flow_factor
        self._inlet_offset_k = self._wander("main steam", 4.0, 2 * HOUR_MS) + lagged(
            60 * self._overfiring, 4 * MINUTE_MS
        )
        self._inlet_c = at_load(load, tables.COLD_REHEAT_C) + self._inlet_offset_k
        self._excess_oxygen = self._wander("air", 0.3, HOUR_MS) - 5 * self._overfiring

    def damper(self) -> Damper:
        design = self._design
        dead_steps = round(design.damper_dead_ms / SECOND_MS / STEP_S)
        gain = design.damper_k / self._kelvin_per_conductance()
        return Damper(gain, dead_steps, design.damper_lag_ms / SECOND_MS, design.backlash_percent)

    def surroundings(self, faults: Sequence[Fault]) -> Surroundings:
        design, load, grid_ms = self._design, self._operation.load, self._grid_ms
        flow_t_h = np.maximum(self._flow_t_h, _IDLE_FLOW_T_H)
        heat_capacity = 2.1 + 0.07 * self._pressure_mpa
        usual_inlet_c = self._inlet_c - self._inlet_offset_k
        # Hotter than real gas: part of the heat is radiant, and hardly falls as the tubes warm.
        gas_c = usual_inlet_c + _RATED_RISE_K / (1 - design.inlet_survival)
        usual_outlet_c = tables.UNCONTROLLED_C + design.load_k * at_load(load, tables.UNCONTROLLED_RISE)
        usual_outlet_c = usual_inlet_c + (usual_outlet_c - usual_inlet_c) * (0.1 + 0.9 * self._running)
        usual_kw_k = flow_t_h / self._flow_factor / 3.6 * heat_capacity
        conductance = conductance_for(usual_outlet_c, usual_inlet_c, gas_c, usual_kw_k)
        conductance *= np.exp(self._overfiring + self._fireside_k() / self._kelvin_per_conductance())

        leak_t_h = np.zeros(len(grid_ms))
        for fault in of_kind(faults, FaultKind.SPRAY_LEAK):
            leak_t_h += fault.amount * fault.active(grid_ms) * self._running
        manual = self._operation.manual | (self._running < 0.9)
        stuck = while_active(faults, grid_ms, FaultKind.STUCK_DAMPER)
        return Surroundings(flow_t_h, heat_capacity, self._inlet_c, gas_c, conductance, leak_t_h, manual, stuck)

    def tags(self) -> dict[str, Floats]:
        """The true values of the tags that the reheater's controls do not move."""
        operation, hidden = self._operation, self._hidden
        steam_t_h = self._flow_t_h / _REHEAT_SHARE
        fire = (0.05 * self._running + 0.95 * operation.load) * (1 + self._overfiring)
        oxygen = at_load(operation.load, tables.OXYGEN_PERCENT) + self._excess_oxygen * self._running
        excess_air = 20.9 / (20.9 - np.minimum(oxygen, 10))
        gas_c = 150 + 150 * self._running + 90 * fire + 3 * self._excess_oxygen + 0.4 * self._inlet_offset_k
        return {
            "load": operation.load * RATED_MW,
            "steam_flow": steam_t_h,
            "feedwater_flow": lagged(steam_t_h, MINUTE_MS) * (1 + self._wander("drum level", 0.008, 5 * MINUTE_MS)),
            "coal_flow": _RATED_COAL_T_H * fire / hidden.heating_value,
            "air_flow": _RATED_COAL_T_H * _AIR_PER_COAL * fire * excess_air,
            "o2": oxygen,
            "crh_temp": self._inlet_c,
            "crh_press": self._pressure_mpa,
            "hrh_press": 0.92 * self._pressure_mpa,
            "tilt": operation.tilt,
            "burner_level": operation.burner_level * (operation.load > 0),
            "gas_outlet_temp": lagged(gas_c + self._wander("back pass", 2.5, 6 * HOUR_MS), 5 * MINUTE_MS),
        }

    def _fireside_k(self) -> Floats:
        """The effect of everything on the gas side but load and damper, before the lag of the tubes."""
        design, operation, hidden, slowness = self._design, self._operation, self._hidden, self._slowness
        burners_k = design.tilt_k * operation.tilt + design.oxygen_k * self._excess_oxygen
        mills_k = design.burner_level_k * (operation.burner_level - MIDDLE_LEVEL)
        return (
            lagged(delayed(burners_k, design.burner_dead_ms * slowness), 40 * SECOND_MS * slowness)
            + lagged(delayed(mills_k, design.mill_dead_ms * slowness), 4 * MINUTE_MS * slowness)
            + self._wander("flame", 1.2, 4 * MINUTE_MS)
            + hidden.coal_k
            + hidden.soot_k
            + hidden.fouling_k
        )

    def _kelvin_per_conductance(self) -> float:
        """The slope of the outlet temperature against the logarithm of the gas conductance, at full load."""
        survival = self._design.inlet_survival
        return float(-_RATED_RISE_K * survival * np.log(survival) / (1 - survival))

    def _wander(self, purpose: str, deviation: float, memory_ms: float) -> Floats:
        return lagged(wander(stream(self._seed, purpose), len(self._grid_ms), deviation, memory_ms), MINUTE_MS)
