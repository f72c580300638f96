"""Open-loop step responses at a steady load."""

import numpy as np
import pytest

from softsensor.simulator import reheater
from softsensor.simulator.boiler import Boiler
from softsensor.simulator.design import draw_design
from softsensor.simulator.hidden import Hidden
from softsensor.simulator.operation import MIDDLE_LEVEL, Dispatch
from softsensor.times import MINUTE_MS

MINUTES, STEP_MINUTE = 240, 60
STEPS = np.arange((MINUTES - 1) * 60 // reheater.STEP_S)


def outlet(seed, load, tilt=0.0, leak_t_h=0.0, soot_k=0.0):
    level, after = np.ones(MINUTES), np.arange(MINUTES) >= STEP_MINUTE
    operation = Dispatch(load * level, MIDDLE_LEVEL * level, tilt * after, level > 0, [])
    hidden = Hidden(0 * level, soot_k * after, 0 * level, level, [])
    boiler = Boiler(seed, draw_design(seed), np.arange(MINUTES) * MINUTE_MS, operation, hidden)
    given = boiler.surroundings([])._replace(spray_leak_t_h=leak_t_h * after)
    # With the thermocouple broken, neither controller moves.
    broken = np.full(len(STEPS), reheater.BROKEN)
    return reheater.run_reheater(given, boiler.damper(), np.zeros(len(STEPS)), broken, STEPS)[reheater.TRUE_TEMP]


def response(seed, load, **step):
    """The final change, and the seconds to 63% of it."""
    change = outlet(seed, load, **step) - outlet(seed, load)
    return change[-1], np.argmax(change / change[-1] > 0.63) * reheater.STEP_S - STEP_MINUTE * 60


@pytest.mark.parametrize("seed", range(4))
def test_spray_acts_more_strongly_and_more_slowly_at_low_load(seed):
    (full_k, full_s), (low_k, low_s) = (response(seed, load, leak_t_h=1.0) for load in (1.0, 0.35))
    assert -0.9 < full_k < -0.5 and -2.5 < low_k < 2 * full_k
    assert 180 < full_s < 390 and low_s > 2 * full_s


@pytest.mark.parametrize("seed", range(4))
def test_gas_side_effects_have_the_size_that_they_are_labelled_with(seed):
    assert response(seed, 1.0, soot_k=5.0)[0] == pytest.approx(5.0, rel=0.1)
    assert response(seed, 1.0, tilt=5.0)[0] == pytest.approx(5 * draw_design(seed).tilt_k, rel=0.1)
