"""Failures that other MQTT programs are known to have met."""

import json

import pytest

from softsensor.daemon.mqtt.connection import RECEIVE_WINDOW, Connection
from softsensor.events import Readings
from softsensor.payloads.limits import MAX_PAYLOAD_BYTES
from softsensor.payloads.output import encode_readings
from softsensor.simulator import TARGET
from tests.daemon.rig import JSON_SOURCE, TOPIC, config_text, offline_messages, plant_readings
from tests.mosquitto import wait_for

both_protocols = pytest.mark.parametrize("protocol", ["5", "3.1.1"])


def wait_to_reconnect(daemon, disconnections):
    wait_for(lambda: daemon.count("disconnections") >= disconnections, "the loss to be noticed")
    daemon.wait_online()


@both_protocols
def test_a_broker_that_forgot_everything_gets_subscriptions_status_and_alarms_again(
    protocol, mosquitto, client, connect, thread_daemon
):
    readings = [
        Readings(each.time_ms, each.values | {TARGET: None}) if row > 5 else each
        for row, each in enumerate(plant_readings(30))
    ]
    daemon = thread_daemon(config_text(mosquitto.url, mqtt=f'protocol = "{protocol}"')).start().wait_online()
    client.send(readings[:20])
    client.expect(offline_messages(readings[:20]))

    mosquitto.kill()
    mosquitto.start()
    wait_to_reconnect(daemon, 1)
    latecomer = connect(mosquitto)
    latecomer.send(readings[20:])
    wait_for(lambda: offline_messages(readings)[-1] in latecomer.outputs(), "predictions to resume")
    assert latecomer.latest("softsensor/reheat/status")["state"] == "online"
    assert latecomer.latest(f"softsensor/reheat/alarm/sensor_fault/{TARGET}")["active"]
    assert daemon.count("lost_sessions") == 1


@pytest.mark.parametrize("callback", ["_on_connect", "_on_subscribe", "_on_message", "_on_publish", "_on_disconnect"])
def test_an_exception_in_any_callback_never_leaves_it_deaf(callback, mosquitto, connect, thread_daemon, monkeypatch):
    raised, original = [], getattr(Connection, callback)

    def raise_once(*arguments):
        if not raised:
            raised.append(callback)
            raise RuntimeError("in a callback")
        original(*arguments)

    monkeypatch.setattr(Connection, callback, raise_once)
    daemon = thread_daemon(config_text(mosquitto.url)).start().wait_online()
    if callback == "_on_disconnect":
        mosquitto.kill()
        mosquitto.start()
        wait_to_reconnect(daemon, 1)
    client = connect(mosquitto)
    client.send(plant_readings(10))
    client.expect(offline_messages(plant_readings(10)))
    assert raised


@both_protocols
def test_more_junk_than_the_window_holds_is_counted_and_frees_its_slots(protocol, mosquitto, client, thread_daemon):
    daemon = thread_daemon(config_text(mosquitto.url, mqtt=f'protocol = "{protocol}"')).start().wait_online()
    stamp = '"time": "2026-01-05T00:00:00Z"'
    junk = [b"", b"\xff\xfe", b"{", b"[" * 5000, f'{{{stamp}, "values": {{"load": NaN}}}}'.encode()]
    bad = [*junk * (RECEIVE_WINDOW // len(junk) + 1), b" " * (MAX_PAYLOAD_BYTES + 1)]
    for payload in bad:
        client.publish(TOPIC, payload)
    client.publish(TOPIC, f'{{{stamp}, "values": {{"load": "hot", "unknown": 1}}}}')
    client.send(plant_readings(10))
    client.expect(offline_messages(plant_readings(10)))
    assert daemon.count("bad_messages") + daemon.count("bad_values") == len(bad) + 1


def test_a_retained_value_is_not_learned_at_any_restart(mosquitto, client, thread_daemon):
    client.deliver(TOPIC, encode_readings(plant_readings(5)[0]), retain=True)
    client.deliver(f"plant/tags/{TARGET}", "538.4", retain=True)
    sources = JSON_SOURCE + '[[source]]\ntopic = "plant/tags/+"\nformat = "value"\n'
    daemon = thread_daemon(config_text(mosquitto.url, sources=sources))
    for _ in range(3):
        daemon.start().wait_online()
        wait_for(lambda: daemon.count("retained") == 2, "the retained values")
        assert daemon.status()["journal_bytes"] == 0
        daemon.stop()


@both_protocols
def test_a_changed_topic_takes_effect_in_a_persistent_session(protocol, mosquitto, client, thread_daemon):
    text = config_text(mosquitto.url, mqtt=f'protocol = "{protocol}"')
    daemon = thread_daemon(text.replace(TOPIC, "old/topic")).start().wait_online()
    daemon.stop()
    stray = json.dumps({"time": "2026-01-05T00:00:00Z", "values": {"load": 1.0}})
    for _ in range(30):
        client.deliver("old/topic", stray)

    daemon.config.write_text(text)
    daemon.start().wait_online()
    client.send(plant_readings(5))
    client.expect(offline_messages(plant_readings(5)))
    client.deliver("old/topic", stray)
    client.send(plant_readings(10)[5:])
    client.expect(offline_messages(plant_readings(10)))
    assert daemon.count("unmapped") == 30


def test_killing_the_broker_again_and_again_during_output_leaves_nothing_behind(mosquitto, connect, thread_daemon):
    readings = plant_readings(700)
    daemon = thread_daemon(config_text(mosquitto.url)).start().wait_online()
    for round_number in range(3):
        client = connect(mosquitto)
        for each in readings[200 * round_number : 200 * (round_number + 1)]:
            client.publish(TOPIC, encode_readings(each))
        wait_for(client.predictions, "output to flow")
        mosquitto.kill()
        client.close()
        mosquitto.start()
        wait_to_reconnect(daemon, round_number + 1)
    client = connect(mosquitto)
    client.send(readings[600:])
    last_time = json.loads(encode_readings(readings[-1]))["time"]
    wait_for(lambda: any(body["time"] == last_time for body in client.predictions()), "output to resume")
    wait_for(lambda: daemon.status()["outbox_messages"] == 0, "the outbox to empty")


def test_two_daemons_with_one_client_id_are_told_so(mosquitto, thread_daemon, caplog):
    text = config_text(mosquitto.url, mqtt='client_id = "edge1"')
    thread_daemon(text, "first").start()
    thread_daemon(text, "second").start()
    wait_for(lambda: "another client" in caplog.text, "the hint")
