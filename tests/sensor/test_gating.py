"""The whole sensor: what it learns, estimates and says of its quality while an instrument is wrong."""

import numpy as np
import pytest

from softsensor.config.alarms import AlarmConfig
from softsensor.config.sensor import Bounds
from softsensor.config.values import Duration
from softsensor.events import Action, Alarm, Command, Prediction, Readings, Silence
from softsensor.sensor.sensor import Sensor
from softsensor.simulator import TARGET, Fault, FaultKind, simulate
from softsensor.storage.statefile import encode_state
from softsensor.times import DAY_MS, HOUR_MS, MINUTE_MS
from tests.watch.rig import story, unit_config

WARM_MS = DAY_MS + 30 * MINUTE_MS
WARM = WARM_MS // MINUTE_MS
HORIZONS = (Duration(0), Duration(5 * MINUTE_MS))


@pytest.fixture(scope="module")
def warm_state():
    sensor = Sensor(unit_config(True, horizons=HORIZONS))
    for readings in simulate(3, WARM_MS, redundant=True).readings():
        sensor.feed(readings)
    return sensor.snapshot()


def sums_in(state):
    for key, value in state.items() if isinstance(state, dict) else enumerate(state):
        if key in ("gram", "moments"):
            yield value.astype(np.float32)  # going back restores a snapshot
        elif isinstance(value, dict | list):
            yield from sums_in(value)


class Scene:
    """Two hours that follow the warm-up, with a fault from their first minute."""

    def __init__(self, state, kind=None, size=None, tag=TARGET, **settings):
        self.sensor = Sensor(unit_config(True, horizons=HORIZONS, **settings))
        self.sensor.restore(state)
        faults = [Fault(kind, WARM_MS, size, tag)] if kind else []
        run = simulate(3, WARM_MS + 2 * HOUR_MS, faults=faults, redundant=True)
        self.readings, self.truth = list(run.readings())[WARM:], run.true_temp[WARM:]

    def play(self):
        outputs = [output for readings in self.readings for output in self.sensor.feed(readings)]
        self.predictions = [output for output in outputs if isinstance(output, Prediction)]
        self.alarms = [output for output in outputs if isinstance(output, Alarm)]
        return self

    def learned(self):
        """Every sum that training adds to: the inputs' scales, and the Gram matrix of each linear member."""
        return encode_state({"sums": list(sums_in(self.sensor.forecaster.snapshot()))})

    def error(self):
        estimates = [prediction.forecasts[0].value for prediction in self.predictions[45:]]
        return np.sqrt(np.mean((estimates - self.truth[45:]) ** 2))


def test_a_stepped_thermocouple_is_not_learned_and_the_estimate_stays_true(warm_state):
    scene = Scene(warm_state, FaultKind.STEP, 8.0)
    before = scene.learned()
    last = scene.play().predictions[-1]
    assert scene.learned() == before
    assert scene.error() < 1.5
    assert last.measured - last.forecasts[0].value > 6
    assert (last.quality, last.reason) == ("maintenance", "rh_temp is drifting")
    view = scene.sensor.view()
    assert (view.learning, view.alarms, view.tags[0].suspect) == (False, scene.alarms, True)


def test_what_a_frozen_thermocouple_taught_is_undone_and_its_twin_stands_in(warm_state):
    scene = Scene(warm_state, FaultKind.FREEZE)
    before = scene.learned()
    assert scene.play().learned() == before
    assert scene.error() < 1.5
    assert (scene.predictions[-1].quality, scene.predictions[-1].reason) == ("out_of_spec", "lost: rh_temp")


def test_the_estimate_follows_the_steam_when_the_controls_run_away_on_a_frozen_thermocouple():
    run = simulate(2, 2 * DAY_MS + 5 * HOUR_MS, faults=[Fault(FaultKind.FREEZE, 2 * DAY_MS)])
    sensor = Sensor(unit_config())
    outputs = [output for readings in run.readings() for output in sensor.feed(readings)]
    estimates = [output.forecasts[0].value for output in outputs if isinstance(output, Prediction)]
    truth = run.true_temp[-240:]
    assert np.abs(estimates[-240:] - truth).mean() < 0.7 * np.abs(run.tags[TARGET][-240:] - truth).mean()


def test_a_stepped_input_is_corrected(warm_state):
    healthy, stepped = Scene(warm_state).play(), Scene(warm_state, FaultKind.STEP, 25.0, "crh_temp").play()
    assert story(stepped.alarms) == [("raised", "sensor_drift", "crh_temp")]
    values = [[one.forecasts[1].value for one in scene.predictions] for scene in (healthy, stepped)]
    assert values[1] == pytest.approx(values[0], abs=1)


def test_a_fault_of_a_tag_that_is_only_watched_leaves_the_model_alone(warm_state):
    healthy, faulty = Scene(warm_state).play(), Scene(warm_state, FaultKind.FREEZE, None, "air_flow").play()
    assert story(faulty.alarms) == [("raised", "sensor_fault", "air_flow")]
    assert [(one.quality, one.forecasts) for one in faulty.predictions] == [
        (one.quality, one.forecasts) for one in healthy.predictions
    ]


def test_learning_can_be_frozen_and_resumed(warm_state):
    scene = Scene(warm_state)
    before, readings = scene.learned(), scene.readings
    scene.sensor.feed(Command(Action.FREEZE))
    scene.readings = readings[:60]
    assert scene.play().predictions[-1].reason == "learning is frozen"
    assert scene.learned() == before
    scene.sensor.feed(Command(Action.RESUME))
    scene.readings = readings[60:]
    assert scene.play().learned() != before


def test_nothing_is_learned_outside_the_operating_condition(warm_state):
    scene = Scene(warm_state, operating={"load": Bounds(min=650)})
    before = scene.learned()
    assert scene.play().learned() == before
    assert scene.predictions[-1].reason == "the unit is stopped or starting"


def test_the_model_can_be_told_to_learn_stops_too(warm_state):
    scene = Scene(warm_state, operating={"load": Bounds(min=650)}, alarms=AlarmConfig(learn_stops=True))
    before = scene.learned()
    assert scene.play().learned() != before
    assert scene.predictions[-1].reason == "the unit is stopped or starting"


def test_an_excursion_is_announced_before_it_happens(warm_state):
    scene = Scene(warm_state, FaultKind.RAMP, 300.0, alarms=AlarmConfig(high=574)).play()
    crossed_ms = next(one.time_ms for one in scene.predictions if one.measured > 574)
    warning = next(alarm for alarm in scene.alarms if alarm.kind == "excursion")
    assert crossed_ms - 10 * MINUTE_MS < warning.time_ms < crossed_ms


def test_silence_raises_an_alarm_that_readings_clear(warm_state):
    scene = Scene(warm_state)
    prediction, alarm = scene.sensor.feed(Silence(0, 10 * MINUTE_MS))
    assert (prediction.quality, alarm.evidence["fault"]) == ("failure", "silent")
    assert story(scene.play().alarms) == [("cleared", "sensor_fault", TARGET)]


def test_after_a_silence_the_alarm_says_that_only_the_target_is_missing(warm_state):
    scene = Scene(warm_state, FaultKind.DROPOUT)
    scene.sensor.feed(Silence(0, 10 * MINUTE_MS))
    assert not scene.sensor.view().learning
    view = scene.play().sensor.view()
    assert [alarm.evidence["fault"] for alarm in view.alarms] == ["stale"]
    assert not view.learning


@pytest.mark.parametrize("code", [0.0, 32767.0])
def test_a_code_for_every_tag_is_never_good_and_leaves_no_trace(warm_state, code):
    healthy, scene = Scene(warm_state).play(), Scene(warm_state)
    scene.readings[10:20] = [Readings(one.time_ms, dict.fromkeys(one.values, code)) for one in scene.readings[10:20]]
    assert {prediction.quality for prediction in scene.play().predictions[10:20]} == {"failure"}
    assert scene.predictions[-1].quality == "good"
    assert scene.error() < 1.15 * healthy.error()


def test_a_tag_marked_bad_is_a_fault(warm_state):
    scene = Scene(warm_state)
    scene.readings = [Readings(one.time_ms, one.values | {"o2": None}) for one in scene.readings]
    assert [(alarm.tag, alarm.evidence["fault"]) for alarm in scene.play().alarms] == [("o2", "bad")]


def test_intervals_widen_while_all_readings_pause(warm_state):
    steady, paused = Scene(warm_state).play(), Scene(warm_state)
    del paused.readings[60:63]
    widths = [
        [one.forecasts[0].upper - one.forecasts[0].lower for one in s.predictions] for s in (steady, paused.play())
    ]
    assert widths[1][62] > 2 * widths[0][62] and widths[1][70] < 1.5 * widths[0][70]
