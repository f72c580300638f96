"""Nothing is lost, whatever ends the process."""

import random
import resource
import subprocess
import sys
from itertools import pairwise

import pytest

from softsensor.daemon.mqtt.connection import Connection
from softsensor.events import Readings
from softsensor.payloads.output import encode_readings
from softsensor.simulator import TARGET
from softsensor.storage.database import Database
from tests.daemon.rig import TOPIC, config_text, offline_messages, plant_readings
from tests.mosquitto import wait_for

both_protocols = pytest.mark.parametrize("protocol", ["5", "3.1.1"])


@both_protocols
def test_after_kills_it_goes_on_as_if_nothing_had_happened(protocol, mosquitto, client, process_daemon):
    """The target is bad across a kill, so an alarm and pending labels have to survive it."""
    readings = [
        Readings(each.time_ms, each.values | {TARGET: None}) if 380 < row < 620 else each
        for row, each in enumerate(plant_readings(900))
    ]
    daemon = process_daemon(config_text(mosquitto.url, mqtt=f'protocol = "{protocol}"')).start().wait_online()
    rng = random.Random(protocol)
    for first in (0, 300, 600):
        for each in readings[first : first + 300]:
            client.publish(TOPIC, encode_readings(each))
        enough = first + rng.randrange(1, 200)
        wait_for(lambda enough=enough: len(client.outputs()) >= enough, "the moment to kill")
        daemon.kill()
        daemon.start()
    expected = offline_messages(readings)
    assert any("/alarm/" in topic for topic, _ in expected)
    client.expect(expected)


@both_protocols
def test_readings_wait_on_the_broker_through_an_outage_and_its_restart(
    protocol, start_mosquitto, connect, thread_daemon, tmp_path
):
    broker = start_mosquitto("persistence true", f"persistence_location {tmp_path}/")
    readings = plant_readings(300)
    daemon = thread_daemon(config_text(broker.url, mqtt=f'protocol = "{protocol}"')).start().wait_online()
    before = connect(broker)
    before.send(readings[:50])
    before.expect(offline_messages(readings[:50]))
    daemon.stop()
    before.send(readings[50:])
    before.close()
    broker.stop()
    broker.start()
    after = connect(broker)
    daemon.start()
    after.expect(offline_messages(readings)[len(before.outputs()) :])
    assert daemon.count("lost_sessions") == 0


def test_nothing_is_acknowledged_while_the_journal_is_unsynced(mosquitto, client, thread_daemon, monkeypatch):
    """No kill can show a missing sync, so this follows the statements that SQLite is given."""
    events, execute, acknowledge = [], Database.execute, Connection.acknowledge

    def traced_execute(database, statement, *values):
        if statement.startswith("INSERT"):
            (synchronous,) = execute(database, "PRAGMA synchronous").fetchone()
            events.append("synced" if synchronous == 2 else "unsynced")
        return execute(database, statement, *values)

    def traced_acknowledge(connection, mids):
        events.extend(["acknowledged"] * len(mids))
        acknowledge(connection, mids)

    monkeypatch.setattr(Database, "execute", traced_execute)
    monkeypatch.setattr(Connection, "acknowledge", traced_acknowledge)
    thread_daemon(config_text(mosquitto.url)).start().wait_online()
    client.send(plant_readings(150))
    wait_for(lambda: events.count("acknowledged") == 150, "every acknowledgement")
    assert "unsynced" in events
    assert ("unsynced", "acknowledged") not in pairwise(events)


def test_messages_whose_acknowledgement_was_lost_are_not_fed_twice(mosquitto, client, thread_daemon, monkeypatch):
    readings = plant_readings(30)
    daemon = thread_daemon(config_text(mosquitto.url)).start().wait_online()
    with monkeypatch.context() as patch:
        patch.setattr(Connection, "acknowledge", lambda *_: None)
        client.send(readings[:20])
        client.expect(offline_messages(readings[:20]))
        daemon.stop()
    daemon.start().wait_online()
    client.send(readings[20:])
    client.expect(offline_messages(readings))
    assert daemon.count("redelivered") == 20
    assert daemon.status()["sensors"][0]["counters"]["late"] == 0


@both_protocols
def test_a_backlog_whose_outputs_spill_to_disk_loses_none(protocol, mosquitto, client, thread_daemon, monkeypatch):
    monkeypatch.setattr("softsensor.daemon.mqtt.session._CONGESTED_OUTBOX", 30)
    monkeypatch.setattr("softsensor.daemon.mqtt.session._FULL_INBOX_MESSAGES", 100)
    monkeypatch.setattr("softsensor.storage.outbox.FRONT_MESSAGES", 50)
    daemon = thread_daemon(config_text(mosquitto.url, mqtt=f'protocol = "{protocol}"')).start().wait_online()
    daemon.stop()
    client.send(plant_readings(300))
    daemon.start()
    client.expect(offline_messages(plant_readings(300)))


def test_a_full_disk_ends_it_with_a_message_and_loses_nothing(mosquitto, client, process_daemon):
    readings = plant_readings(300)
    daemon = process_daemon(config_text(mosquitto.url)).start().wait_online()
    client.send(readings[:100])
    client.expect(offline_messages(readings[:100]))
    # No file may grow any more, except the log, which is smaller.
    size = (daemon.state / "journal.db-wal").stat().st_size
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, size))
    client.send(readings[100:])
    assert daemon.process.wait(120) == 1
    assert "check that the disk has free space" in daemon.log
    assert "Traceback" not in daemon.log
    daemon.start()
    client.expect(offline_messages(readings))


def test_a_second_daemon_on_the_same_state_is_refused(mosquitto, client, thread_daemon):
    daemon = thread_daemon(config_text(mosquitto.url)).start().wait_online()
    command = [sys.executable, "-m", "softsensor", "run", "--config", daemon.config, "--state", daemon.state]
    second = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert second.returncode == 1
    assert "another daemon is using" in second.stderr
    client.send(plant_readings(5))
    client.expect(offline_messages(plant_readings(5)))
    assert daemon.status()["state"] == "online"
