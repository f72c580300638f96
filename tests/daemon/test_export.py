"""`softsensor export`, and the replay of what it writes."""

import csv

import pytest
from click.testing import CliRunner

from softsensor.cli.main import main
from softsensor.config import parse_config
from softsensor.daemon.control.server import flush_records
from softsensor.errors import UserError
from softsensor.events import Readings
from softsensor.payloads.output import encode_output
from softsensor.sensor.sensor import Sensor
from softsensor.storage.folder import StateFolder
from softsensor.storage.record import RecordStore, read_record
from softsensor.storage.recording import read_recording
from tests.daemon.rig import config_text, plant_readings, sensor_table
from tests.daemon.workbench import Workbench
from tests.mosquitto import wait_for


def softsensor(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def exported(state, out, *options):
    result = softsensor("export", "--state", state, "--out", out, *options)
    assert result.exit_code == 0, result.output
    return read_recording(out)


def test_replay_reproduces_an_incident_with_its_timeouts_and_commands(mosquitto, client, thread_daemon, tmp_path):
    readings = plant_readings(150)
    daemon = thread_daemon(config_text(mosquitto.url, sensor_table(more='lateness = "50ms"'))).start().wait_online()
    client.send([*readings[:99], Readings(readings[99].time_ms, {"load": 1.0})])
    wait_for(lambda: len(client.predictions()) == 100, "the clock to close a tick")
    daemon.call("freeze")
    client.send(readings[99:])
    wait_for(lambda: len(client.predictions()) == 150, "every prediction")

    exported(daemon.state, tmp_path / "incident")
    result = softsensor("replay", tmp_path / "incident", "--config", daemon.config, "--out", tmp_path / "out")
    assert result.exit_code == 0, result.output
    rows = csv.DictReader((tmp_path / "out/predictions.csv").read_text().splitlines())
    replayed = [(row["time"], row["quality"], float(row["value"]) if row["value"] else None) for row in rows]
    live = [
        (body["time"], body["quality"], one["value"]) for body in client.predictions() for one in body["predictions"]
    ]
    assert replayed == live


def test_a_running_daemon_writes_its_latest_ticks_for_a_reader(mosquitto, client, thread_daemon, caplog):
    readings, daemon = plant_readings(20), thread_daemon(config_text(mosquitto.url))
    folder = StateFolder(daemon.state)
    flush_records(folder)
    daemon.start().wait_online()
    client.send(readings)
    wait_for(lambda: len(client.predictions()) == 20, "every prediction")
    flush_records(folder, "removed")
    assert RecordStore(folder.sensors / "reheat").read() is None
    flush_records(folder)
    assert read_record(folder, "reheat").time_ms.tolist() == [each.time_ms for each in readings]
    assert "may lack" not in caplog.text


def test_a_bounded_recording_repeats_the_latest_outputs(tmp_path):
    text = config_text(sensors=sensor_table("reheat") + sensor_table("other"), daemon="journal_mb = 0.03")
    bench = Workbench(tmp_path / "state", text).process(plant_readings(700)).crash()
    (recorded,) = exported(tmp_path / "state", tmp_path / "recording", "--sensor", "reheat").values()
    assert 40 < len(recorded.inputs) < 300

    sensor = Sensor(parse_config(text).sensors[0])
    sensor.restore(recorded.state)
    payloads = [encode_output(output).payload for item in recorded.inputs for output in sensor.feed(item)]
    assert payloads == [payload for topic, payload in bench.delivered if "/reheat/" in topic][-len(payloads) :]


def test_a_recording_starts_at_the_last_change_of_settings_unless_all_is_asked_for(tmp_path):
    readings = plant_readings(30)
    Workbench(tmp_path / "state").process(readings[:20]).stop()
    edited = config_text(sensors=sensor_table(more="[sensor.tags.load]\nmax = 1e6"))
    Workbench(tmp_path / "state", edited).process(readings[20:]).stop()
    assert exported(tmp_path / "state", tmp_path / "since")["reheat"].inputs == list(readings[20:])
    assert exported(tmp_path / "state", tmp_path / "all", "--all")["reheat"].inputs == list(readings)


def test_mistakes_are_named_and_nothing_is_overwritten(tmp_path):
    bench = Workbench(tmp_path / "state").stop()
    (tmp_path / "precious").write_text("mine")
    for arguments, cause in [
        (["--state", tmp_path / "elsewhere", "--out", tmp_path / "new"], "holds no daemon's state"),
        (["--state", tmp_path / "state", "--out", tmp_path / "new", "--sensor", "x"], "choose from reheat"),
        (["--state", tmp_path / "state", "--out", tmp_path / "precious"], "exists already"),
    ]:
        result = softsensor("export", *arguments)
        assert (result.exit_code, cause in result.output) == (1, True), result.output
    assert (tmp_path / "precious").read_text() == "mine"
    with pytest.raises(UserError, match="not a recording"):
        read_recording(bench.checkpoint_files()[0])


def test_an_emptied_journal_is_explained(tmp_path):
    Workbench(tmp_path).stop().folder.journal.write_bytes(b"")
    assert "journal.db is empty" in softsensor("export", "--state", tmp_path, "--out", tmp_path / "out").output
