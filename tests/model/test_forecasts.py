import numpy as np
import pytest

from softsensor.model.answers import REMAINDER
from softsensor.record import Record
from softsensor.times import MINUTE_MS
from tests.model.plant import (
    AHEAD,
    NOW,
    UNFORESEEABLE,
    feed,
    hide,
    lagged,
    later,
    make_forecaster,
    plant,
    respond,
    rms,
    wandering,
)


@pytest.fixture(scope="module")
def trained():
    inputs, target = plant(2000)
    forecaster = make_forecaster()
    return forecaster, target, feed(forecaster, inputs, target)


def test_a_cold_start_is_silent_at_first_and_then_beats_no_change(trained):
    _, target, answers = trained
    assert np.isnan(answers.value[0]).all() and np.isfinite(answers.value[20:]).all()
    warm = slice(300, -5)
    assert rms((answers.value[:, AHEAD] - later(target))[warm]) < 1.1 * UNFORESEEABLE < rms(target[5:] - target[:-5])
    assert rms((answers.value[:, NOW] - target)[warm]) < 0.4 * rms(np.diff(target))


def test_nine_readings_in_ten_fall_inside_the_interval(trained):
    _, target, answers = trained
    actual = np.column_stack([target, later(target)])
    covered = ((answers.lower <= actual) & (actual <= answers.upper))[300:-5]
    assert covered.mean(axis=0) == pytest.approx([0.9, 0.9], abs=0.03)


def test_the_live_score_is_the_recent_error(trained):
    forecaster, target, answers = trained
    score, recent = forecaster.scores()[AHEAD], slice(-400, -5)
    assert score.rmse == pytest.approx(rms((answers.value[:, AHEAD] - later(target))[recent]), rel=0.2)
    assert score.no_change_rmse == pytest.approx(rms((target - later(target))[recent]), rel=0.2)
    assert not score.falling_back


@pytest.mark.parametrize("target_lost", [False, True])
def test_contributions_name_the_input_that_moved_and_add_up_to_the_change(target_lost):
    inputs, _ = plant(900)
    inputs[800:] = inputs[800]
    inputs[897:, 1] += 0.8
    target = respond(np.roll(inputs, 2, axis=0), np.random.default_rng(1))  # a dead time
    shown = hide(target, slice(880, None)) if target_lost else target
    forecaster = make_forecaster()
    feed(forecaster, inputs[:-1], shown[:-1])
    now, ahead = forecaster.step(899 * MINUTE_MS, inputs[-1], float(shown[-1]), learn=True)
    levels = (target[879], now.value) if target_lost else target[-2:]
    for forecast, level in zip((now, ahead), levels, strict=True):
        assert sum(amount for _, amount in forecast.contributions) == pytest.approx(forecast.value - level, abs=1e-9)
        assert dict(forecast.contributions)["input1"] < 0.4 * (forecast.value - level) < 0
        assert len(forecast.contributions) <= 4 and forecast.contributions[-1][0] == REMAINDER


def test_the_estimate_of_a_tick_does_not_read_its_target():
    inputs, target = plant(300)
    altered = target + (np.arange(300) == 299)
    own, other = feed(make_forecaster(), inputs, target), feed(make_forecaster(), inputs, altered)
    assert (own.value[-1, NOW], own.upper[-1, NOW]) == (other.value[-1, NOW], other.upper[-1, NOW])
    assert own.value[-1, AHEAD] != other.value[-1, AHEAD]


def test_every_horizon_carries_on_through_an_outage_with_a_wider_interval():
    inputs, target = plant(1500)
    target += wandering(np.random.default_rng(1), 1500, 1)[:, 0] * 0.4
    outage = slice(1200, 1400)
    answers = feed(make_forecaster(), inputs, hide(target, outage))
    held_error = rms(target[outage] - target[1199])
    assert rms((answers.value[:, NOW] - target)[outage]) < 0.25 * held_error
    assert rms((answers.value[:, AHEAD] - later(target))[outage]) < 0.4 * held_error
    assert (answers.width[1300] > [2, 1.05] * answers.width[1199]).all()
    assert np.mean(abs(answers.value[:, NOW] - target)[outage] < answers.width[outage, NOW] / 2) > 0.75
    assert rms((answers.value[:, NOW] - target)[1402:1420]) < 0.3


def test_a_laboratory_target_is_estimated_and_forecast_between_its_values():
    inputs, target = plant(3000)
    answers = feed(make_forecaster(), inputs, hide(target, np.arange(3000) % 15 > 0))
    held, warm = np.repeat(target[::15], 15), slice(1500, -5)
    assert rms((answers.value[:, NOW] - target)[warm]) < 0.15 * rms((held - target)[warm])
    assert rms((answers.value[:, AHEAD] - later(target))[warm]) < 0.4 * rms((held - later(target))[warm])


def test_the_svr_earns_its_place_on_a_curved_process():
    inputs = wandering(np.random.default_rng(2), 2000, 3)
    target = inputs[:, 0] ** 2 + inputs[:, 0] * inputs[:, 1]
    answers = feed(make_forecaster(), inputs, hide(target, np.arange(2000) % 8 > 0))
    assert rms((answers.value[:, NOW] - target)[1000:]) < 0.5 * rms((answers.linear[:, NOW] - target)[1000:])


def test_tuning_on_a_record_finds_the_input_that_bends_the_target_before_any_tick():
    inputs = wandering(np.random.default_rng(5), 600, 3)
    readings = np.column_stack([np.sin(2 * inputs[:, 2]), inputs])
    record = Record.of_readings(
        ("target", "input0", "input1", "input2"), MINUTE_MS, np.arange(600) * MINUTE_MS, readings
    )
    forecaster = make_forecaster()
    assert sum(forecaster.tune(record.select(("target", "input2", "input0")))) == pytest.approx(1)
    curved = forecaster.estimator.svr.kernel.weights[1].reshape(-1, 3)
    assert curved[0, 2] > 5 * curved[:, 0].max()


def test_intervals_hold_when_laboratory_values_are_older_than_their_spacing():
    inputs, target = plant(3000)
    target += wandering(np.random.default_rng(6), 3000, 1)[:, 0] * 0.5
    shown, forecaster, covered = hide(target, np.arange(3000) % 12 > 0), make_forecaster(), []
    for start in range(0, 2940, 60):
        feed(forecaster, inputs[start : start + 60], shown[start : start + 60], start)
        waiting, unread = make_forecaster(), slice(start + 60, start + 90)
        waiting.restore(forecaster.snapshot())
        answers = feed(waiting, inputs[unread], np.full(30, np.nan), start + 60)
        covered.append(abs(answers.value[:, NOW] - target[unread]) <= answers.width[:, NOW] / 2)
    assert 0.8 < np.mean(covered[15:]) < 0.97


@pytest.mark.parametrize("has_limit", [True, False])
def test_only_a_value_at_which_the_target_has_rested_bounds_the_estimate(has_limit):
    inputs, _ = plant(900)
    inputs[800:, 0] += np.linspace(0, 6, 100)
    target = respond(inputs, np.random.default_rng(1))
    shown = np.minimum(target, 544.0) if has_limit else target.round()
    answers = feed(make_forecaster(), inputs, hide(shown, slice(800, None)))
    excess = answers.value[800:, NOW].max() - shown[:800].max()
    assert excess == 0 if has_limit else excess > 3


@pytest.mark.parametrize("seed", [3, 4, 5])
@pytest.mark.parametrize("first", [400, 785])
def test_a_reading_that_sticks_at_its_highest_is_no_limit(seed, first):
    inputs, _ = plant(900, seed)
    inputs[800:, 0] += np.linspace(0, 10, 100)
    target = respond(inputs, np.random.default_rng(seed))
    shown = hide(target, slice(800, None))
    shown[first : first + 15] = np.nanmax(shown)
    answers = feed(make_forecaster(window=60), inputs, shown)
    assert answers.value[800:, NOW].max() > np.nanmax(shown) + 3


def test_a_quiet_spell_longer_than_the_window_does_not_flush_other_loads():
    random = np.random.default_rng(3)
    inputs = wandering(random, 3700, 3)
    inputs[1200:3500] = 0.03 * inputs[1200:3500] - 1
    target = lagged(inputs[:, 0], 3) + inputs[:, 1] ** 2 + random.normal(0, 0.05, 3700)
    morning = slice(3500, None)
    answers = feed(make_forecaster(window=300), inputs, hide(target, morning))
    assert rms((answers.value[:, NOW] - target)[morning]) < 0.5 * target[morning].std()


def test_it_falls_back_on_no_change_while_it_loses_and_returns_when_it_wins():
    inputs, target = plant(1700)
    forecaster = make_forecaster()
    feed(forecaster, inputs[:600], target[:600])
    # A controller now holds the target still, and the model may not learn that.
    still = target[599] + np.random.default_rng(4).normal(0, 0.05, 800)
    answers = feed(forecaster, inputs[600:1400], still, first_tick=600, learn=False)
    assert forecaster.scores()[AHEAD].falling_back
    assert answers.value[-1, AHEAD] == still[-1] != answers.linear[-1, AHEAD]
    feed(forecaster, inputs[1400:], target[1400:], first_tick=1400, learn=False)
    assert not forecaster.scores()[AHEAD].falling_back
