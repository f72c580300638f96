import numpy as np
from scipy.signal import lfilter

from softsensor.offline.comparison import Contender, judge

TIME_MS = np.arange(1500) * 60_000
READINGS = np.zeros(len(TIME_MS))


def contender(seed, size=1.0, horizons=(0,)):
    """Its errors wander, as real ones do."""
    errors = lfilter([1], [1, -0.97], np.random.default_rng(seed).normal(size=(len(horizons), len(TIME_MS))))
    return Contender(str(seed), TIME_MS, dict(zip(horizons, size * errors, strict=True)), [])


def standings(size):
    return [judge(contender(seed), READINGS, [contender(1000 + seed, size)])[0].standing for seed in range(100)]


def test_an_equal_candidate_seldom_wins_by_luck_and_a_better_one_usually_does():
    assert standings(1.0).count("better") <= 6
    assert standings(0.6).count("better") >= 85


def test_a_candidate_cannot_win_by_skipping_the_hard_rows():
    picky = contender(1)
    picky.values[0][np.abs(picky.values[0]) > 2] = np.nan
    [result] = judge(contender(0), READINGS, [picky])
    assert result.horizons[0].standing == "better" and result.standing == "worse"


def test_a_forecast_is_scored_against_the_reading_that_it_was_for():
    readings = np.arange(len(TIME_MS), dtype=float)
    right, late = (Contender("", TIME_MS, {300_000: readings + ahead}, []) for ahead in (5, 0))
    [horizon] = judge(late, readings, [right])[0].horizons
    assert (horizon.count, horizon.running_rmse, horizon.rmse) == (1495, 5, 0)
