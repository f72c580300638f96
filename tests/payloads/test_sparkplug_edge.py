from softsensor.payloads.sparkplug import wire
from softsensor.payloads.sparkplug.edge import asks_for_rebirth
from tests.payloads.common import START_MS, pysparkplug, written_by_pysparkplug
from tests.payloads.edge_session import alarm, edge_node, edge_session, prediction


def values_in(message):
    metrics = wire.read_payload(message.payload).metrics
    return {metric.name.decode(): wire.metric_value(metric, metric.datatype) for metric in metrics}


def test_pysparkplug_reads_in_our_bytes_what_we_meant():
    read = pysparkplug()["read"]
    assert edge_session() == [[message["topic"], message["bytes"]] for message in read], "see pysparkplug_peer.py"
    node_birth, device_birth, predicted, alarmed, death = read
    assert [message["seq"] for message in read] == [0, 1, 2, 3, None]
    assert node_birth["values"] == {"bdSeq": 0, "Node Control/Rebirth": False}
    assert death["values"] == {"bdSeq": 0}
    assert device_birth["properties"]["Prediction/5min/Value"] == {"Quality": 0, "engUnit": "°C"}
    assert predicted["topic"] == "spBv1.0/plant/DDATA/softsensor/reheat"
    assert predicted["values"] == {
        "Quality": "good",
        "Reason": "",
        "Prediction/0s/Value": 540.25,
        "Prediction/0s/Lower": 539.25,
        "Prediction/0s/Upper": 541.25,
    }
    assert predicted["properties"] == {"Prediction/0s/Value": {"Quality": 192}}
    assert alarmed["values"] == {"Alarm/sensor_fault/Active": True, "Alarm/sensor_fault/Message": "load is frozen"}
    assert {*predicted["values"], *alarmed["values"]} <= set(device_birth["values"])


def test_only_a_rebirth_command_asks_for_a_rebirth():
    assert asks_for_rebirth(written_by_pysparkplug("rebirth"))
    assert not asks_for_rebirth(written_by_pysparkplug("node birth"))
    assert not asks_for_rebirth(b"\xff\xff")


def test_each_connection_has_its_own_number_in_both_will_and_birth():
    node = edge_node()
    for number in range(258):
        will = node.will(number, START_MS)
        assert values_in(will)["bdSeq"] == values_in(node.births(START_MS)[0])["bdSeq"] == number % 256


def test_messages_are_numbered_round_and_round_and_only_changes_are_sent():
    node = edge_node()
    node.will(0, START_MS)
    node.births(START_MS)
    for step in range(2, 300):
        assert wire.read_payload(node.update(prediction(float(step)), START_MS).payload).seq == step % 256
        assert node.update(prediction(float(step)), START_MS) is None


def test_an_alarm_kind_stays_active_until_its_last_tag_clears():
    node = edge_node()
    node.will(0, START_MS)
    for event in (alarm("load"), alarm("spray"), alarm("load", active=False)):
        node.update(event, START_MS)
    standing = values_in(node.births(START_MS)[1])
    assert (standing["Alarm/sensor_fault/Active"], standing["Alarm/sensor_fault/Message"]) == (True, "spray is frozen")
    assert values_in(node.update(alarm("spray", active=False), START_MS))["Alarm/sensor_fault/Active"] is False


def test_a_change_that_fits_in_no_form_ends_its_device_until_the_next_births():
    node = edge_node(fits=lambda message: "DDATA" not in message.topic)
    node.births(START_MS)
    death = node.update(prediction(), START_MS)
    assert (death.topic, wire.read_payload(death.payload).seq) == ("spBv1.0/plant/DDEATH/softsensor/reheat", 2)
    assert node.update(prediction(1.0), START_MS) is None
    assert values_in(node.births(START_MS)[1])["Prediction/0s/Value"] == 1.0
