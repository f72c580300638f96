import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softsensor.model.hampel import HampelScreen
from softsensor.record import Record
from softsensor.times import MINUTE_MS
from tests.model.plant import AHEAD, NOW, UNFORESEEABLE, feed, hide, later, make_forecaster, plant, respond, rms


def worst_error(answers, target, ticks):
    return abs(answers.value - np.column_stack([target, later(target)]))[ticks].max()


@pytest.mark.parametrize("target_lost", [False, True])
@pytest.mark.parametrize(("before", "jitter"), [(0.0, 0.0), (20.0, 0.0), (0.0, 1e-3), (np.nan, 0.0)])
def test_a_tag_that_was_constant_or_absent_for_a_day_gives_no_absurd_output(before, jitter, target_lost):
    inputs, target = plant(1700)
    extra = before + jitter * np.random.default_rng(1).normal(size=1700)
    extra[1440:] = 60 + 10 * np.sin(np.arange(260) / 9)
    shown = hide(target, slice(1430, None)) if target_lost else target
    answers = feed(make_forecaster(4), np.column_stack([inputs, extra]), shown)
    assert worst_error(answers, target, slice(1440, -5)) < target.std()


def test_a_late_tag_is_learned():
    inputs, target = plant(1500)
    inputs[:300, 1] = np.nan
    answers = feed(make_forecaster(), inputs, hide(target, slice(1400, None)))
    assert rms((answers.value[:, NOW] - target)[1400:]) < 0.5


@pytest.mark.parametrize("column", ["input", "target"])
def test_one_wild_reading_does_no_harm(column):
    inputs, target = plant(900)
    wild_inputs, wild_target = inputs.copy(), target.copy()
    (wild_inputs[:, 0] if column == "input" else wild_target)[600] = -9999.0
    clean, answers = feed(make_forecaster(), inputs, target), feed(make_forecaster(), wild_inputs, wild_target)
    assert worst_error(answers, target, slice(600, -5)) < 1.5 * worst_error(clean, target, slice(600, -5))


@pytest.mark.parametrize(
    ("seed", "column", "ticks", "code"),
    [
        (1, "input", [0], -9999.0),
        (2, "input", [11], 1e15),
        (3, "input", range(60), 0.0),
        (4, "input", range(1, 9), -9999.0),
        (5, "late input", [200], -9999.0),
        (6, "target", [0], 0.0),
        (7, "target", [2], -9999.0),
        (8, "target", [40], -9999.0),
    ],
)
@pytest.mark.parametrize("is_tuned", [False, True])
def test_a_code_among_the_first_readings_does_no_lasting_harm(seed, column, ticks, code, is_tuned):
    inputs, target = plant(700, seed)
    inputs, shown, forecaster = inputs + 500, hide(target, slice(640, None)), make_forecaster(window=60)
    if column == "late input":
        inputs[:200, 0] = np.nan
    (shown if column == "target" else inputs[:, 0])[list(ticks)] = code
    if is_tuned:
        rows, tags = np.column_stack([shown, inputs]), ("target", "input0", "input1", "input2")
        next(forecaster.tune(Record.of_readings(tags, MINUTE_MS, MINUTE_MS * np.arange(700), rows)))
    answers = feed(forecaster, inputs, shown)
    assert rms((answers.value[:, NOW] - target)[640:]) < 0.6 and answers.width[640:, NOW].mean() < 5


@pytest.mark.parametrize("levels", [[8.0] * 9, [-40.0] * 9, [10.0, 12, 14, 16, 18, 20, 22, 24, 26]])
def test_a_real_move_among_the_first_readings_is_believed_at_its_third(levels):
    readings = np.array([2.0] * 20 + levels + [2.0] * 3) + np.random.default_rng(4).normal(0, 0.02, 32)
    rows, screen = np.column_stack([readings, readings]), HampelScreen(2)
    assert not any(screen.screen(row) for row in rows)
    assert [np.flatnonzero(np.isnan(column)).tolist() for column in rows.T] == [[20, 21]] * 2


def test_two_neighbouring_codes_are_no_move():
    rows = np.concatenate([np.random.default_rng(4).normal(2, 0.02, 20), [32767, 32766] * 5])[:, None]
    assert np.isnan(HampelScreen(1).preview(rows)[:, 0]).tolist() == [False] * 20 + [True] * 10


def test_a_switch_is_an_input_although_it_has_only_two_values():
    inputs, _ = plant(700)
    inputs[:, 0] = np.arange(700) // 25 % 2
    target = respond(inputs, np.random.default_rng(1))
    answers = feed(make_forecaster(window=60), inputs, hide(target, slice(620, None)))
    assert rms((answers.value[:, NOW] - target)[620:]) < 0.3


def test_a_target_that_really_leaps_is_followed():
    inputs, target = plant(620)
    target[600:] -= 300
    answers = feed(make_forecaster(), inputs, target)
    assert abs(answers.value[610:] - target[610:, None]).max() < 60


def test_a_lost_input_follows_those_that_it_moved_with():
    inputs, target = plant(1300)
    partner = 2 * inputs[:, 0] + np.random.default_rng(1).normal(0, 0.2, 1300)
    inputs, outage = np.column_stack([inputs, partner]), slice(1100, None)
    whole = feed(make_forecaster(4), inputs, hide(target, outage))
    answers = feed(make_forecaster(4), hide(inputs, (outage, 0)), hide(target, outage))
    assert rms((answers.value[:, NOW] - target)[outage]) < 0.25 * target[outage].std()
    assert answers.width[1200, NOW] > whole.width[1200, NOW]


def test_in_an_outage_the_interval_allows_for_a_lost_input():
    inputs, target = plant(900)
    outage = slice(800, None)
    answers = feed(make_forecaster(), hide(inputs, (outage, 0)), hide(target, outage))
    assert 0.8 < answers.width[outage, NOW].mean() / 2 / rms(answers.value[outage, NOW] - target[outage]) < 2.5


def test_in_an_outage_the_estimate_follows_an_input_far_out_and_owns_up_to_one_held_back():
    inputs, _ = plant(900)
    inputs[800:, 0] += np.linspace(0, 8, 100)
    target = respond(inputs, np.random.default_rng(1))
    inputs[-1, 1] = 40.0
    answers = feed(make_forecaster(), inputs, hide(target, slice(800, None)))
    assert rms((answers.value[:, NOW] - target)[800:-1]) < 0.5
    assert answers.width[-1, NOW] > 10 * answers.width[-2, NOW]


@pytest.mark.parametrize(("seed", "size", "ticks"), [(3, 30, 100), (4, -30, 10), (5, 8, 100), (6, 100, 200)])
def test_in_an_outage_the_interval_allows_for_an_input_that_ramps_far_out(seed, size, ticks):
    inputs, _ = plant(1000, seed)
    inputs[800:, 0] += size * np.minimum(np.arange(200) / ticks, 1)
    saturating = np.column_stack([20 * np.tanh(inputs[:, 0] / 20), inputs[:, 1:]])
    for target in (respond(rows, np.random.default_rng(seed)) for rows in (inputs, saturating)):
        answers = feed(make_forecaster(window=60), inputs, hide(target, slice(800, None)))
        assert np.mean((abs(answers.value[:, NOW] - target) <= answers.width[:, NOW] / 2)[800:]) > 0.8


@pytest.mark.parametrize("seed", [3, 4, 5])
def test_the_intervals_allow_for_a_pause_in_all_readings(seed):
    inputs, target = plant(1500, seed)
    paused = np.flatnonzero((np.arange(1500) % 30 < 4) & (np.arange(1500) >= 600))
    inputs[paused] = inputs[paused // 30 * 30 - 1]
    answers = feed(make_forecaster(window=60), inputs, hide(target, paused), held=set(paused.tolist()))
    errors, half_widths = abs(answers.value[:, NOW] - target), answers.width[:, NOW] / 2
    for age in range(5):
        ticks = paused[::4] + age
        assert np.mean(errors[ticks] <= half_widths[ticks]) > 0.75
    assert half_widths[paused].mean() < 4 * rms(errors[paused])


def test_there_is_no_answer_without_any_input():
    inputs, target = plant(300)
    answers = feed(make_forecaster(), hide(inputs, slice(200, 210)), target)
    assert np.isnan(answers.value[200:210]).all() and np.isfinite(answers.value[210:]).all()


def test_unfamiliar_inputs_widen_the_interval():
    inputs, target = plant(500)
    far = inputs + 8 * (np.arange(500) == 499)[:, None]
    usual, unusual = (feed(make_forecaster(), rows, target).width[-1] for rows in (inputs, far))
    assert (unusual > 1.5 * usual).all()


@pytest.mark.parametrize("first_tick", [0, 10**7])
def test_it_resumes_at_once_after_time_runs_backwards_or_far_ahead(first_tick):
    inputs, target = plant(800)
    forecaster = make_forecaster()
    feed(forecaster, inputs, target)
    assert worst_error(feed(forecaster, inputs[:60], target[:60], first_tick), target[:60], slice(-5)) < target.std()


def test_constant_and_collinear_inputs_wind_nothing_up():
    inputs, target = plant(600)
    forecaster = make_forecaster(4)
    inputs = np.column_stack([inputs, inputs[:, 0]])
    feed(forecaster, inputs, target)
    # Readings this far apart let the weights drift for as long as a year of minutes would.
    for tick in range(600, 525_600, 200):
        forecaster.step(tick * MINUTE_MS, inputs[-1], float(target[-1]), learn=True)
    answers = feed(forecaster, inputs, target, first_tick=525_600)
    assert worst_error(answers, target, slice(-5)) < 2 * target.std()
    assert rms((answers.value[:, AHEAD] - later(target))[200:-5]) < 1.1 * UNFORESEEABLE


READINGS = st.sampled_from([np.nan, 0.0, 1.0, 1.0 + 1e-15, 1e-300, 1e-160, -1e15, 1e15]) | st.floats(-1e3, 1e3)
SPELLS = st.tuples(
    st.lists(READINGS, min_size=3, max_size=3),
    st.sampled_from([1, 1, 1, 7, -3, 10**6]),
    st.integers(1, 40),
    st.booleans(),
)


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(st.lists(SPELLS, min_size=5, max_size=25))
def test_any_stream_gives_ordered_finite_numbers_or_none(spells):
    forecaster, tick = make_forecaster(2, window=40), 0
    for (target, *inputs), step, length, is_frozen in spells:
        tick += step - 1
        for count in range(length):
            tick += 1
            for one in forecaster.step(tick * MINUTE_MS, np.array(inputs), target, learn=not is_frozen or count > 5):
                assert one.value is None or -np.inf < one.lower <= one.value <= one.upper < np.inf
                assert one.value is None or np.isfinite(one.linear)
                assert np.isfinite([amount for _, amount in one.contributions]).all()
