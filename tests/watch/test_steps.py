import numpy as np
import pytest

from softsensor.config.alarms import AlarmConfig
from softsensor.config.values import Duration
from softsensor.events import Action, Command
from softsensor.simulator import TARGET, TWIN, Fault, FaultKind, simulate
from softsensor.times import HOUR_MS, MINUTE_MS, SECOND_MS, format_time
from softsensor.watch.steps import StepDetector, _is_alone
from softsensor.watch.watch import Watch
from tests.watch.rig import DRIFT, commissioned, events, plain_plant, play, raised, story, table_of, unit_config


@pytest.mark.parametrize("size", [5.0, -5.0])
def test_a_thermocouple_step_either_way_is_one_episode_although_the_controls_hide_it(unit, size):
    time_ms, values = unit.run(12 * HOUR_MS, (FaultKind.STEP, HOUR_MS, size, TARGET, 10 * HOUR_MS))
    alarms = list(events(unit.watch(), time_ms, values))
    assert story(alarms) == [("raised", "sensor_drift", TARGET), ("cleared", "sensor_drift", TARGET)]
    assert [alarm.time_ms for alarm in alarms] == [time_ms[63], time_ms[663]]
    assert alarms[0].evidence["size"] == pytest.approx(size, abs=1)
    assert (alarms[0].evidence["shape"], alarms[0].evidence["onset"]) == ("step", format_time(int(time_ms[60])))
    assert "re-baseline" in alarms[0].message


@pytest.mark.parametrize(("tag", "size"), [("steam_flow", 150.0), ("crh_temp", -15.0), ("hrh_press", 0.3), (TWIN, 5.0)])
def test_a_step_of_another_tag_blames_that_tag_alone(twin_unit, tag, size):
    (alarm,) = raised(twin_unit.watch(), *twin_unit.run(6 * HOUR_MS, (FaultKind.STEP, HOUR_MS, size, tag)))
    assert (alarm.kind, alarm.tag) == ("sensor_drift", tag)
    assert alarm.evidence["size"] == pytest.approx(size, rel=0.2)


@pytest.mark.parametrize("beats", [1, 2])
@pytest.mark.parametrize("column", [0, 2])
def test_a_spike_raises_nothing(unit, column, beats):
    time_ms, values = unit.run(3 * HOUR_MS)
    values[60 : 60 + beats, column] = 9999
    assert story(raised(unit.watch(), time_ms, values)) == []


def test_an_input_that_creeps_away_and_snaps_back_has_not_stepped():
    config, time_ms, values = plain_plant(2, 3200)
    values[3000:3020, 3] += np.linspace(0, 5, 20)
    assert [alarm for alarm in raised(Watch(config), time_ms, values) if alarm.kind == "sensor_drift"] == []


@pytest.mark.parametrize("kind", [FaultKind.MILL_TRIP, FaultKind.RAMP, FaultKind.SOOT_BLOWING, FaultKind.STUCK_DAMPER])
def test_an_upset_of_the_boiler_blames_no_instrument(unit, kind):
    alarms = raised(unit.watch(), *unit.run(6 * HOUR_MS, (kind, HOUR_MS)))
    assert [alarm.message for alarm in alarms if alarm.kind.startswith("sensor")] == []


def test_a_step_that_is_mended_during_a_gap_clears():
    config, time_ms, values = plain_plant(2, 4200)
    values[3000:3300, 0] += 12
    values[3300:3360, 0] = np.nan
    assert story(events(Watch(config), time_ms, values)) == [
        ("raised", "sensor_drift", "temp"),
        ("cleared", "sensor_drift", "temp"),
    ]


@pytest.mark.parametrize("size", [15.0, -25.0])
def test_a_lasting_step_does_not_clear_although_the_reading_is_back_at_its_set_point(unit, size):
    alarms = story(events(unit.watch(), *unit.run(24 * HOUR_MS, (FaultKind.STEP, HOUR_MS, size))))
    assert [event for event in alarms if event[1] == "sensor_drift"] == [("raised", "sensor_drift", TARGET)]


def test_a_re_baseline_accepts_a_step_and_learning_resumes(unit):
    watch, (time_ms, values) = unit.watch(), unit.run(30 * HOUR_MS, (FaultKind.STEP, HOUR_MS, 8.0))
    list(events(watch, time_ms[:120], values[:120]))
    assert not watch.is_learning
    assert story(watch.obey(time_ms[119], Command(Action.REBASELINE))) == [("cleared", "sensor_drift", TARGET)]
    assert [alarm for alarm in raised(watch, time_ms[120:], values[120:]) if "drift" in alarm.kind] == []
    assert watch.is_learning


def test_a_configured_limit_replaces_the_calibrated_one(unit):
    data = unit.run(2 * HOUR_MS, (FaultKind.STEP, HOUR_MS, 5.0))
    assert story(raised(unit.watch(alarms=AlarmConfig(step_limit={TARGET: 7.0})), *data)) == []


@pytest.mark.parametrize(("period_ms", "inputs"), [(5 * SECOND_MS, 3), (10 * MINUTE_MS, 3), (MINUTE_MS, 255)])
def test_a_cold_watch_names_a_step_at_any_pace_and_size(period_ms, inputs):
    start = 600 * max(MINUTE_MS // period_ms, 1) + 5
    config, time_ms, values = plain_plant(3, start + 200, period_ms, inputs)
    values[start:, 0] += 25
    blames = [alarm for alarm in raised(Watch(config), time_ms, values) if alarm.kind == "sensor_drift"]
    assert [(alarm.tag, alarm.time_ms > time_ms[start]) for alarm in blames] == [("temp", True)]


def test_gaps_in_the_data_are_no_steps():
    config, time_ms, values = plain_plant(4, 3000)
    kept = np.arange(3000) % 200 < 120
    assert [alarm for alarm in raised(Watch(config), time_ms[kept], values[kept]) if "sensor" in alarm.kind] == []


def test_between_beats_a_jump_is_withheld_from_its_first_tick():
    run = simulate(3, 12 * HOUR_MS, 10 * SECOND_MS, faults=[Fault(FaultKind.STEP, 11 * HOUR_MS + 15 * SECOND_MS, 8.0)])
    config = unit_config(period=Duration(10 * SECOND_MS))
    verdicts, alarms = play(Watch(config), run.time_ms, table_of(run, config))
    assert story(alarm for alarm in alarms if alarm.kind in DRIFT) == [("raised", "sensor_drift", TARGET)]
    assert np.nanmax(np.abs([verdict.values[0] for verdict in verdicts] - run.true_temp)[-400:]) < 3


def test_an_input_that_steps_away_and_back_again_and_again_does_so_by_right():
    config, time_ms, values = plain_plant(2, 3900)
    values[3000:, 3] += 6 * (np.arange(900) % 200 > 140)
    blames = [alarm for alarm in raised(Watch(config), time_ms, values) if alarm.kind == "sensor_drift"]
    assert len({alarm.id for alarm in blames}) == 2


def test_a_transmitter_that_dies_at_zero_is_frozen(unit):
    time_ms, values = unit.run(3 * HOUR_MS)
    values[60:, unit.config.all_tags.index("steam_flow")] = 0.0
    watch = unit.watch()
    verdicts, alarms = play(watch, time_ms, values)
    assert watch.standing() == [("sensor_fault", "steam_flow")]
    assert alarms[0].time_ms < time_ms[90]
    assert verdicts[-1].learn


def test_a_step_that_is_half_mended_keeps_the_rest_of_its_correction(unit):
    time_ms, values = unit.run(4 * HOUR_MS)
    values[60:, 0] += np.where(np.arange(180) < 60, 20, 7)
    watch = unit.watch()
    assert [alarm.state for alarm in events(watch, time_ms, values) if alarm.kind == "sensor_drift"] == ["raised"]
    assert watch.active_alarms()[0].evidence["size"] == pytest.approx(7, abs=1.5)


@pytest.mark.parametrize("how", ["over three beats", "with the load", "in an outage"])
def test_a_jump_that_cannot_be_named_stays_unverified(unit, how):
    time_ms, values = unit.run(12 * HOUR_MS)
    values[540:, 0] += np.minimum(np.arange(1, 181) * 5, 15) if how == "over three beats" else 15
    if how == "with the load":
        values[540:, 1] *= 1.2
    elif how == "in an outage":
        values[60:540, 0] = np.nan
    verdicts, _ = play(unit.watch(), time_ms, values)
    assert all(TARGET in verdict.unverified + verdict.corrected for verdict in verdicts[543:600])
    assert not verdicts[543].learn


@pytest.mark.parametrize("seed", [41, 42, 43])
def test_an_input_whose_follower_jumps_with_it_has_really_moved(seed):
    """Like a demand signal that leaves manual, and its damper."""
    config, time_ms, values = plain_plant(seed, 3100, inputs=12)
    values[:, 12] = values[:, 11] + np.random.default_rng(seed).normal(0, 0.4, 3100)
    blamed = []
    for jumping in ([11], [11, 12]):
        moved = values[3000:].copy()
        moved[50:, jumping] += 6
        watch = commissioned(config, time_ms[:3000], values[:3000])
        blamed.append([alarm.tag for alarm in raised(watch, time_ms[3000:], moved) if alarm.kind == "sensor_drift"])
    assert blamed == [["x11"], []]


@pytest.mark.parametrize(("weight", "is_alone"), [(0.0, True), (-1.0, False)])
def test_a_follower_that_is_as_expected_only_with_the_jump_bears_it_out(weight, is_alone):
    tags = StepDetector(plain_plant(0, 2)[0], MINUTE_MS).tags
    tags["deviation"][:] = 1.0
    weights = np.eye(16, 4)
    weights[1, 2] = weight
    assert _is_alone(tags.records, weights, np.array([0.0, 12.0, 0.0, 0.0]), 1) is is_alone
