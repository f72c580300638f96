from contextlib import closing

import pytest
from msgspec.structs import replace

from softsensor.config import Config
from softsensor.config.daemon import MqttConfig
from softsensor.config.source import SparkplugOutputConfig
from softsensor.daemon.mqtt.sparkplug import SparkplugOutput
from softsensor.payloads.sparkplug import wire
from tests.mosquitto import wait_for
from tests.payloads.common import written_by_pysparkplug
from tests.payloads.edge_session import SENSOR, alarm, prediction
from tests.payloads.live import connected_peer

NODE_BIRTH, NODE_DEATH = "spBv1.0/plant/NBIRTH/edge", "spBv1.0/plant/NDEATH/edge"
DEVICE_BIRTH, COMMAND = "spBv1.0/plant/DBIRTH/edge/reheat", "spBv1.0/plant/NCMD/edge"
DEVICE_DATA = "spBv1.0/plant/DDATA/edge/reheat"


def start_output(broker, protocol="auto", sensors=(SENSOR,)):
    config = Config(sensors, mqtt=MqttConfig(broker.url, protocol), sparkplug=SparkplugOutputConfig("plant", "edge"))
    return closing(SparkplugOutput(config, "daemon"))


def session_of(payload):
    return wire.birth_death_sequence(wire.read_payload(payload))


def value_in(payload):
    return next(m.double_value for m in wire.read_payload(payload).metrics if m.name == b"Prediction/0s/Value")


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_node_is_born_reports_and_announces_its_death(mosquitto, protocol):
    with connected_peer(mosquitto.port) as host:
        with start_output(mosquitto, protocol) as output:
            host.await_messages(DEVICE_BIRTH)
            output.publish(prediction(541.5))
        deaths = 2 if protocol == "5" else 1  # its DISCONNECT asks for the will too
        host.await_messages(NODE_DEATH, deaths)
    topics, (birth, _, data, death, *_) = zip(*host.messages, strict=True)
    assert [topic.split("/")[2] for topic in topics] == ["NBIRTH", "DBIRTH", "DDATA", *["NDEATH"] * deaths]
    assert value_in(data) == 541.5
    assert session_of(birth) == session_of(death)


def test_a_rebirth_command_repeats_the_births_with_current_values(mosquitto):
    with connected_peer(mosquitto.port) as host, start_output(mosquitto) as output:
        host.await_messages(DEVICE_BIRTH)
        output.publish(prediction(541.5))
        host.deliver(COMMAND, b"\xff junk")
        host.deliver(COMMAND, written_by_pysparkplug("rebirth"))
        assert value_in(host.await_messages(DEVICE_BIRTH, 2)[1]) == 541.5
        first, second = host.heard(NODE_BIRTH)
        assert session_of(first) == session_of(second)


def test_a_broken_connection_sends_the_will_and_starts_a_new_session(mosquitto):
    with connected_peer(mosquitto.port) as host, start_output(mosquitto) as output:
        host.await_messages(DEVICE_BIRTH)
        output._client.drop("the cable was pulled")
        first, second = map(session_of, host.await_messages(NODE_BIRTH, 2))
        assert [session_of(will) for will in host.heard(NODE_DEATH)] == [first]
        assert second != first


def test_outputs_during_an_outage_are_not_hoarded_and_the_next_birth_has_the_latest(mosquitto):
    mosquitto.stop()
    with start_output(mosquitto) as output:
        for step in range(1000):
            output.publish(prediction(float(step)))
        wait_for(lambda: not output._outputs, "the outputs to be taken")
        wait_for(lambda: "refused" in output._client.problem, "a dial to fail")
        mosquitto.start()
        with connected_peer(mosquitto.port) as host:
            wait_for(
                lambda: host.deliver(COMMAND, written_by_pysparkplug("rebirth")) or host.heard(DEVICE_BIRTH), "a birth"
            )
            assert value_in(host.heard(DEVICE_BIRTH)[0]) == 999
            assert session_of(host.heard(NODE_BIRTH)[0]) == 0


@pytest.fixture
def small_broker(start_mosquitto, monkeypatch):
    monkeypatch.setattr("softsensor.daemon.mqtt.sparkplug._BIRTH_INTERVAL_S", 0)
    monkeypatch.setattr("softsensor.daemon.mqtt.client._LONGEST_RETRY_S", 0.1)
    return start_mosquitto("max_packet_size 1500")


@pytest.mark.parametrize(("protocol", "hang_ups"), [("5", 0), ("3.1.1", 3)])
def test_a_birth_past_the_size_limit_costs_only_its_own_sensor(small_broker, protocol, hang_ups, caplog):
    large = [replace(SENSOR, name=f"large{n}", horizons=tuple(range(0, n * 60_000, 60_000))) for n in (12, 9)]
    with connected_peer(small_broker.port) as host, start_output(small_broker, protocol, (*large, SENSOR)) as output:
        host.await_messages(DEVICE_BIRTH, hang_ups + 1)
        output.publish(replace(prediction(), sensor="large9"))
        output.publish(prediction(541.5))
        assert value_in(host.await_messages(DEVICE_DATA)[0]) == 541.5
        assert len(host.heard(NODE_DEATH)) == hang_ups
        last_session = [(topic, wire.read_payload(payload).seq) for topic, payload in host.messages[-3:]]
    assert last_session == [(NODE_BIRTH, 0), (DEVICE_BIRTH, 1), (DEVICE_DATA, 2)]
    assert "DBIRTH/edge/large9': raise its size limit" in caplog.text


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_text_past_the_size_limit_is_cut_short_and_its_alarm_still_shows(small_broker, protocol):
    def alarms_heard():
        payloads = [*host.heard(DEVICE_BIRTH), *host.heard(DEVICE_DATA)]
        metrics = (metric for payload in payloads for metric in wire.read_payload(payload).metrics)
        return [metric.string_value for metric in metrics if metric.name.endswith(b"/Message") and metric.string_value]

    with connected_peer(small_broker.port) as host, start_output(small_broker, protocol) as output:
        host.await_messages(DEVICE_BIRTH)
        output.publish(alarm("é" * 1000))
        assert wait_for(alarms_heard, "the alarm")[0].decode() == "é" * 80 + "..."


def test_a_sensor_that_was_left_out_is_born_once_the_limit_is_raised(small_broker, monkeypatch):
    monkeypatch.setattr("softsensor.daemon.mqtt.sparkplug.REFUSAL_EXPIRY_S", 0.3)
    large = replace(SENSOR, horizons=tuple(range(0, 600_000, 60_000)))
    with start_output(small_broker, "3.1.1", (large,)) as output:
        wait_for(lambda: output._node.left_out, "the sensor to be left out")
        small_broker.stop()
        small_broker._config.write_text(small_broker._config.read_text().replace("size 1500", "size 9000"))
        small_broker.start()
        with connected_peer(small_broker.port) as host:
            rebirth = written_by_pysparkplug("rebirth")
            wait_for(lambda: host.deliver(COMMAND, rebirth) or host.heard(DEVICE_BIRTH), "its birth")
