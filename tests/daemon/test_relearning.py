"""A daemon that learns a sensor again from its record: after an edit, or for another commissioned model."""

import json
import shutil
import sqlite3

import pytest

from softsensor.events import Action, Command, Readings
from softsensor.simulator import TARGET
from softsensor.times import HOUR_MS, format_time
from tests.daemon.rig import INPUTS, JSON_SOURCE, TOPIC, config_text, offline_messages, plant_readings, sensor_table
from tests.daemon.test_recovery import commission
from tests.daemon.workbench import Workbench, without_repeats
from tests.mosquitto import wait_for

READINGS = plant_readings(420)
BEFORE, AFTER = READINGS[:380], READINGS[380:]
PLAIN = config_text(sensors=sensor_table() + sensor_table("other"))
EDITED = config_text(sensors=sensor_table(inputs=INPUTS[::-1], horizons=["0s"]) + sensor_table("other"))


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """Copies the state of a daemon that has run on the first readings to a folder, and gives what it published."""
    first = Workbench(tmp_path_factory.mktemp("first") / "state", PLAIN).process(BEFORE).stop()

    def copy_to(folder):
        shutil.copytree(first.folder.path, folder)
        return first

    return copy_to


def predictions(messages, sensor="reheat"):
    return [json.loads(payload) for topic, payload in messages if topic == f"softsensor/{sensor}/prediction"]


def times(messages, sensor="reheat"):
    return [body["time"] for body in predictions(messages, sensor)]


def stamps(readings):
    return [format_time(each.time_ms) for each in readings]


def feed_without_chores(bench, inputs):
    batch = {name: list(inputs) for name in bench.fleet.runners}
    bench.fleet.feed(bench.fleet.store(batch), batch)
    bench.fleet.maintain_step()
    return bench.deliver()


def test_while_one_sensor_learns_again_the_others_go_on_and_it_loses_no_reading(stopped, state, caplog, monkeypatch):
    monkeypatch.setattr("softsensor.daemon.sensors.fleet._SLICE_S", 0)
    stopped(state)
    with caplog.at_level("INFO"):
        bench = Workbench(state, EDITED)
    assert (
        "sensor reheat learns its model again, since inputs, horizons changed; it keeps its record, facts"
        in caplog.text
    )
    early = feed_without_chores(bench, AFTER[:10])
    assert (times(early, "other"), times(early)) == (stamps(AFTER[:10]), [])
    assert times(bench.process(AFTER[10:]).delivered) == stamps(AFTER)
    assert {body["quality"] for body in predictions(bench.delivered)} <= {"good", "out_of_spec"}


def test_an_end_at_any_point_of_learning_again_changes_no_output(stopped, tmp_path, monkeypatch):
    monkeypatch.setattr("softsensor.daemon.sensors.fleet._SLICE_S", 0)

    def run(folder, ending, stop_when):
        stopped(folder)
        first = Workbench(folder, EDITED)
        for row in range(20):
            feed_without_chores(first, AFTER[row : row + 1])
        while not stop_when(first.fleet.runners["reheat"]):
            first.fleet.maintain_step()
        first.deliver()
        ending(first)
        second = Workbench(folder, EDITED).process(AFTER[20:])
        return predictions(without_repeats(first.delivered, second.delivered))

    whole = run(tmp_path / "whole", Workbench.stop, lambda runner: not runner.is_behind)
    assert [body["time"] for body in whole] == stamps(AFTER)
    for ending in (Workbench.crash, Workbench.stop):
        folder = tmp_path / ending.__name__
        assert run(folder / "learning", ending, lambda runner: runner.relearning > 0.5) == whole
        assert run(folder / "catching up", ending, lambda runner: runner.view().time_ms > AFTER[5].time_ms) == whole


def test_going_back_in_the_middle_of_an_edit_is_as_if_there_had_been_none(stopped, state, monkeypatch):
    monkeypatch.setattr("softsensor.daemon.sensors.fleet._SLICE_S", 0)
    first = stopped(state)
    second = Workbench(state, EDITED)
    feed_without_chores(second, AFTER[:10])
    second.stop()
    third = Workbench(state, PLAIN).process(AFTER[10:])
    assert predictions(first.delivered + third.delivered) == predictions(offline_messages(READINGS))


def test_another_model_keeps_orders_and_learns_the_ticks_after_its_history(state, tmp_path):
    text = commission(tmp_path / "reheat.model", READINGS[:100])
    Workbench(state, text).process(BEFORE[100:]).stop()
    commission(tmp_path / "reheat.model", READINGS[:200])
    switched = Workbench(state, text).process(AFTER[:20])
    for got, unswitched in zip(
        predictions(switched.delivered), predictions(offline_messages(READINGS))[380:400], strict=True
    ):
        assert got["predictions"][0]["value"] == pytest.approx(unswitched["predictions"][0]["value"], abs=0.02)
    switched.process([Command(Action.FREEZE)]).stop()
    commission(tmp_path / "reheat.model", READINGS[:100])
    runner = Workbench(state, text).process(AFTER[20:]).fleet.runners["reheat"]
    assert (runner.started_from, runner.view().learning, len(runner.store.read())) == ("commissioned model", False, 420)


@pytest.mark.usefixtures("frequent_checkpoints")
def test_the_record_is_whole_after_a_crash_and_holds_what_was_published(state):
    lost = [Readings(each.time_ms, each.values | {TARGET: None}) for each in READINGS[100:120]]
    first = Workbench(state).process([*READINGS[:100], *lost[:15]]).crash()
    second = Workbench(state).process([*lost[15:], *READINGS[120:150]]).stop()
    record, messages = second.fleet.runners["reheat"].store.read(), without_repeats(first.delivered, second.delivered)
    assert record.published[-1, :, 0].tolist() == [one["value"] for one in predictions(messages)[-1]["predictions"]]
    assert record.time_ms.tolist() == [each.time_ms for each in READINGS[:150]]
    assert [(alarm.kind, alarm.state) for alarm in record.alarms] == [
        ("sensor_fault", "raised"),
        ("sensor_fault", "cleared"),
    ]


def spoil_a_part(path):
    with sqlite3.connect(path) as database:
        database.execute("UPDATE parts SET data = zeroblob(100)")


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(b"no database" * 500), spoil_a_part])
def test_a_damaged_record_stops_no_sensor(stopped, state, caplog, damage):
    stopped(state)
    damage(state / "sensors/reheat/record.db")
    assert times(Workbench(state, EDITED).process(AFTER).delivered) == stamps(AFTER)
    assert "damaged" in caplog.text


def test_the_status_says_what_was_kept_and_what_was_rebuilt(mosquitto, client, thread_daemon):
    daemon = thread_daemon(config_text(mosquitto.url)).start().wait_online()
    client.send(BEFORE)
    wait_for(lambda: len(client.predictions()) == len(BEFORE), "the predictions")
    daemon.stop()
    daemon.config.write_text(config_text(mosquitto.url, sensor_table(horizons=["0s", "2min"])))
    client.send(AFTER)
    daemon.start()
    wait_for(lambda: len(client.predictions()) == len(READINGS), "the predictions after the edit")
    (status,) = daemon.status()["sensors"]
    assert (status["kept"], status["rebuilt"]) == (["facts", "watch"], {"model": "horizons changed"})
    assert status["relearning"] is None


@pytest.mark.parametrize("timezone", ["", 'timezone = "Europe/Berlin"\n'], ids=["UTC", "local"])
@pytest.mark.parametrize("pace", ["backlog", "live"])
def test_a_gateway_clock_set_back_an_hour_blames_no_instrument(mosquitto, client, thread_daemon, pace, timezone):
    readings, set_back = plant_readings(1000), 800
    text = config_text(
        mosquitto.url, sources=JSON_SOURCE + timezone, daemon='silence = "300ms"' if pace == "live" else ""
    )
    daemon = thread_daemon(text).start().wait_online()

    def send(rows):
        for row in rows:
            stamp = format_time(readings[row].time_ms - HOUR_MS * (row >= set_back))
            body = {"time": stamp.removesuffix("Z") if timezone else stamp, "values": readings[row].values}
            receipt = client.publish(TOPIC, json.dumps(body))
        receipt.wait_for_publish(120)

    def ticks():
        return {body["time"]: body for body in client.predictions() if body["quality"] != "failure"}

    if pace == "backlog":
        daemon.stop()
        send(range(1000))
        daemon.start()
    else:
        send(range(set_back + 59))
        wait_for(lambda: len(ticks()) == set_back and client.predictions()[-1]["quality"] == "failure", "the silence")
        send(range(set_back + 59, 1000))
    wait_for(lambda: len(ticks()) >= 940, "the ticks on the new clock")
    assert not [alarm for alarm in daemon.status()["sensors"][0]["alarms"] if alarm["kind"] == "sensor_drift"]
    for body, sent in zip(list(ticks().values())[-30:], readings[-30:], strict=True):
        assert body["predictions"][0]["value"] == pytest.approx(sent.values[TARGET], abs=3)


def test_going_back_from_a_mistyped_target_brings_the_state_back(state):
    first = Workbench(state).process(BEFORE).stop()
    Workbench(state, config_text(sensors=sensor_table(target="mistyped"))).stop()
    assert first.delivered + Workbench(state).process(AFTER).delivered == offline_messages(READINGS)


def test_a_fault_in_writing_the_record_stops_no_sensor(state, monkeypatch, caplog):
    monkeypatch.setattr("softsensor.storage.record.RecordStore.flush", lambda *_: 1 / 0)
    first = Workbench(state).process(BEFORE).stop()
    assert "380 ticks are missing from its record" in caplog.text
    assert first.delivered + Workbench(state).process(AFTER).delivered == offline_messages(READINGS)


def test_a_shadow_begins_by_learning_what_the_running_sensor_has_recorded(state, tmp_path):
    Workbench(state).process(BEFORE).stop()
    commission(tmp_path / "candidate.model", READINGS[:100])
    shadow = sensor_table("shadow", more='commissioned = "candidate.model"\nshadow_of = "reheat"')
    bench = Workbench(state, config_text(sensors=sensor_table() + shadow)).process(AFTER)
    running, shadowing = (predictions(bench.delivered, name)[0]["predictions"][0] for name in ("reheat", "shadow"))
    # Without that record it is over 4 K off. With it, the two still differ in what their first 100 ticks taught them.
    assert shadowing["value"] == pytest.approx(running["value"], abs=0.2)
