"""Brokers that allow less than the daemon would like: it works as far as it can, and says what is lost."""

import json
import random
from contextlib import closing
from types import SimpleNamespace

import paho.mqtt.client as paho
import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from softsensor.config import parse_config
from softsensor.config.daemon import MqttConfig
from softsensor.daemon.counters import Counters
from softsensor.daemon.intake.router import Router
from softsensor.daemon.intake.sources import Sources
from softsensor.daemon.mqtt.client import Client, Negotiation
from softsensor.daemon.mqtt.connection import HUNG_UP, Capabilities, Connection, Published, Received
from softsensor.daemon.mqtt.publisher import Publisher
from softsensor.events import Readings
from softsensor.payloads.output import Message, encode_readings
from softsensor.simulator import TARGET
from softsensor.storage.database import Database
from softsensor.storage.outbox import Outbox
from softsensor.times import MINUTE_MS
from tests.daemon.rig import INPUTS, TOPIC, config_text, offline_messages, plant_readings, sensor_table
from tests.mosquitto import wait_for
from tests.nats import Nats, find_nats

both_protocols = pytest.mark.parametrize("protocol", ["5", "3.1.1"])


@pytest.fixture
def nats(tmp_path):
    if find_nats() is None:
        pytest.skip("NATS is not installed")
    with closing(Nats(tmp_path)) as server:
        yield server


def with_a_lost_target(count, name=TARGET):
    return [
        Readings(each.time_ms, {tag: each.values[tag] for tag in INPUTS} | {name: None if row > 5 else 566.0 + row})
        for row, each in enumerate(plant_readings(count))
    ]


def alarms(client):
    return {topic: json.loads(payload) for topic, payload in client.outputs() if "/alarm/" in topic}


def test_on_nats_a_backlog_survives_a_stop_and_a_tag_with_a_dot_blocks_nothing(nats, connect, thread_daemon, caplog):
    text, readings = config_text(nats.url, sensors=sensor_table(target="u1.a")), with_a_lost_target(40, "u1.a")
    client, daemon = connect(nats), thread_daemon(text).start().wait_online()
    client.send(readings[:4])
    client.expect(offline_messages(readings[:4], text))
    daemon.stop()
    client.send(readings[4:])
    daemon.start()
    expected = [(topic.replace(".", "%2E"), payload) for topic, payload in offline_messages(readings, text)]
    assert any(topic.endswith("/u1%2Ea") for topic, _ in expected)
    wait_for(lambda: set(client.outputs()) == set(expected), "every output")
    wait_for(lambda: "takes no dot in a topic" in caplog.text, "the cause")
    assert "another client" not in caplog.text


@pytest.mark.parametrize(
    ("protocol", "limit"), [("5", "max_packet_size"), ("3.1.1", "max_packet_size"), ("5", "message_size_limit")]
)
def test_an_alarm_past_the_size_limit_is_abridged_and_blocks_nothing(
    protocol, limit, start_mosquitto, connect, thread_daemon, caplog, monkeypatch
):
    monkeypatch.setattr("softsensor.daemon.mqtt.publisher.STRIKES", 2)
    broker = start_mosquitto(f"{limit} 400")
    text = config_text(broker.url, sensor_table(horizons=["0s"]), mqtt=f'protocol = "{protocol}"')
    client, daemon = connect(broker), thread_daemon(text).start().wait_online()
    client.send(with_a_lost_target(30))
    wait_for(lambda: len({body["time"] for body in client.predictions()}) == 30, "every prediction")
    assert alarms(client)[f"softsensor/reheat/alarm/sensor_fault/{TARGET}"]["active"]
    assert daemon.count("abridged_outputs")
    assert "raise the broker's size limit" in caplog.text
    assert "another client" not in caplog.text
    assert (protocol, limit) != ("5", "max_packet_size") or daemon.count("disconnections") == 0


@both_protocols
@pytest.mark.parametrize(
    ("settings", "losses"),
    [
        (["retain_available false"], ["retains no messages"]),
        (["max_qos 0"], ["takes QoS 0 only", "keeps no readings"]),
        (["retain_available false", "max_qos 0"], ["retains no messages", "takes QoS 0 only", "keeps no readings"]),
    ],
    ids=["no retain", "QoS 0", "neither"],
)
def test_without_retain_or_qos_1_it_works_and_says_what_is_lost(
    protocol, settings, losses, start_mosquitto, connect, thread_daemon, caplog
):
    broker, readings = start_mosquitto(*settings), with_a_lost_target(20)
    client = connect(broker)
    daemon = thread_daemon(config_text(broker.url, mqtt=f'protocol = "{protocol}"')).start().wait_online()
    for each in readings:
        client.publish(TOPIC, encode_readings(each), qos=0)
    client.expect(offline_messages(readings))
    limits = daemon.status()["broker_limits"]
    assert len(limits) == len(losses)
    assert all(loss in limit and loss in caplog.text for loss, limit in zip(losses, limits, strict=True))
    assert daemon.count("disconnections") == 0


def test_a_proxy_that_hangs_up_for_a_while_costs_no_guarantee():
    negotiation = Negotiation(MqttConfig(protocol="3.1.1"), has_will=True)

    def login(refusal=None):
        return SimpleNamespace(capabilities=negotiation.capabilities, refusal=refusal)

    for _ in range(2):
        assert negotiation.fall_back(login(HUNG_UP))
    assert not negotiation.is_sure_of(login())
    negotiation.fall_back(login())
    assert negotiation.capabilities == Capabilities(v5=False)
    assert negotiation.is_sure_of(login())


def test_a_shorter_session_than_was_asked_for_is_reported(mosquitto, thread_daemon, monkeypatch):
    """Mosquitto 2.0 never shortens one, so this adds to its answer what RabbitMQ says."""
    on_connect = Connection._on_connect

    def grant_a_day(connection, *arguments):
        arguments[-1].SessionExpiryInterval = 86_400
        on_connect(connection, *arguments)

    monkeypatch.setattr(Connection, "_on_connect", grant_a_day)
    [limit] = thread_daemon(config_text(mosquitto.url)).start().wait_online().status()["broker_limits"]
    assert "keeps a session for 1d only" in limit


def test_dots_that_the_broker_turned_into_slashes_are_named():
    source = '[[source]]\ntopic = "spBv1.0/plant/#"\nformat = "sparkplug"\n'
    sources = Sources(parse_config(config_text(sources=source)).sources)
    assert "turned the dots" in sources.explain_stray("spBv1/0/plant/NBIRTH/dcs")
    assert "turned the dots" not in sources.explain_stray("old/topic")


def test_many_filters_go_eight_to_a_packet(start_mosquitto, connect):
    """Eight of these fit the broker's limit, and nine do not."""
    broker, filters = start_mosquitto("max_packet_size 400"), [f"plant/{number:038}" for number in range(20)]
    with closing(Client(MqttConfig(broker.url), "many", filters)) as connection:
        wait_for(lambda: connection.poll(0.02) is None or connection.problem is None, "the subscriptions", seconds=20)
        connect(broker).deliver(filters[-1], b"1")
        wait_for(lambda: any(isinstance(event, Received) for event in connection.poll(0.02)), "the last topic")


def test_a_message_whose_properties_paho_rejects_blocks_nothing(mosquitto, client, thread_daemon):
    readings = plant_readings(10)
    daemon = thread_daemon(config_text(mosquitto.url)).start().wait_online()
    properties = Properties(PacketTypes.PUBLISH)
    properties.UserProperty = ("site", "\ufeffUnit 1" * 50)
    gateway = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=paho.MQTTv5)
    gateway.connect("127.0.0.1", mosquitto.port)
    gateway.loop_start()
    gateway.publish(TOPIC, encode_readings(readings[0]), qos=1, properties=properties).wait_for_publish(120)
    gateway.disconnect()
    gateway.loop_stop()
    client.send(readings[1:])
    client.expect(offline_messages(readings))
    assert daemon.count("disconnections") == 0


def test_readings_that_overflowed_the_brokers_queue_are_reported(start_mosquitto, connect, thread_daemon, caplog):
    broker, readings = start_mosquitto("max_queued_messages 30"), plant_readings(100)
    client, daemon = connect(broker), thread_daemon(config_text(broker.url)).start().wait_online()
    daemon.stop()
    client.send(readings[:90])
    daemon.start().wait_online()
    wait_for(lambda: daemon.count("messages") >= 30, "the backlog")
    client.send(readings[90:])
    wait_for(lambda: daemon.count("gaps"), "the gap")
    assert json.loads(encode_readings(readings[90]))["time"] in caplog.text


@pytest.mark.parametrize(
    ("last_minute", "minutes", "gaps"),
    [
        (None, [0, 1, 2, 4, 4, 5, 7, 8], 0),
        (None, [0, 10, 20, 30, 41, 50], 0),
        (None, [0, 1, 2, 10**6, 3, 4, -500, 5, 6], 0),
        (None, [0, 1, 2, 30, 30, 31, 32, 90, 91], 2),
        (0, [50, 51], 1),
        (None, [10**6, *range(10), 50, 51], 1),
        (None, [0, 1, 2, 10**6, 10**6 + 1, *range(5, 15), 50, 51], 2),
        (None, [100, 101, 102, *range(10, 20), 103, 104], 0),
    ],
    ids=[
        "jitter",
        "a slow feed",
        "wrong stamps",
        "two outages",
        "across a restart",
        "a wrong first stamp",
        "a clock put right",
        "old values sent late",
    ],
)
def test_only_a_real_gap_is_reported(last_minute, minutes, gaps):
    counters = Counters()
    router = Router(parse_config(config_text()).sensors, {"reheat": last_minute}, counters)
    for minute in minutes:
        list(router.split(Readings(minute * MINUTE_MS, {TARGET: 1.0})))
    assert counters.counts["gaps"] == gaps


class FussyBroker:
    """Stands for the connection to a broker that hangs up on some messages, over a network that sometimes fails."""

    connected = True
    send_window = 20

    def __init__(self, dislikes, rng):
        self._dislikes, self._rng = dislikes, rng
        self._sent, self.taken = [], []
        self.is_broken = False  # it takes logins, and hangs up on any message

    def fits(self, message):
        return True

    def flush(self):
        pass

    def publish(self, message):
        self._sent.append(message)
        return len(self._sent)

    def answer(self, publisher):
        sent, self._sent = self._sent, []
        ends = self.is_broken or any(map(self._dislikes, sent)) or (len(sent) > 1 and self._rng.random() < 0.3)
        if ends:  # a hang-up can also destroy the confirmations before it
            publisher.disconnected(0.0)
        else:
            self.taken += sent
            for mid in range(1, len(sent) + 1):
                publisher.confirmed(Published(mid, None))


@pytest.mark.parametrize("seed", range(20))
def test_every_output_is_delivered_in_order_or_counted_and_only_the_disliked_are_lost(seed, tmp_path):
    rng, counters = random.Random(seed), Counters()
    messages = [Message(rng.choice("abc"), b"%d" % number + b" " * rng.randrange(100)) for number in range(60)]
    banned, limit = rng.choice("abx"), rng.choice([50, 95, 1000])

    def dislikes(message):
        return message.topic == banned or len(message.payload) > limit

    with closing(Database(tmp_path / "journal.db")) as database:
        broker, outbox = FussyBroker(dislikes, rng), Outbox(database, 10_000)
        publisher = Publisher(broker, outbox, Message("canary", b""), counters)
        for message in messages:
            outbox.add(message)
        for turn in range(800):
            broker.is_broken = 10 <= turn < 100
            publisher.pump(0.0)
            broker.answer(publisher)
        assert publisher.idle
    assert [message for message in broker.taken if message.topic != "canary"] == [
        message for message in messages if not dislikes(message)
    ]
    assert counters.counts["refused_publishes"] == sum(map(dislikes, messages))


def test_one_lost_connection_condemns_no_topic_however_many_of_its_notices_were_unconfirmed(tmp_path):
    probe, counters = Message("u1.probe", b"{}"), Counters()
    with closing(Database(tmp_path / "journal.db")) as database:
        broker = FussyBroker(lambda _: False, random.Random(0))
        publisher = Publisher(broker, Outbox(database, 100), Message("canary", b""), counters)
        for is_broken, notices in [(True, [probe] * 5), (False, [probe]), (False, [])]:
            broker.is_broken = is_broken
            publisher.announce(notices)
            publisher.pump(0.0)
            broker.answer(publisher)
    assert [message.topic for message in broker.taken] == ["canary", probe.topic]
