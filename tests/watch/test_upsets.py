"""Ordinary upsets, on several units with defaults: nothing wrong passes unmarked, and nothing is left behind."""

import shlex

import numpy as np
import pytest
from msgspec.structs import replace

from softsensor.config.alarms import AlarmConfig
from softsensor.events import Action, Command
from softsensor.simulator import TARGET, TWIN, WATCHED, FaultKind
from softsensor.times import DAY_MS, HOUR_MS, MINUTE_MS
from softsensor.watch.watch import Watch
from tests.watch.rig import DRIFT, Unit, commissioned, events, plain_plant, play, raised, story, ticks

SEEDS = [31, 32, 33]


def errors(verdicts, truth):
    """Of the target as the model gets it, beyond its stated doubt; zero where it is withheld."""
    off = [abs(verdict.values[0] - true) - 3 * verdict.doubt for verdict, true in zip(verdicts, truth, strict=True)]
    return np.maximum(np.nan_to_num(off), 0)


def drift_story(alarms):
    return story(alarm for alarm in alarms if alarm.kind in DRIFT)


def test_a_step_during_a_dropout_is_named_and_corrected_from_its_first_reading(young_unit):
    faults = (FaultKind.STEP, HOUR_MS, 15.0), (FaultKind.DROPOUT, 58 * MINUTE_MS, None, TARGET, 3 * MINUTE_MS)
    verdicts, alarms = play(young_unit.watch(), *young_unit.run(8 * HOUR_MS, *faults))
    assert drift_story(alarms) == [("raised", "sensor_drift", TARGET)]
    assert errors(verdicts, young_unit.truth).max() < 3
    assert not any(verdict.learn for verdict in verdicts[61:])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_step_in_a_gap_too_long_to_tell_widens_the_interval_until_the_charts_find_it(seed):
    config, time_ms, values = plain_plant(seed, 3600)
    watch, truth = commissioned(config, time_ms[:3000], values[:3000]), values[3000:, 0].copy()
    values[3100:, 0] += 12
    values[3070:3100, 0] = np.nan
    verdicts, alarms = play(watch, time_ms[3000:], values[3000:])
    found = np.searchsorted(time_ms[3000:], alarms[0].time_ms)
    assert alarms[0].kind in DRIFT
    assert errors(verdicts, truth)[:found].max() < 3


@pytest.mark.parametrize("code", [0.0, 32767.0, -9999.0])
def test_a_code_for_every_tag_is_withheld_and_is_one_alarm(young_unit, code):
    time_ms, values = young_unit.run(3 * HOUR_MS)
    values[60:90] = code
    watch = young_unit.watch()
    verdicts, alarms = play(watch, time_ms, values)
    assert all(np.isnan(verdict.values).all() and not verdict.learn for verdict in verdicts[60:90])
    assert story(alarms) == [("raised", "sensor_fault", TARGET), ("cleared", "sensor_fault", TARGET)]
    assert alarms[0].evidence["fault"] == "implausible"
    assert all(
        verdict.learn and np.array_equal(verdict.values, row)
        for verdict, row in zip(verdicts[95:], values[95:], strict=True)
    )


def test_a_code_in_the_first_minutes_is_withheld_too(unit):
    time_ms, values = unit.run(HOUR_MS)
    values[10:15] = 0.0
    verdicts, _ = play(Watch(unit.config), time_ms, values)
    assert [bool(np.isnan(verdict.values).all()) for verdict in verdicts[9:16]] == [False, *5 * [True], False]


def test_a_loose_contact_is_withheld_or_marked(young_unit):
    time_ms, values = young_unit.run(3 * HOUR_MS)
    random = np.random.default_rng(0)
    values[60:80, 0] += random.uniform(80, 200, 20) * random.choice([-1, 1], 20)
    watch = young_unit.watch()
    verdicts, _ = play(watch, time_ms, values)
    assert errors(verdicts, young_unit.truth).max() < 3
    assert not any(verdict.learn for verdict in verdicts[60:80])
    assert watch.standing() == []


@pytest.mark.parametrize("hours", [-1, 1])
def test_a_clock_that_is_set_seldom_gets_an_instrument_the_blame(young_unit, hours):
    """Set back, it cuts an hour out of the readings, or repeats an hour of stamps."""
    time_ms, values = young_unit.run(40 * HOUR_MS)
    blames = []
    for cut in range(200, 2200, 200):
        rows = np.r_[cut - 180 : cut, cut + 60 : cut + 120]
        stamps = time_ms[cut - 180 : cut + 60] if hours < 0 else time_ms[rows] - 2 * HOUR_MS * (rows >= cut)
        blames += [alarm for alarm in raised(young_unit.watch(), stamps, values[rows]) if "sensor" in alarm.kind]
    # At a steady load, the steam may be all that has changed in the hour. Nothing then tells the cut from a step.
    assert len(blames) <= 3 * (hours < 0)


def test_a_cut_that_the_aligner_has_seen_never_does(young_unit):
    time_ms, values = young_unit.run(40 * HOUR_MS)
    for cut in range(200, 2200, 200):
        watch, rows = young_unit.watch(), np.r_[cut - 180 : cut, cut + 60 : cut + 120]
        for tick in ticks(time_ms[cut - 180 : cut + 60], values[rows]):
            watch.inspect(replace(tick, is_after_cut=tick.time_ms == time_ms[cut]))
        assert not watch.suspects().any()


def test_a_stepped_thermocouple_that_is_unplugged_and_repaired_loses_its_correction(young_unit):
    faults = (
        (FaultKind.STEP, HOUR_MS, 15.0, TARGET, 250 * MINUTE_MS),
        (FaultKind.DROPOUT, 5 * HOUR_MS, None, TARGET, 20 * MINUTE_MS),
    )
    verdicts, alarms = play(young_unit.watch(), *young_unit.run(8 * HOUR_MS, *faults))
    assert drift_story(alarms) == [("raised", "sensor_drift", TARGET), ("cleared", "sensor_drift", TARGET)]
    assert errors(verdicts, young_unit.truth)[330:].max() < 1.5


def test_a_shutdown_is_known_without_settings_and_leaves_the_watch_as_sharp_as_before(young_unit):
    faults = (FaultKind.SHUTDOWN, 6 * HOUR_MS, None, TARGET, DAY_MS), (FaultKind.STEP, 60 * HOUR_MS, 5.0)
    time_ms, values = young_unit.run(3610 * MINUTE_MS, *faults)
    verdicts, alarms = play(young_unit.watch(), time_ms, values)
    assert not any(verdict.learn for verdict in verdicts[7 * 60 : 31 * 60])
    assert all(verdict.learn for verdict in verdicts[38 * 60 : 60 * 60])
    # The coal may wander past a young limit, stop or no stop.
    anyway = {alarm.kind for alarm in raised(young_unit.watch(), *young_unit.run(60 * HOUR_MS))}
    others = [alarm for alarm in alarms if alarm.kind not in {"unfamiliar_operation", *anyway}]
    assert [(alarm.kind, alarm.time_ms) for alarm in others] == [("sensor_drift", time_ms[3603])]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_plant_that_stops_every_night_is_simply_learned(seed):
    config, time_ms, values = plain_plant(seed, 1800, 10 * MINUTE_MS)
    values[:, 1:3] *= np.clip(3 * np.sin(np.arange(1800) * 2 * np.pi / 144) + 1, 0, 1)[:, None]
    watch = commissioned(config, time_ms[:1200], values[:1200])
    verdicts, alarms = play(watch, time_ms[1200:], values[1200:])
    assert all(verdict.learn for verdict in verdicts)
    assert [alarm.message for alarm in alarms if alarm.kind != "process_drift"] == []


def test_a_reading_past_the_limit_is_announced_although_it_is_corrected(young_unit):
    time_ms, values = young_unit.run(2 * HOUR_MS)
    high = values[:, 0].max() + 3
    values[60:, 0] += high + 10 - values[60, 0]
    alarms = list(raised(young_unit.watch(alarms=AlarmConfig(high=high)), time_ms, values))
    assert [(alarm.kind, alarm.time_ms) for alarm in alarms] == [
        ("excursion", time_ms[60]),
        ("sensor_drift", time_ms[63]),
    ]
    assert "but the instrument is in doubt" in alarms[0].message


@pytest.mark.parametrize("seed", SEEDS)
def test_a_standing_drift_alarm_does_not_hide_the_next_fault(seed):
    config, time_ms, values = plain_plant(seed, 3600, 10 * MINUTE_MS)
    values[2000:, 0] += np.minimum(np.arange(1600) / 50, 8)
    values[3400:, 0] += np.minimum(np.arange(200) / 5, 10)
    watch = commissioned(config, time_ms[:2000], values[:2000])
    assert "cleared" not in [alarm.state for alarm in events(watch, time_ms[2000:3400], values[2000:3400])]
    (standing,) = watch.active_alarms()
    alarm = next(raised(watch, time_ms[3400:], values[3400:]))
    assert (alarm.id, alarm.state) == (standing.id, "raised")
    assert alarm.time_ms <= time_ms[3450]  # while the second fault still grows
    assert alarm.evidence["size"] > standing.evidence["size"] + 1


@pytest.mark.parametrize("fault", [np.nan, "frozen"])
def test_tags_that_fail_together_make_one_alarm(young_unit, fault):
    time_ms, values = young_unit.run(3 * HOUR_MS)
    lively = [
        young_unit.config.all_tags.index(tag) for tag in ("steam_flow", "coal_flow", "feedwater_flow", "air_flow")
    ]
    values[60:, lively] = values[60, lively] if fault == "frozen" else fault
    watch = young_unit.watch()
    alarms = list(raised(watch, time_ms, values))
    assert len(alarms) == 1
    (standing,) = watch.active_alarms()
    assert standing.evidence["tags"] == "steam_flow, coal_flow, feedwater_flow, air_flow"
    assert len(watch.obey(time_ms[-1], Command(Action.ACKNOWLEDGE, tag="air_flow"))) == 1


def compressed(values, share):
    """As a historian's deadband leaves them."""
    held, band = values.copy(), share * np.abs(values).max(axis=0)
    for row in range(1, len(held)):
        held[row] = np.where(np.abs(values[row] - held[row - 1]) > band, values[row], held[row - 1])
    return held


@pytest.mark.parametrize("are_repeats_fresh", [True, False])
def test_deadband_compression_blames_no_instrument(young_unit, are_repeats_fresh):
    time_ms, values = young_unit.run(60 * HOUR_MS)
    values = compressed(values, 0.01)
    fresh = None if are_repeats_fresh else np.diff(values, axis=0, prepend=0) != 0
    alarms = events(Watch(young_unit.config), time_ms, values, fresh)
    assert [alarm.message for alarm in alarms if "sensor" in alarm.kind] == []


def test_a_drift_that_the_controls_hide_is_found_after_five_days_of_commissioning(young_unit):
    sizes = []
    for rate in (2.0, -2.0):
        time_ms, values = young_unit.run(7 * DAY_MS, (FaultKind.DRIFT, 0, rate))
        alarm = next(alarm for alarm in raised(young_unit.watch(), time_ms, values) if alarm.kind in DRIFT)
        sizes.append(abs(rate) * (alarm.time_ms - time_ms[0]) / DAY_MS)
    # The plant's own wander hides one direction as much as it shows the other.
    assert np.mean(sizes) < 9


@pytest.mark.parametrize("seed", SEEDS)
def test_a_second_thermocouple_that_is_only_watched_is_not_blamed_for_the_first(seed):
    unit = Unit(seed, 5, watched=(*WATCHED, TWIN))
    watch = unit.watch()
    alarms = list(raised(watch, *unit.run(5 * DAY_MS, (FaultKind.DRIFT, 0, 4.0))))
    assert {alarm.tag for alarm in alarms if alarm.kind in DRIFT} == {TARGET}
    (named,) = (alarm for alarm in watch.active_alarms() if alarm.kind == "sensor_drift")
    assert named.evidence["size"] == pytest.approx(20, abs=1.5)


def test_the_command_in_a_message_names_the_sensor(unit):
    (alarm,) = raised(unit.watch(), *unit.run(2 * HOUR_MS, (FaultKind.STEP, HOUR_MS, 8.0)))
    assert shlex.split(alarm.message.split("`")[1]) == ["softsensor", "control", "re-baseline", "--sensor", "reheat"]


def test_a_step_against_a_standing_departure_is_no_repair(young_unit):
    time_ms, values = young_unit.run(4 * DAY_MS, (FaultKind.FOULING, 0, -5.0))
    watch = young_unit.watch()
    list(events(watch, time_ms[:-60], values[:-60]))
    (standing,) = [alarm for alarm in watch.active_alarms() if alarm.kind in DRIFT]
    values[-50:, 0] -= 1.8 * standing.evidence["size"]
    assert ("raised", "sensor_drift", TARGET) in story(events(watch, time_ms[-60:], values[-60:]))
