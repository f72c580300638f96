"""The reference follows a curved plant, and knows where it has no experience."""

import numpy as np
import pytest

from softsensor.simulator import simulate
from softsensor.times import DAY_MS, HOUR_MS, MINUTE_MS
from softsensor.watch.chart import SLOW
from softsensor.watch.gaussian_process import GaussianProcess
from softsensor.watch.reference import Residuals
from softsensor.watch.watch import Watch
from tests.watch.rig import DRIFT, commissioned, plain_plant, play, raised, table_of, unit_config

SEEDS = (41, 42, 43)


def learned(seed, error_at):
    """A target that is the square of its one input, learned in twelve turns, of which the first six are baseline."""
    random, process = np.random.default_rng(seed), GaussianProcess(2)
    process.set_scaling(np.zeros(2), np.array([0.0, 1.0]), np.array([1.0, 0.0]))
    for turn in range(12):
        for cause in random.uniform(-2, 2, 40):
            process.note(np.tile([cause**2 + error_at(turn) + random.normal(0, 0.1), cause], (2, 1)), 40)
        process.turn_over(to_baseline=turn < 6)
    return lambda cause: process.predict(np.tile([np.nan, cause], (2, 1)))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_curve_is_learned_and_a_drift_is_not(seed):
    predict, causes = learned(seed, lambda turn: max(turn - 6, 0)), np.linspace(-1.8, 1.8, 7)
    over_baseline = causes**2 - 4 / 3
    assert [predict(cause)[0] for cause in causes] == pytest.approx(over_baseline, abs=0.35)


@pytest.mark.parametrize("seed", SEEDS)
def test_doubt_grows_away_from_the_learned_operation(seed):
    predict = learned(seed, lambda turn: 0.0)
    assert predict(0.5)[1] < 1.2 < 3 < predict(4.0)[1] < predict(8.0)[1]


@pytest.mark.parametrize("seed", SEEDS)
def test_on_a_curved_plant_a_fault_is_found_that_a_straight_line_would_lose_in_its_own_error(seed):
    config, time_ms, values = plain_plant(seed, 2100, HOUR_MS)
    curve = 6 * np.abs(values[:, 3] - 100)
    values[:, 0] += curve
    values[2050:, 0] += np.minimum(np.arange(50) / 10, 1) * 2.5 * curve.std()
    alarm = next(raised(commissioned(config, time_ms[:2000], values[:2000]), time_ms[2000:], values[2000:]))
    assert (alarm.kind, alarm.time_ms > time_ms[2050]) == ("process_drift", True)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_cold_start_gets_through_its_first_low_load_nights(seed):
    config, run = unit_config(), simulate(seed, 10 * DAY_MS)
    alarms = raised(Watch(config), run.time_ms, table_of(run, config))
    assert [alarm.message for alarm in alarms if alarm.kind in DRIFT] == []


@pytest.mark.parametrize(
    ("balance", "usual_balance", "counted"), [(-9, 0, -4), (-1, 0, -1), (3, 0, 0), (3, 8, -4), (np.nan, 0, -4)]
)
def test_the_relation_counts_as_far_as_the_balance_has_moved_too(unit, balance, usual_balance, counted):
    drift = unit.watch()._detectors.drift
    drift.balance["level"][SLOW, 0] = usual_balance
    residuals = Residuals(np.array([-4.0]), np.array([np.nan]), np.array([balance], float), np.ones(1))
    assert drift._robust_relation(residuals) == counted


@pytest.mark.parametrize("seed", SEEDS)
def test_a_lost_input_does_not_explain_a_drift_away(seed):
    config, time_ms, values = plain_plant(seed, 3500, 10 * MINUTE_MS)
    values[2000:, 1] = np.nan
    values[2000:, 0] += np.arange(1500) / 100
    watch = commissioned(config, time_ms[:2000], values[:2000])
    verdicts, _ = play(watch, time_ms[2000:], values[2000:])
    assert ("process_drift", "temp") in watch.standing()
    assert verdicts[-1].departure > 4


@pytest.mark.parametrize("seed", SEEDS)
def test_a_thermocouple_that_is_added_later_takes_its_baseline_from_the_first(seed):
    config, time_ms, values = plain_plant(seed, 3600, 10 * MINUTE_MS, redundant=(("temp", "b"),))
    values = np.column_stack([values, values[:, 0] + np.random.default_rng(seed).normal(3, 0.1, 3600)])
    values[:2100, 4] = np.nan
    watch = commissioned(config, time_ms[:2000], values[:2000])
    play(watch, time_ms[2000:], values[2000:])
    means = watch.facts()["baseline"]["means"]
    assert means["b"] - means["temp"] == pytest.approx(3, abs=0.2)
