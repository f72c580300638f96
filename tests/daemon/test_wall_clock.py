"""What the daemon decides by its own clock: closing a tick, silence, and what counts as a backlog."""

import time

import pytest

from softsensor.daemon.mqtt.backlog import BacklogProbe
from softsensor.daemon.sensors.timers import Timers
from softsensor.events import Readings, Silence
from softsensor.simulator import TARGET
from softsensor.times import format_time
from tests.daemon.rig import VALUE_SOURCE, config_text, offline_messages, plant_readings, sensor_table
from tests.daemon.workbench import Workbench
from tests.mosquitto import wait_for

IMPATIENT = sensor_table(more='lateness = "100ms"')


def without_load(readings):
    return Readings(readings.time_ms, {tag: value for tag, value in readings.values.items() if tag != "load"})


@pytest.fixture(params=["returns", "is withheld"])
def broker(request, start_mosquitto, tmp_path):
    """The daemon's probe to itself either returns, or is withheld by the access list."""
    if request.param == "returns":
        return start_mosquitto()
    rules = ["readwrite plant/#", "write softsensor/#", "read softsensor/reheat/#"]
    (tmp_path / "acl").write_text("".join(f"topic {rule}\n" for rule in rules))
    return start_mosquitto(f"acl_file {tmp_path / 'acl'}")


def test_a_tick_that_lacks_a_tag_is_closed_by_the_clock_and_by_nothing_further(broker, connect, thread_daemon):
    client, readings = connect(broker), plant_readings(10)
    daemon = thread_daemon(config_text(broker.url, IMPATIENT)).start().wait_online()
    client.send([*readings[:-1], without_load(readings[-1])])
    wait_for(lambda: len(client.predictions()) == 10, "the open tick")
    assert daemon.status()["sensors"][0]["last_tick"] == format_time(readings[-1].time_ms)


def test_the_clock_closes_no_tick_whose_readings_wait_in_a_backlog(mosquitto, client, thread_daemon):
    text = config_text(mosquitto.url, sensor_table(more='lateness = "1ms"'), mqtt='protocol = "3.1.1"')
    singles = [Readings(row.time_ms, {tag: value}) for row in plant_readings(300) for tag, value in row.values.items()]
    daemon = thread_daemon(text).start().wait_online()
    daemon.stop()
    client.send(singles)
    daemon.start()
    client.expect(offline_messages(singles, text))


def test_a_silent_feed_gives_one_failure_and_an_alarm_even_across_a_restart(mosquitto, client, thread_daemon):
    readings = plant_readings(30)
    daemon = thread_daemon(config_text(mosquitto.url)).start().wait_online()
    daemon.stop()
    client.send(readings[:10])
    daemon.config.write_text(config_text(mosquitto.url, daemon='silence = "200ms"'))
    daemon.start()

    def failures():
        return [body for body in client.predictions() if body["quality"] == "failure"]

    assert "no readings" in wait_for(failures, "the failure")[0]["reason"]
    alarms = wait_for(lambda: daemon.status()["sensors"][0]["alarms"], "the alarm")
    assert [alarm["kind"] for alarm in alarms] == ["sensor_fault"]
    daemon.stop()
    daemon.start().wait_online()
    time.sleep(0.4)  # long enough to fall silent again, if it had forgotten
    daemon.stop()
    client.send(readings[10:])
    daemon.start()
    wait_for(lambda: len(failures()) == 2, "the next silent spell")
    assert [body["time"] for body in failures()] == [format_time(readings[row].time_ms) for row in (9, 29)]


@pytest.mark.parametrize("rows", [[29] * 20, range(20)], ids=["stands still", "was set back"])
def test_a_feed_whose_clock_gives_nothing_new_falls_silent_while_it_talks(rows, tmp_path, caplog):
    readings = plant_readings(60)
    Workbench(tmp_path).process(readings[:30]).stop()
    bench = Workbench(tmp_path)
    timers = Timers(bench.fleet.runners, silence_ms=10_000)
    timers.restart(now=0)
    for second, row in enumerate(rows):
        bench.process([readings[row]])
        timers.fed("reheat", now=second)
    (silence,) = timers.expire(as_of=20, wall_ms=0)["reheat"]
    assert isinstance(silence, Silence)
    assert "check the gateway's clock" in caplog.text

    runner = bench.process([silence, readings[0]]).fleet.runners["reheat"]
    assert runner.silent
    bench.process(readings[30:31])
    assert not runner.silent


def test_one_stamp_in_the_far_future_does_not_make_the_rest_look_old(tmp_path, caplog):
    readings = plant_readings(30)
    bench = Workbench(tmp_path).process([*readings[:10], Readings(2 * readings[0].time_ms, readings[0].values)])
    timers = Timers(bench.fleet.runners, silence_ms=10_000)
    timers.restart(now=0)
    for second, each in enumerate(readings[10:]):
        bench.process([each])
        timers.fed("reheat", now=second)
    assert timers.expire(as_of=20, wall_ms=0) == {}
    assert timers.expire(as_of=30, wall_ms=0)
    assert "clock" not in caplog.text


def test_a_feed_that_never_begins_is_silent_too(mosquitto, client, thread_daemon):
    thread_daemon(config_text(mosquitto.url, daemon='silence = "100ms"')).start()
    assert wait_for(client.predictions, "the failure")[0]["quality"] == "failure"


def test_unstamped_values_from_a_backlog_are_counted_and_not_learned(broker, connect, thread_daemon):
    client = connect(broker)
    text = config_text(broker.url, sensor_table(inputs=["load"], period="100ms", horizons=["0s"]), VALUE_SOURCE)
    daemon = thread_daemon(text).start().wait_online()
    daemon.stop()
    for _ in range(50):
        client.deliver(f"plant/tags/{TARGET}", "111.0")
    daemon.start()
    wait_for(lambda: daemon.count("unstamped_backlog") == 50, "the backlog")
    assert daemon.status()["journal_bytes"] == 0

    def live_value_counts():
        client.deliver(f"plant/tags/{TARGET}", "538.4")
        try:
            return wait_for(client.predictions, "a prediction", seconds=0.6)
        except TimeoutError:  # it still counted as backlog
            return False

    assert wait_for(live_value_counts, "a live value")[0]["measured"] == 538.4


def test_a_probe_that_a_full_queue_dropped_is_sent_again():
    probe = BacklogProbe("probe")
    probe.connected(now=0, session_present=True)
    assert probe.next_probe(now=0) is not None
    assert probe.next_probe(now=1) is None
    second = probe.next_probe(now=3)
    probe.returned(b"a probe of an earlier process")
    assert probe.behind
    probe.returned(second.payload)
    assert (probe.behind, probe.current_as_of) == (False, 3)


def test_a_pause_proves_nothing_until_the_broker_has_answered():
    probe = BacklogProbe("probe")
    probe.connected(now=0, session_present=True)
    probe.next_probe(now=0)
    probe.note_traffic(listened_s=1, busy=False)
    assert probe.behind
    probe.confirmed(now=1)
    probe.note_traffic(listened_s=1, busy=False)
    assert probe.behind  # on so slow a connection, the next message could still be on its way
    probe.note_traffic(listened_s=2, busy=False)
    assert not probe.behind
