import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softsensor.config import parse_config
from softsensor.events import Pending, Readings, TagState, Timeout
from softsensor.sensor.alignment import SETTLE_MS, Aligner
from softsensor.storage.statefile import decode_state, encode_state

MINUTE = 60_000
START = 1_800_000_000_000
YEAR = 525_600  # minutes
TAGS = ("temp", "load", "spray")


def make_aligner(extra=""):
    text = f'[[sensor]]\nname = "s"\ntarget = "temp"\ninputs = ["load", "spray"]\nperiod = "1min"\n{extra}'
    return Aligner(parse_config(text).sensors[0])


def row(minute, tags=TAGS, **values):
    return Readings(START + round(minute * MINUTE), {tag: float(minute) for tag in tags} | values)


def feed(aligner, rows):
    return [tick for readings in rows for tick in aligner.add(readings)]


def run(rows, extra=""):
    aligner = make_aligner(extra)
    return feed(aligner, rows) + aligner.finish()


def minutes(ticks):
    return [(tick.time_ms - START) // MINUTE for tick in ticks]


def contents(ticks):
    return [(tick.time_ms, tick.values.tobytes(), tick.fresh.tobytes(), tick.states.tobytes()) for tick in ticks]


def test_a_complete_row_closes_its_tick_at_once():
    (tick,) = make_aligner().add(row(0, load=7.0, unrelated=1.0))
    assert (tick.time_ms, tick.values.tolist(), tick.fresh.all()) == (START, [0.0, 7.0, 0.0], True)


def test_a_tick_uses_only_readings_stamped_at_or_before_it():
    ticks = run([row(0.2), row(0.9), row(1.1), row(2.5)])
    assert minutes(ticks) == [1, 2]
    assert [tick.values[0] for tick in ticks] == [0.9, 1.1]


def test_a_missing_tag_is_held_then_goes_stale():
    ticks = run([row(0)] + [row(minute, ("temp", "load")) for minute in range(1, 8)])
    assert [tick.values[2] for tick in ticks[:6]] == [0.0] * 6
    assert [tick.fresh[2] for tick in ticks] == [True] + [False] * 7
    assert ticks[6].states[2] == TagState.STALE and math.isnan(ticks[6].values[2])


def test_a_tag_that_never_came_is_absent():
    assert run([row(0, ("temp", "load"))])[0].states.tolist() == [TagState.OK, TagState.OK, TagState.ABSENT]


def test_a_slow_tag_is_not_stale_once_its_rate_is_known():
    ticks = run([row(minute, TAGS if minute % 30 == 0 else TAGS[1:]) for minute in range(120)])
    assert all(tick.states[0] == TagState.OK for tick in ticks[60:])
    assert minutes(tick for tick in ticks if tick.fresh[0]) == [0, 30, 60, 90]


def test_a_configured_maximum_age_applies():
    ticks = run([row(0), row(1, TAGS[:2]), row(2, TAGS[:2])], '[sensor.tags.spray]\nmax_age = "1min"')
    assert [tick.states[2] for tick in ticks] == [TagState.OK, TagState.OK, TagState.STALE]


@pytest.mark.parametrize(
    ("value", "state"),
    [(None, TagState.BAD), (math.inf, TagState.BAD), (1e300, TagState.BAD), (-1.0, TagState.OUT_OF_RANGE)],
)
def test_an_unusable_reading_is_no_number(value, state):
    tick = run([row(0), row(1, load=value)], "[sensor.tags.load]\nmin = 0")[1]
    assert tick.states[1] == state and math.isnan(tick.values[1]) and not tick.fresh[1]


def test_a_value_reported_by_exception_stands_and_labels_until_it_is_marked_bad():
    rows = [Readings(START, {"temp": 540.0}, by_exception=True)] + [row(minute, TAGS[1:]) for minute in range(20)]
    ticks = run([*rows, Readings(START + 20 * MINUTE, {"temp": None}, by_exception=True)])
    assert all(tick.fresh[0] and tick.values[0] == 540.0 for tick in ticks[:20])
    assert ticks[20].states[0] == TagState.BAD


def test_a_late_reading_is_counted_and_held_but_labels_nothing():
    aligner = make_aligner()
    feed(aligner, [row(0), row(1, TAGS[1:]), row(2, TAGS[1:]), row(3, TAGS[1:]), row(1, ["temp"]), row(1, ["temp"])])
    last = aligner.finish()[-1]
    assert (last.values[0], last.fresh[0]) == (1.0, False)
    assert (aligner.counters["late"], aligner.counters["repeated"]) == (1, 1)


def test_a_short_gap_is_bridged_and_a_long_one_emits_no_ticks():
    assert minutes(run([row(0), row(3), row(1000), row(1001)])) == [0, 1, 2, 3, 1000, 1001]


def test_the_end_of_a_file_confirms_every_jump():
    assert minutes(run([row(0), row(100, ["load"]), row(200, ["spray"])])) == [0, 100, 200]


@pytest.mark.parametrize("ahead", [30, 50 * YEAR])
def test_one_future_stamp_changes_nothing(ahead):
    aligner, clean = make_aligner(), [row(minute) for minute in range(10)]
    assert contents(feed(aligner, [*clean[:5], row(ahead), row(ahead), *clean[5:]])) == contents(run(clean))
    assert aligner.counters["wrong_time"] == 2


@pytest.mark.parametrize("offset", [YEAR, -YEAR])
def test_one_device_with_a_wrong_clock_does_not_move_event_time(offset):
    rows = []
    for minute in range(30):
        rows += [row(minute, TAGS[:2]), *(row(offset + minute + part / 4, ["spray"]) for part in range(4))]
    assert minutes(feed(make_aligner(), rows)) == list(range(28))


@pytest.mark.parametrize("before", [0, 5])
def test_event_time_returns_from_a_wrong_jump_and_loses_no_reading(before):
    aligner = make_aligner()
    wrong = [row(YEAR), row(2 * YEAR), row(3 * YEAR)]
    ticks = feed(aligner, [*map(row, range(before)), *wrong, *map(row, range(before, 20))])
    assert [minute for minute in minutes(ticks) if minute < YEAR] == list(range(20))
    assert aligner.counters["rewinds"] == 1


def test_a_redelivered_backlog_is_ignored():
    aligner, rows = make_aligner(), [row(minute) for minute in [*range(50), *range(500, 550)]]
    feed(aligner, rows)
    assert minutes(feed(aligner, [*rows, row(550)])) == [550]


def test_the_wall_clock_waits_the_lateness_for_a_regular_tag_and_only_a_moment_for_a_stale_one():
    aligner = make_aligner()
    feed(aligner, [row(0)])
    assert aligner.pending() is None
    waits = []
    for minute in range(1, 9):
        assert aligner.add(row(minute, TAGS[:2])) == []
        pending = aligner.pending()
        waits.append(pending.wait_ms)
        assert minutes(aligner.time_out(Timeout(pending.time_ms, wall_ms=0))) == [minute]
    assert waits == [MINUTE] * 6 + [SETTLE_MS] * 2


def test_the_wall_clock_confirms_a_jump_only_to_the_present():
    aligner, jump_ms = make_aligner(), START + 100 * MINUTE
    feed(aligner, [row(0), row(100)])
    assert aligner.pending() == Pending(jump_ms, SETTLE_MS)
    assert aligner.time_out(Timeout(jump_ms, wall_ms=START)) == []
    assert minutes(aligner.time_out(Timeout(jump_ms, wall_ms=jump_ms + SETTLE_MS))) == [100]


def patchy_rows(rng):
    """Rows with holes, an outage of the target, and gaps."""
    rows, minute = [], 0
    for count in range(80):
        minute += rng.choices([1, 2, 300], [30, 2, 1])[0]
        tags = [tag for tag in TAGS if rng.random() < 0.9 and not (tag == "temp" and 30 < count < 50)]
        rows.append(row(minute, tags))
    return rows


def as_shuffled_messages(rows, rng, within_ms):
    messages = [Readings(each.time_ms, {tag: value}) for each in rows for tag, value in each.values.items()]
    messages += rng.sample(messages, len(messages) // 5)
    return sorted(messages, key=lambda message: message.time_ms + rng.uniform(0, within_ms))


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(0, 2**32))
def test_order_and_repeats_within_the_lateness_change_nothing(seed):
    rng, lateness = random.Random(seed), 'lateness = "3min"'
    rows = patchy_rows(rng)
    assert contents(run(as_shuffled_messages(rows, rng, 3 * MINUTE), lateness)) == contents(run(rows, lateness))


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 2**32))
def test_a_restart_after_any_message_changes_nothing(seed):
    rng = random.Random(seed)
    messages = as_shuffled_messages(patchy_rows(rng), rng, 4 * MINUTE)
    messages.insert(rng.randrange(len(messages)), row(YEAR))
    steady, restarted = make_aligner(), make_aligner()
    for message in messages:
        stored, restarted = encode_state(restarted.snapshot()), make_aligner()
        restarted.restore(decode_state(stored))
        assert contents(restarted.add(message)) == contents(steady.add(message))
        assert (restarted.pending(), restarted.counters) == (steady.pending(), steady.counters)


@pytest.mark.parametrize("seed", range(3))
def test_whole_rows_give_the_same_ticks_as_an_aligner_that_is_restarted_at_each(seed):
    rng, limits = random.Random(seed), "[sensor.tags.load]\nmax = 1000.0"
    steady, restarted = make_aligner(limits), make_aligner(limits)
    for minute in range(400):
        oddities = [
            *(row(minute, load=value) for value in (None, math.nan, 2000.0)),
            *(row(minute + late) for late in (-1, 0.5, YEAR)),
            Readings(START + minute * MINUTE, row(minute).values, by_exception=True),
            row(minute, TAGS[:2]),
        ]
        message = rng.choice(oddities) if rng.random() < 0.08 else row(minute)
        restarted.restore(restarted.snapshot())
        assert contents(steady.add(message)) == contents(restarted.add(message))
        assert steady.pending() == restarted.pending()
    assert encode_state(steady.snapshot()) == encode_state(restarted.snapshot())


def test_watching_another_tag_keeps_the_held_values():
    before, after = make_aligner(), make_aligner('watched = ["o2"]')
    feed(before, [row(0, spray=4.0), row(1, ["load"])])
    after.restore(before.snapshot())
    np.testing.assert_equal(after.finish()[0].values, [0.0, 1.0, 4.0, np.nan])


def two_clocks(offset, span):
    """The spray's device has its own clock, and speaks first."""
    return [readings for minute in span for readings in (row(minute + offset, ["spray"]), row(minute, TAGS[:2]))]


@pytest.mark.parametrize("offset", [2.5, 3.5, -3])
def test_clocks_a_few_periods_apart_still_give_every_tag_its_tick(offset):
    ticks = run(two_clocks(offset, range(40)))
    assert all(tick.fresh.all() for tick in ticks[10:35])


def test_a_configured_lateness_does_not_stretch():
    assert not any(tick.fresh[0] for tick in run(two_clocks(2.5, range(40)), 'lateness = "1min"')[10:35])


def test_the_wall_clock_waits_for_a_lagging_tag():
    aligner = make_aligner()
    feed(aligner, two_clocks(2.5, range(20)))
    assert aligner.pending().wait_ms > MINUTE


@pytest.mark.parametrize("offset", [60, -60, YEAR])
def test_event_time_follows_most_tags_although_a_wrong_clock_spoke_first(offset):
    labelled = [tick for tick in run(two_clocks(offset, range(40))) if tick.fresh[0]]
    assert minutes(labelled) == list(range(40))


def test_event_time_returns_to_most_tags_after_their_pause():
    rows = [row(0), *two_clocks(60, range(1, 10)), *(row(minute + 60, ["spray"]) for minute in range(10, 20))]
    labelled = [tick for tick in run(rows + two_clocks(60, range(20, 40))) if tick.fresh[0]]
    assert minutes(labelled)[-20:] == list(range(20, 40))


def test_two_future_stamps_of_most_tags_long_apart_change_nothing():
    early, late = two_clocks(0, range(10)), two_clocks(0, range(10, 20))
    rows = [*early, row(YEAR, TAGS[:2]), *late[:10], row(YEAR + 5, TAGS[:2]), *late[10:]]
    assert contents(run(rows)) == contents(run(early + late))


@pytest.mark.parametrize("offset", [2.5, 60, -60])
def test_a_restart_between_two_clocks_changes_nothing(offset):
    rows, aligner, ticks = two_clocks(offset, range(20)), make_aligner(), []
    for readings in rows:
        state, aligner = decode_state(encode_state(aligner.snapshot())), make_aligner()
        aligner.restore(state)
        ticks += aligner.add(readings)
    assert contents(ticks + aligner.finish()) == contents(run(rows))


@pytest.mark.parametrize("stamp", [5, 4, -YEAR, YEAR], ids=["the last stamp", "an older one", "long ago", "far ahead"])
@pytest.mark.parametrize("is_open", [False, True])
def test_a_bad_quality_takes_effect_whatever_its_stamp(stamp, is_open):
    rows = [*map(row, range(5)), row(5, TAGS[:2] if is_open else TAGS), row(stamp, ["load"], load=None)]
    assert run([*rows, row(6, ["temp", "spray"])])[-1].states[1] == TagState.BAD


def test_a_good_quality_returns_with_the_same_stamp():
    rows = [row(0), row(0, ["load"], load=None), row(0, ["load"], load=3.0), row(1, ["temp", "spray"])]
    assert run(rows)[-1].values[1] == 3.0


def fast_rows(noise, seed):
    """Ten readings a second of a slow wave, and the wave at each whole minute."""
    minute = np.arange(1, 12_001) / 600
    wave = 540 + 3 * np.sin(minute / 15)
    read = wave + np.random.default_rng(seed).normal(0, noise, len(wave))
    return [row(at, temp=value) for at, value in zip(minute.tolist(), read.tolist(), strict=True)], wave[599::600]


@pytest.mark.parametrize("seed", range(3))
def test_noisy_readings_faster_than_the_period_are_averaged(seed):
    rows, wave = fast_rows(1.0, seed)
    rows[3000] = row(3001 / 600, temp=32767.0)
    assert np.std([tick.values[0] for tick in run(rows)] - wave) < 0.15


def test_clean_readings_faster_than_the_period_get_no_lag():
    rows, wave = fast_rows(0.0, 0)
    assert [tick.values[0] for tick in run(rows)] == wave.tolist()


def test_a_restart_amid_fast_readings_changes_nothing():
    rows, aligner = fast_rows(1.0, 0)[0][:2400], make_aligner()
    ticks, restarted = feed(aligner, rows[:1500]), make_aligner()
    restarted.restore(decode_state(encode_state(aligner.snapshot())))
    assert contents(ticks + feed(restarted, rows[1500:])) == contents(run(rows))


@pytest.mark.parametrize("seed", range(4))
def test_tags_behind_a_deadband_soon_stop_going_stale(seed):
    rng, level, sent, rows = random.Random(seed), dict.fromkeys(TAGS, 0.0), {}, []
    for minute in range(2000):
        level = {tag: value + rng.gauss(0, 0.1 if minute % 700 < 400 else 0.5) for tag, value in level.items()}
        moved = {tag: value for tag, value in level.items() if abs(value - sent.get(tag, math.inf)) > 0.4}
        sent |= moved
        rows.append(row(minute, (), **moved))
    ticks = [tick for tick in run(rows) if tick.time_ms > START + 400 * MINUTE]
    assert len(ticks) > 1500 and not any(tick.states.any() for tick in ticks)


def test_a_few_outages_do_not_make_a_regular_tag_pass_for_a_compressed_one():
    ticks = run([row(minute, TAGS[:2] if minute % 200 > 180 else TAGS) for minute in range(2000)])
    assert ticks[1990].states[2] == TagState.STALE


DERIVED = 'watched = ["share"]\n[sensor.derived]\nshare = "load / air"'


def test_a_derived_tag_follows_its_held_operands_and_is_missing_with_them():
    rows = [row(0, load=6.0, air=3.0), row(1, load=9.0), row(2, air=0.0), row(3, air=None)]
    ticks = run(rows, DERIVED)
    np.testing.assert_equal([tick.values[3] for tick in ticks], [2.0, 3.0, np.nan, np.nan])
    assert [tick.states[3] for tick in ticks] == [TagState.OK, TagState.OK, TagState.BAD, TagState.BAD]


def test_a_restart_after_a_bad_and_a_good_reading_in_one_tick_changes_nothing():
    aligner, restarted = make_aligner(), make_aligner()
    feed(aligner, [row(0), row(0.3, load=None), row(0.6)])
    restarted.restore(aligner.snapshot())
    assert feed(restarted, [row(1, ["temp", "spray"]), row(3)])[0].values[1] == 0.6


def test_the_tick_after_a_clock_was_set_back_says_so_but_not_that_after_a_repeated_backlog():
    before, after = [*map(row, range(100))], [*map(row, range(100, 105))]
    set_back = [row(minute, load=minute + 60.0) for minute in range(40, 100)]
    assert minutes(tick for tick in run(before + set_back + after) if tick.is_after_cut) == [100]
    assert not any(tick.is_after_cut for tick in run(before + before[40:] + after))
