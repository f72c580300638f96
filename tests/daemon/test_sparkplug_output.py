from contextlib import closing

import pytest

from softsensor.config import Config
from softsensor.config.daemon import MqttConfig
from softsensor.config.source import SparkplugOutputConfig
from softsensor.daemon.mqtt.sparkplug import SparkplugOutput
from softsensor.payloads.sparkplug import wire
from tests.mosquitto import wait_for
from tests.payloads.common import written_by_pysparkplug
from tests.payloads.edge_session import SENSOR, prediction
from tests.payloads.live import connected_peer

NODE_BIRTH, NODE_DEATH = "spBv1.0/plant/NBIRTH/edge", "spBv1.0/plant/NDEATH/edge"
DEVICE_BIRTH, COMMAND = "spBv1.0/plant/DBIRTH/edge/reheat", "spBv1.0/plant/NCMD/edge"


def start_output(broker, protocol="auto"):
    config = Config((SENSOR,), mqtt=MqttConfig(broker.url, protocol), sparkplug=SparkplugOutputConfig("plant", "edge"))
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
