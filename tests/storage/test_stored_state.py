"""State that any release stored still opens, and its sensor goes on from where it was."""

import json
import zipfile

import msgspec
import numpy as np
import pytest

from softsensor.config import load_config
from softsensor.events import Prediction, Readings
from softsensor.sensor.sensor import Sensor
from softsensor.storage.recording import read_recording
from tests.daemon.workbench import Workbench
from tests.storage import stored_unit as unit
from tests.storage.stored_state import CURRENT, CURRENT_UNIT, FIXTURES

# Another processor rounds differently. A later model may differ more, but may err only so much more.
SAME_MODEL_K, LATER_MODEL_K, WORST_RATIO = 0.05, 0.5, 1.1


def unpacked(path, folder):
    with zipfile.ZipFile(path) as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture(params=sorted(FIXTURES.glob("state-*.zip")), ids=lambda path: path.stem)
def stored(request, tmp_path):
    return unpacked(request.param, tmp_path / request.param.name)


@pytest.fixture(params=sorted(FIXTURES.glob("unit-*.zip")), ids=lambda path: path.stem)
def stored_unit(request, tmp_path):
    folder = unpacked(request.param, tmp_path)
    expected = json.loads((folder / "expected.json").read_text())
    return folder, expected | {"readings": msgspec.convert(expected["readings"], list[Readings])}


def values(bodies):
    return [forecast["value"] for body in bodies for forecast in body.get("predictions", [])]


def errors(answers, true_temp):
    """The RMS error of the estimate, and of the forecast five ticks ahead. A missing answer makes it NaN."""
    answers, true_temp = np.array(answers, float), np.array(true_temp)[: len(answers)]
    return np.sqrt([np.mean((answers[:, 0] - true_temp) ** 2), np.mean((answers[:-5, 1] - true_temp[5:]) ** 2)])


def resume(folder, expected, edit=lambda text: text):
    bench = Workbench(folder / "state", edit((folder / "config.toml").read_text()))
    bench.process(expected["readings"][unit.STOPPED - unit.COMMISSIONED :], per_batch=60)
    return bench.fleet.find(None), [
        json.loads(body) for topic, body in bench.delivered if topic.endswith("/prediction")
    ]


def test_the_present_format_has_its_fixtures():
    assert CURRENT.exists() and CURRENT_UNIT.exists(), "run python -m tests.storage.stored_state"


def test_a_killed_daemons_folder_resumes_with_its_model_alarms_and_outbox(stored):
    bench = Workbench(stored / "state", (stored / "config.toml").read_text())
    runner = bench.fleet.runners["reheat"]
    assert (runner.started_from, runner.kept, runner.rebuilt) == ("checkpoint", ["facts", "model", "watch"], {})
    bench.process(msgspec.json.decode((stored / "later-readings.json").read_bytes(), type=list[Readings]))
    got = [json.loads(payload) for _, payload in bench.delivered]
    expected = json.loads((stored / "outputs.json").read_text())

    identity = ("time", "id", "state")
    assert [[body.get(key) for key in identity] for body in got] == [
        [body.get(key) for key in identity] for body in expected
    ]
    assert None not in values(expected[-1:])
    tolerance = SAME_MODEL_K if stored.name == CURRENT.name else LATER_MODEL_K
    assert values(got) == pytest.approx(values(expected), abs=tolerance)


def test_a_recording_replays(stored):
    recorded = read_recording(stored / "recording")["reheat"]
    sensor = Sensor(load_config(stored / "config.toml").sensors[0], recorded.state)
    outputs = [output for item in recorded.inputs for output in sensor.feed(item)]
    assert sum(isinstance(output, Prediction) for output in outputs) == 311


def test_a_unit_keeps_its_alarm_its_correction_and_its_accuracy(stored_unit):
    folder, expected = stored_unit
    runner, predictions = resume(folder, expected)
    assert (runner.kept, runner.rebuilt) == (["facts", "model", "watch"], {})
    # Coal and soot take this unit 3 K below its three days of history, which today's watch calls `process_drift`.
    of_instruments = [(alarm.kind, alarm.state) for alarm in runner.view().alarms if alarm.kind != "process_drift"]
    assert of_instruments == [("sensor_drift", "acknowledged")]
    assert not {"good", "check"} & {body["quality"] for body in predictions}
    true_temp = expected["true_temp"][unit.STOPPED - unit.COMMISSIONED :]
    got = errors([values([body]) for body in predictions], true_temp)
    assert (got <= WORST_RATIO * errors(expected["of_daemon"], true_temp)).all()


def test_an_upgrade_with_an_edit_learns_from_the_journal_and_keeps_the_correction(stored_unit):
    folder, expected = stored_unit
    runner, predictions = resume(folder, expected, lambda text: text.replace('"0s", "5min"', '"0s", "5min", "2min"'))
    assert runner.rebuilt == {"model": "horizons changed"}
    assert len(runner.store.read()) >= unit.END - unit.COMMISSIONED
    got = errors([values([body]) for body in predictions], expected["true_temp"][unit.STOPPED - unit.COMMISSIONED :])
    assert (got < unit.STEP_K / 2).all()


def test_a_commissioned_model_keeps_its_accuracy_through_outages(stored_unit):
    folder, expected = stored_unit
    readings = unit.with_outages(expected["readings"][: unit.STEPPED - unit.COMMISSIONED])
    got = errors(unit.answers_of_model(folder, readings), expected["true_temp"])
    assert (got <= WORST_RATIO * errors(expected["of_model"], expected["true_temp"])).all()
