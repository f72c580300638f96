import numpy as np
import pytest
from msgspec.structs import replace

from softsensor.config.alarms import AlarmConfig
from softsensor.events import Action, Command
from softsensor.simulator import TARGET, TWIN, FaultKind
from softsensor.times import DAY_MS, HOUR_MS, MINUTE_MS
from softsensor.watch.watch import Watch
from tests.watch.rig import DRIFT, Unit, commissioned, events, plain_plant, play, raised, restored, state_of, story


def first_drift(watch, time_ms, values, kinds=DRIFT):
    return next((alarm for alarm in raised(watch, time_ms, values) if alarm.kind in kinds), None)


def test_rising_and_falling_ramps_alarm_alike_and_say_that_the_cause_is_open():
    config, time_ms, values = plain_plant(5, 3800)
    state, delays_h = state_of(commissioned(config, time_ms[:3000], values[:3000])), []
    for sign in (1, -1):
        ramp = np.outer(sign * np.arange(800) / 60, [1, 0, 0, 0])
        alarm = next(raised(restored(config, state), time_ms[3000:], values[3000:] + ramp))
        assert (alarm.kind, alarm.tag, alarm.evidence["cause"]) == ("process_drift", "temp", "cannot tell")
        assert np.sign(alarm.evidence["size"]) == sign
        delays_h.append((alarm.time_ms - time_ms[3000]) / HOUR_MS)
    assert max(delays_h) < min(8, min(delays_h) + 3)


@pytest.mark.parametrize("learned", [0, 3000])
def test_wild_readings_among_the_first_do_not_blind_the_watch(learned):
    config, time_ms, values = plain_plant(5, 3800)
    values[[20, 100], [0, 1]] = -9999
    values[3000:, 0] += np.arange(800) / 60
    alarm = first_drift(commissioned(config, time_ms[:learned], values[:learned]), time_ms[learned:], values[learned:])
    assert 0 < alarm.time_ms - time_ms[3000] < 8 * HOUR_MS


def test_a_month_of_stable_autocorrelated_residuals_gives_at_most_one_alarm():
    config, time_ms, values = plain_plant(6, 60 * 144, 10 * MINUTE_MS)
    watch = commissioned(config, time_ms[: 30 * 144], values[: 30 * 144])
    assert len(list(raised(watch, time_ms[30 * 144 :], values[30 * 144 :]))) <= 1


def test_a_drift_that_the_controls_hide_from_the_reading_is_found(unit):
    time_ms, values = unit.run(6 * DAY_MS, (FaultKind.DRIFT, 0, 2.0))
    alarm = first_drift(unit.watch(), time_ms, values)
    assert (alarm.kind, alarm.evidence["shape"]) == ("process_drift", "ramp")
    assert alarm.evidence["size"] > 0
    last_day = (time_ms <= alarm.time_ms) & (time_ms > alarm.time_ms - DAY_MS)
    visible = np.mean((values - unit.run(6 * DAY_MS)[1])[last_day, 0])
    assert visible < 0.5 * alarm.evidence["size"]


@pytest.mark.parametrize("tag", [TARGET, TWIN])
def test_of_two_thermocouples_the_one_that_drifts_is_named(twin_unit, tag):
    alarms = raised(twin_unit.watch(), *twin_unit.run(6 * DAY_MS, (FaultKind.DRIFT, 0, -4.0, tag)))
    disagreement = next(alarm for alarm in alarms if alarm.kind in DRIFT)
    named = next(alarm for alarm in alarms if alarm.kind == "sensor_drift")
    assert disagreement.evidence["suspects"] == f"{TARGET}, {TWIN}"
    assert (named.kind, named.tag) == ("sensor_drift", tag)


def test_fouling_is_put_down_to_the_plant_when_the_thermocouples_agree(twin_unit):
    alarm = first_drift(twin_unit.watch(), *twin_unit.run(6 * DAY_MS, (FaultKind.FOULING, 0, -4.0)))
    assert (alarm.kind, alarm.evidence["cause"]) == ("process_drift", "process")


def test_three_thermocouples_outvote_the_one_that_drifts():
    config, time_ms, values = plain_plant(7, 3600, redundant=(("temp", "b", "c"),))
    values = np.hstack([values, values[:, :1] + np.random.default_rng(0).normal([1, -2], 0.1, (3600, 2))])
    values[3000:, 4] += np.arange(600) / 120
    assert set(story(raised(Watch(config), time_ms, values))) == {("raised", "sensor_drift", "b")}


def test_an_input_that_drifts_from_the_tags_that_pin_it_is_named(unit):
    alarm = first_drift(unit.watch(), *unit.run(DAY_MS, (FaultKind.DRIFT, 0, 200.0, "feedwater_flow")))
    assert (alarm.kind, alarm.tag) == ("sensor_drift", "feedwater_flow")


@pytest.mark.parametrize(("period_ms", "label_every"), [(10 * MINUTE_MS, 6), (2 * HOUR_MS, 1)])
def test_laboratory_values_and_slow_ticks_are_watched(period_ms, label_every):
    config, time_ms, values = plain_plant(8, 2400, period_ms)
    values[np.arange(2400) % label_every > 0, 0] = np.nan
    values[2200:, 0] += 12
    alarms = list(raised(commissioned(config, time_ms[:2150], values[:2150]), time_ms[2150:], values[2150:]))
    assert set(story(alarms)) == {("raised", "process_drift", "temp")}
    assert alarms[0].time_ms >= time_ms[2200]


def test_a_lasting_drift_is_never_learned_away_but_a_re_baseline_accepts_it():
    config, time_ms, values = plain_plant(9, 4500, 10 * MINUTE_MS)
    values[2000:, 0] += np.minimum(np.arange(2500) / 10, 10)
    watch = commissioned(config, time_ms[:2000], values[:2000])
    assert set(story(events(watch, time_ms[2000:4000], values[2000:4000]))) == {("raised", "process_drift", "temp")}
    assert story(watch.obey(time_ms[3999], Command(Action.REBASELINE))) == [("cleared", "process_drift", "temp")]
    assert story(events(watch, time_ms[4000:], values[4000:])) == []


def test_a_limit_in_engineering_units_takes_effect_on_a_stored_state():
    config, time_ms, values = plain_plant(9, 2300, 10 * MINUTE_MS)
    values[2000:, 0] += np.arange(300) / 10
    state = state_of(commissioned(config, time_ms[:2000], values[:2000]))
    watch = restored(replace(config, alarms=AlarmConfig(drift_limit={"temp": 15.0})), state)
    assert first_drift(watch, time_ms[2000:], values[2000:]).evidence["size"] == pytest.approx(15, abs=0.5)


def test_new_ground_is_announced_and_learned_and_blames_no_instrument():
    config, time_ms, values = plain_plant(10, 3600, 10 * MINUTE_MS)
    lower = np.clip((np.arange(3600) - 1500) / 12, 0, 1)
    values += np.outer(lower, [-19, -15, -12, -8])
    watch = commissioned(config, time_ms[:1400], values[:1400])
    alarms = story(events(watch, time_ms[1400:], values[1400:]))
    assert alarms[0][:2] == ("raised", "unfamiliar_operation")
    assert not any(kind == "sensor_drift" for _, kind, _ in alarms)
    assert watch.active_alarms() == []


def settling_story(size_at, rows):
    config, time_ms, values = plain_plant(11, 4400 + rows, 10 * MINUTE_MS)
    values[4400:, 0] += size_at(np.arange(rows))
    watch = commissioned(config, time_ms[:4400], values[:4400])
    verdicts, alarms = play(watch, time_ms[4400:], values[4400:])
    return [alarm.state for alarm in alarms], np.mean([verdict.departure for verdict in verdicts[-500:]])


def test_a_small_departure_that_settles_is_allowed_for_and_still_published():
    states, departure = settling_story(lambda row: np.minimum(row / 100, 1.5), 4000)
    assert (states[0], states[-1]) == ("raised", "cleared")
    assert departure == pytest.approx(1.5, abs=0.5)


def test_the_slowest_drift_adds_up():
    states, departure = settling_story(lambda row: row / 2000, 10_000)
    assert states[-1] == "raised"
    assert departure == pytest.approx(4.75, abs=0.7)


def test_a_re_baseline_in_an_overhaul_does_not_make_the_stop_normal(unit):
    watch, (time_ms, values) = unit.watch(), unit.run(3 * DAY_MS, (FaultKind.SHUTDOWN, HOUR_MS))
    list(events(watch, time_ms[:600], values[:600]))
    watch.obey(time_ms[599], Command(Action.REBASELINE))
    verdicts, alarms = play(watch, time_ms[600:], values[600:])
    assert not any(verdict.learn for verdict in verdicts[:900])
    assert verdicts[-1].learn
    assert [alarm.message for alarm in alarms if alarm.kind in DRIFT] == []


def test_a_fault_that_is_mended_and_returns_is_found_every_time():
    config, time_ms, values = plain_plant(12, 6000, 20 * MINUTE_MS)
    values[2000:, 0] += np.interp(np.arange(4000) % 1000, [100, 200, 300, 400], [0, 10, 10, 0])
    alarms = raised(commissioned(config, time_ms[:2000], values[:2000]), time_ms[2000:], values[2000:])
    rows = np.searchsorted(time_ms, [alarm.time_ms for alarm in alarms])
    assert all(((start + 100 < rows) & (rows < start + 200)).any() for start in range(2000, 6000, 1000))


def test_corrections_that_a_leaking_valve_caused_end_with_the_leak():
    unit = Unit(7002, 10)
    watch, (time_ms, values) = unit.watch(), unit.run(6 * DAY_MS, (FaultKind.SPRAY_LEAK, 0, 15.0, TARGET, 3 * DAY_MS))
    assert len({alarm.tag for alarm in raised(watch, time_ms, values) if alarm.kind == "sensor_drift"}) > 1
    assert not watch.suspects().any()


def test_a_twin_that_has_long_been_dead_clears_no_thermocouple(twin_unit):
    time_ms, values = twin_unit.run(6 * DAY_MS, (FaultKind.DRIFT, 0, 4.0))
    values[:, twin_unit.config.all_tags.index(TWIN)] = np.nan
    assert first_drift(twin_unit.watch(), time_ms, values).evidence["cause"] == "cannot tell"
