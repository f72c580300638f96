"""Laboratory values that come late, are corrected, or are withdrawn."""

import numpy as np
import pytest

from softsensor.events import Forecast, Readings
from softsensor.sensor.derivation import adapted
from softsensor.sensor.learner import MOST_SNAPSHOTS, Learner
from softsensor.sensor.sensor import Sensor
from softsensor.storage.statefile import decode_state, encode_state
from tests.sensor.plant import MINUTE, config_of, estimates, outputs_of, plant, recording_sensor, rmse, without

ROWS = plant(900)
SAMPLED = range(0, 720, 12)
LAST = ROWS[860:-3]


def stream(results, rows=ROWS):
    """Each result is (the row at which it is published, the row at which it was sampled, its value)."""
    inputs = []
    for row, readings in enumerate(rows):
        inputs += [Readings(rows[sampled].time_ms, {"y": value}) for when, sampled, value in results if when == row]
        inputs.append(without(readings, "y"))
    return inputs


def results(delay, sampled=SAMPLED, rows=ROWS):
    return [(row + delay, row, rows[row].values["y"]) for row in sampled]


def ending(inputs, more=""):
    values = estimates(Sensor(config_of(more)), inputs)
    return [values[each.time_ms] for each in LAST]


@pytest.mark.parametrize("delay", [3, 100])
def test_late_values_teach_exactly_what_prompt_ones_do(delay):
    late = ending(stream(results(delay)))
    assert late == pytest.approx(ending(stream(results(0))), abs=1e-3)
    assert rmse(dict(zip((each.time_ms for each in LAST), late, strict=True)), LAST) < 0.5


def test_a_corrected_value_and_a_withdrawn_one_leave_no_mark():
    wrong = [(when, row, value + 2 * (row in (600, 660))) for when, row, value in results(20)]
    mended = [(780, 600, ROWS[600].values["y"]), (790, 660, None)]
    clean = ending(stream([result for result in results(20) if result[1] != 660]))
    assert ending(stream(wrong + mended)) == pytest.approx(clean, abs=1e-3)
    assert ending(stream(wrong)) != pytest.approx(clean, abs=1e-2)


def test_no_prediction_waits_for_a_late_value_or_uses_one_before_it_comes():
    some, more = (estimates(Sensor(config_of()), stream(results(100)[:count])) for count in (40, 60))
    assert list(some) == list(more) == [each.time_ms for each in ROWS[:-2]]
    before = [each.time_ms for each in ROWS[: SAMPLED[40] + 97]]
    assert [some[time_ms] for time_ms in before] == [more[time_ms] for time_ms in before]


def test_a_value_three_days_late_is_learned_with_a_bounded_past():
    rows, delay = plant(5400), 3 * 1440 - 5
    sensor = recording_sensor(config_of())
    outputs_of(sensor, stream(results(delay, range(0, 1000, 500), rows), rows))
    assert sensor.view().counters["late_labels"] == 2
    assert np.flatnonzero(sensor.recorder.record().labelled).tolist() == [0, 500]
    assert len(sensor.snapshot()["rollback"]["state"]["snapshots"]) == MOST_SNAPSHOTS


def test_a_value_from_before_the_label_wait_is_not_learned():
    sensor = Sensor(config_of('label_wait = "1h"'))
    outputs_of(sensor, stream(results(800, [10])))
    assert (sensor.view().counters["late"], sensor.view().counters["late_labels"]) == (1, 0)


def test_a_days_results_in_one_burst_do_not_take_event_time_back():
    earlier = [Readings(ROWS[0].time_ms - hours * 60 * MINUTE, {"y": 540.0}) for hours in (9, 6, 3)]
    sensor = Sensor(config_of())
    values = estimates(sensor, [*stream([])[:50], *earlier, *stream([])[50:100]])
    assert list(values) == [each.time_ms for each in ROWS[:98]]
    assert sensor.view().counters["rewinds"] == 0


def test_a_clock_that_is_set_back_replaces_no_label():
    repeated = [Readings(each.time_ms - 60 * MINUTE, each.values) for each in ROWS[300:360]]
    singly = [Readings(each.time_ms, {tag: each.values[tag]}) for each in repeated for tag in "aby"]
    for messages in (repeated, singly):
        sensor = recording_sensor(config_of())
        outputs_of(sensor, ROWS[:300] + messages)
        assert sensor.recorder.record().measured.tolist() == [each.values["y"] for each in ROWS[:300]]


def test_a_restart_while_it_learns_again_changes_nothing():
    rows = plant(1500)
    inputs = stream([*results(0, range(0, 100, 10), rows), *results(1200, [105, 115], rows)], rows)
    steady, restarts = Sensor(config_of()), 0
    outputs_of(steady, inputs[:1300])
    restarted = Sensor(config_of(), steady.snapshot())
    for first in range(1300, 1450, 15):
        state = decode_state(encode_state(restarted.snapshot()))
        restarts += state["rollback"]["state"]["successor"] is not None
        restarted = Sensor(config_of(), state)
        assert outputs_of(restarted, inputs[first : first + 15]) == outputs_of(steady, inputs[first : first + 15])
    assert restarts > 1


def test_a_derived_targets_operands_may_come_apart_and_its_record_outlasts_an_edit():
    def config(formula):
        return config_of(f'[sensor.derived]\ny = "{formula}"')

    late = [
        [Readings(ROWS[row - 20].time_ms, {tag: value}) for tag, value in (("gross", 7.0 + row), ("tare", 7.0))]
        if row % 20 == 0 and row
        else []
        for row in range(200)
    ]
    inputs = [item for row in range(200) for item in (*late[row], without(ROWS[row], "y"))]
    sensor = recording_sensor(config("gross - tare + 0 * a"))
    outputs_of(sensor, [*inputs, Readings(ROWS[40].time_ms, {"gross": None})])
    for formula, factor in (("gross - tare + 0 * a", 1), ("2 * (gross - tare)", 2)):
        record = adapted(sensor.recorder.record(), config(formula))
        assert record.trusted[record.labelled, 0].tolist() == [factor * row for row in range(20, 200, 20) if row != 60]


def test_a_value_that_the_model_cannot_reach_is_counted_and_recorded():
    sensor = recording_sensor(config_of())
    outputs_of(sensor, stream(results(0, range(0, 100, 10)))[:150])
    state = {key: value for key, value in sensor.snapshot().items() if key != "rollback"}
    upgraded = Sensor(config_of(), state, sensor.recorder)
    upgraded.feed(Readings(ROWS[105].time_ms, {"y": ROWS[105].values["y"]}))
    assert upgraded.view().counters["labels_out_of_reach"] == 1
    assert upgraded.recorder.record().labelled[105]


@pytest.mark.parametrize("inputs", [2, 40])
def test_three_days_of_minutes_are_always_within_reach(monkeypatch, inputs):
    class Idle:
        def __init__(self, config):
            self.step, self.snapshot = lambda *_: (Forecast(0),), dict

    monkeypatch.setattr("softsensor.sensor.learner.Forecaster", Idle)
    learner, values = Learner(config_of(inputs=[f"x{tag}" for tag in range(inputs)])), np.zeros(1 + inputs)
    for tick in range(40 * 1440):
        learner.step(tick * MINUTE, values, np.nan if tick % 480 else 1.0, True, False)
        assert tick % 100 or learner.recall(max(tick - 3 * 1440, 0) * MINUTE)
