"""Starting again on a state folder, whatever happened to it or to the configuration."""

import errno
import json
import shutil
import sqlite3

import pytest

from softsensor.config import parse_config
from softsensor.errors import UserError
from softsensor.events import Readings
from softsensor.sensor.sensor import Sensor
from softsensor.simulator import TARGET
from softsensor.storage import statefile
from softsensor.storage.database import explained_failures
from softsensor.storage.folder import StateFolder
from tests.daemon.rig import config_text, offline_messages, plant_readings, sensor_table
from tests.daemon.workbench import Workbench, without_repeats

pytestmark = pytest.mark.usefixtures("frequent_checkpoints")

READINGS = plant_readings(150)
BEFORE, AFTER = READINGS[:110], READINGS[110:]


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def commission(path, readings):
    config = parse_config(config_text()).sensors[0]
    sensor = Sensor(config, recorder=Sensor.recorder_for(config))
    for each in readings:
        sensor.feed(each)
    statefile.write_state(path, sensor.commissioned(sensor.recorder.record()))
    return config_text(sensors=sensor_table(more=f'commissioned = "{path.name}"'))


@pytest.mark.parametrize("deliver", [True, False])
@pytest.mark.parametrize("ending", [Workbench.crash, Workbench.stop])
def test_no_output_is_lost_or_changed_whether_or_not_it_had_left(state, ending, deliver):
    first = ending(Workbench(state).process(BEFORE, deliver=deliver))
    second = Workbench(state).process(AFTER)
    assert without_repeats(first.delivered, second.delivered) == offline_messages(READINGS)
    repeats = len(first.delivered) + len(second.delivered) - len(offline_messages(READINGS))
    assert repeats <= (10 if ending is Workbench.crash else 0)


def test_a_batch_that_was_stored_but_never_fed_gives_its_outputs_at_the_next_start(state):
    first = Workbench(state).process(BEFORE)
    first.fleet.store({"reheat": list(AFTER)})
    first.crash()
    assert without_repeats(first.delivered, Workbench(state).deliver()) == offline_messages(READINGS)


def test_a_damaged_checkpoint_is_kept_and_the_one_before_it_serves(state, caplog):
    first = Workbench(state).process(BEFORE).stop()
    newest = first.checkpoint_files()[-1]
    flip_a_bit(newest)
    second = Workbench(state).process(AFTER)
    assert first.delivered + second.delivered == offline_messages(READINGS)
    assert "checksum does not match" in caplog.text
    assert newest.with_suffix(".damaged").exists()


def test_with_every_checkpoint_damaged_the_sensor_learns_again_from_its_record(state, caplog):
    files = Workbench(state).process(BEFORE).stop().checkpoint_files()
    for path in files:
        path.write_bytes(b"")
    assert Workbench(state).process(AFTER).delivered[-1][0] == "softsensor/reheat/prediction"
    assert "all its checkpoints are damaged" in caplog.text
    assert len(list(state.glob("sensors/reheat/*.damaged"))) == len(files)


def test_state_from_a_later_release_is_refused_and_left_as_it_is(state, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(statefile, "FORMAT_VERSION", statefile.FORMAT_VERSION + 1)
        files = Workbench(state).process(BEFORE).stop().checkpoint_files()
    with pytest.raises(UserError, match="upgrade softsensor"):
        Workbench(state)
    assert sorted(state.glob("sensors/reheat/*.state")) == files

    with sqlite3.connect(state / "journal.db") as database:
        database.execute("PRAGMA user_version = 1000")
    with pytest.raises(UserError, match="written by a newer softsensor"):
        Workbench(state)


def test_a_damaged_journal_names_the_mend_and_the_mend_works(state):
    first = Workbench(state).process(BEFORE).stop()
    first.folder.journal.write_bytes(b"no database" * 500)
    with pytest.raises(UserError, match=r"move journal\.db\* out"), explained_failures(first.folder.journal):
        Workbench(state)
    first.folder.journal.unlink()
    assert first.delivered + Workbench(state).process(AFTER).delivered == offline_messages(READINGS)


def test_a_damaged_batch_is_reported_and_never_fed(state, caplog):
    first = Workbench(state).process(READINGS[:20])
    first.database.execute("UPDATE batches SET checksum = checksum + 1 WHERE position = ?", first.fleet.journal.end)
    first.crash()
    assert Workbench(state).fleet.runners["reheat"].view().time_ms == READINGS[9].time_ms
    assert "is damaged" in caplog.text


def test_a_checkpoint_that_does_not_fit_the_disk_costs_nothing(state, monkeypatch, caplog):
    def no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    first = Workbench(state)
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", no_space)
        first.process(BEFORE).stop()
    assert "No space left on device" in caplog.text
    assert first.delivered + Workbench(state).process(AFTER).delivered == offline_messages(READINGS)


def test_editing_limits_and_broker_settings_keeps_the_state(state):
    first = Workbench(state).process(BEFORE).stop()
    text = config_text("mqtt://127.0.0.1:2", sensor_table(more="[sensor.tags.load]\nmax = 1e6"))
    assert first.delivered + Workbench(state, text).process(AFTER).delivered == offline_messages(READINGS)
    assert not (state / "archive").exists()


def test_another_target_archives_the_state_and_clears_its_alarms(state, caplog):
    bad_target = [Readings(each.time_ms, each.values | {TARGET: None}) for each in AFTER]
    files = Workbench(state).process([*BEFORE, *bad_target]).stop().checkpoint_files()
    second = Workbench(state, config_text().replace(f'target = "{TARGET}"', 'target = "other"'))
    assert "another target" in caplog.text
    assert [path.name for path in sorted(state.glob("archive/reheat-*/*.state"))] == [path.name for path in files]
    ((topic, payload),) = second.deliver()
    assert topic == f"softsensor/reheat/alarm/sensor_fault/{TARGET}"
    assert (json.loads(payload)["state"], json.loads(payload)["active"]) == ("cleared", False)


def test_the_alarms_of_a_stopped_sensor_stay_until_it_starts_afresh(state, tmp_path):
    text = config_text(sensors=sensor_table() + sensor_table("other"))
    bad_target = [Readings(each.time_ms, each.values | {TARGET: None}) for each in READINGS[10:30]]
    Workbench(state, text).process([*READINGS[:10], *bad_target]).stop()
    shutil.move(state / "sensors/reheat", tmp_path / "away")
    unable = config_text(sensors=sensor_table(more='commissioned = "gone"') + sensor_table("other"))
    assert Workbench(state, unable).process(READINGS[30:31]).stop().delivered[0][0] == "softsensor/other/prediction"
    ((topic, payload),) = Workbench(state, text).deliver()
    assert (topic, json.loads(payload)["state"]) == (f"softsensor/reheat/alarm/sensor_fault/{TARGET}", "cleared")


def test_a_sensor_that_was_removed_after_a_crash_is_declared_offline_once(state):
    Workbench(state).crash()
    renamed = config_text(sensors=sensor_table("renamed"))
    second = Workbench(state, renamed)
    ((topic, payload),) = second.deliver()
    assert (topic, json.loads(payload)["state"]) == ("softsensor/reheat/status", "offline")
    second.stop()
    assert Workbench(state, renamed).deliver() == []


def test_a_damaged_client_id_names_the_mend(tmp_path):
    (tmp_path / "client_id").write_bytes(b"softsensor\xff\0#")
    with pytest.raises(UserError, match="client_id is damaged"):
        StateFolder(tmp_path).client_id()


def test_the_commissioned_model_is_used_once_until_there_is_a_new_one(state, tmp_path):
    model = tmp_path / "reheat.model"
    text = commission(model, BEFORE)

    def origin():
        return Workbench(state, text).process(AFTER).stop().fleet.runners["reheat"].started_from

    assert [origin(), origin()] == ["commissioned model", "checkpoint"]
    flip_a_bit(model)
    assert origin() == "checkpoint"
    model.unlink()
    assert origin() == "checkpoint"
    commission(model, READINGS[:50])
    assert origin() == "commissioned model"


def test_a_configuration_that_fits_neither_state_nor_model_moves_nothing(state, tmp_path):
    text = commission(tmp_path / "reheat.model", BEFORE)
    Workbench(state, text).process(AFTER).stop()
    with pytest.raises(UserError, match="has no record of 'other'"):
        Workbench(state, text.replace(f'target = "{TARGET}"', 'target = "other"'))
    assert Workbench(state, text).fleet.runners["reheat"].started_from == "checkpoint"


def test_the_journal_and_the_checkpoints_stay_within_their_bounds(state):
    text = config_text(daemon="journal_mb = 0.02")
    readings = plant_readings(900)
    first = Workbench(state, text).process(readings[:880])
    journal = first.fleet.journal
    assert journal.end > 3 * 0.02 * 2**20
    assert first.database.execute("SELECT sum(length(inputs)) FROM batches").fetchone()[0] <= 0.02 * 2**20
    assert len(first.checkpoint_files()) <= 5
    first.crash()
    flip_a_bit(first.checkpoint_files()[-1])
    second = Workbench(state, text).process(readings[880:])
    assert without_repeats(first.delivered, second.delivered) == offline_messages(readings)
