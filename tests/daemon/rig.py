"""Daemons, a plain MQTT client and simulated readings, for tests and benchmarks."""

import json
import socket
import subprocess
import sys
import threading
from functools import cache

import paho.mqtt.client as paho

from softsensor.config import load_config, parse_config
from softsensor.daemon.control.commands import ControlRequest
from softsensor.daemon.control.server import call_daemon
from softsensor.daemon.service import Service
from softsensor.errors import UserError
from softsensor.events import Readings
from softsensor.payloads.output import encode_output, encode_readings
from softsensor.sensor.sensor import Sensor
from softsensor.simulator import TARGET, simulate
from softsensor.storage.folder import StateFolder
from softsensor.times import MINUTE_MS
from tests.mosquitto import wait_for

TOPIC = "plant/readings"
INPUTS = ["load", "steam_flow", "damper"]
JSON_SOURCE = f'[[source]]\ntopic = "{TOPIC}"\nformat = "json"\n'
VALUE_SOURCE = '[[source]]\ntopic = "plant/tags/+"\nformat = "value"\n'

# A port that is ours and refuses every connection.
_unheard = socket.socket()
_unheard.bind(("127.0.0.1", 0))
NO_BROKER = f"mqtt://127.0.0.1:{_unheard.getsockname()[1]}"


def sensor_table(name="reheat", inputs=INPUTS, target=TARGET, period="1min", horizons=("0s", "5min"), more=""):
    return (
        f'[[sensor]]\nname = "{name}"\ntarget = "{target}"\ninputs = {json.dumps(inputs)}\n'
        f'period = "{period}"\nhorizons = {json.dumps(horizons)}\n{more}\n'
    )


def config_text(url=NO_BROKER, sensors=None, sources=JSON_SOURCE, mqtt="", daemon=""):
    sensors = sensor_table() if sensors is None else sensors
    return f'[mqtt]\nurl = "{url}"\n{mqtt}\n[daemon]\n{daemon}\n[web]\nenabled = false\n{sources}\n{sensors}'


@cache
def plant_readings(count):
    """One message a minute with every tag, from the simulator."""
    tags = [TARGET, *INPUTS]
    run = simulate(seed=1, duration_ms=count * MINUTE_MS)
    return tuple(Readings(each.time_ms, {tag: each.values[tag] for tag in tags}) for each in run.readings())


def offline_messages(inputs, text=None, sensor=0):
    """What a sensor that is simply fed these inputs has to say, as (topic, payload)."""
    core = Sensor(parse_config(text or config_text()).sensors[sensor])
    messages = [encode_output(output) for item in inputs for output in core.feed(item)]
    return [(message.topic, message.payload) for message in messages]


class Client:
    """Publishes like a gateway, and collects what the daemons publish."""

    def __init__(self, port, prepare=lambda client: None):
        self.messages = []
        self._subscribed = threading.Event()
        self._paho = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self._paho.on_connect = lambda client, *_: client.subscribe([("softsensor/#", 1), ("spBv1.0/#", 0)])
        self._paho.on_subscribe = lambda *_: self._subscribed.set()
        self._paho.on_message = lambda _client, _data, message: self.messages.append((message.topic, message.payload))
        prepare(self._paho)
        self._paho.connect("127.0.0.1", port)
        self._paho.loop_start()
        wait_for(self._subscribed.is_set, "the test's client to subscribe")

    def publish(self, topic, payload, retain=False, qos=1):
        return self._paho.publish(topic, payload, qos=qos, retain=retain)

    def deliver(self, topic, payload, retain=False):
        """Returns once the broker has the message."""
        self.publish(topic, payload, retain).wait_for_publish(120)

    def send(self, all_readings):
        for receipt in [self.publish(TOPIC, encode_readings(readings)) for readings in all_readings]:
            receipt.wait_for_publish(120)

    def bodies(self, topic):
        return [json.loads(payload) for heard_on, payload in list(self.messages) if heard_on == topic]

    def latest(self, topic):
        return (self.bodies(topic) or [{}])[-1]

    def predictions(self, sensor="reheat"):
        return self.bodies(f"softsensor/{sensor}/prediction")

    def outputs(self, sensor="reheat"):
        """Predictions and alarms in order of arrival, without identical repeats."""
        kinds = (f"softsensor/{sensor}/prediction", f"softsensor/{sensor}/alarm/")
        return list(dict.fromkeys(message for message in list(self.messages) if message[0].startswith(kinds)))

    def expect(self, expected, sensor="reheat"):
        """Waits for the last of the expected outputs, then requires exactly those."""
        wait_for(lambda: len(self.outputs(sensor)) >= len(set(expected)), f"the outputs of {sensor}")
        assert self.outputs(sensor) == list(dict.fromkeys(expected))

    def close(self):
        self._paho.disconnect()
        self._paho.loop_stop()


class _Daemon:
    def __init__(self, folder, text, name="daemon"):
        self.state = folder / name
        self.config = folder / f"{name}.toml"
        self.config.write_text(text)

    def call(self, action, **fields):
        return call_daemon(StateFolder(self.state).control_socket, ControlRequest(action, **fields))

    def status(self):
        """Empty until the daemon answers."""
        assert self.running, "the daemon has ended"
        try:
            return self.call("status")
        except UserError:
            return {}

    def count(self, name):
        return self.status().get("counters", {}).get(name, 0)

    def wait_online(self):
        wait_for(lambda: self.status().get("state") == "online", "the daemon to be online", seconds=600)
        return self

    def wait_for_problem(self, words):
        return wait_for(lambda: words in (reason := self.status().get("reason", "")) and reason, f"{words!r}")


class ThreadDaemon(_Daemon):
    """The real service in this process, which spares the start of an interpreter."""

    _thread = None

    @property
    def running(self):
        return self._thread is not None and self._thread.is_alive()

    def start(self, shard=None):
        self._service = Service(load_config(self.config), self.state, shard)
        self._thread = threading.Thread(target=self._service.run, daemon=True)
        self._thread.start()
        return self

    def stop(self):
        if self.running:
            self._service.stop()
            self._thread.join()


class ProcessDaemon(_Daemon):
    """`softsensor run`, with what it prints in `log`."""

    process = None

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def log(self):
        return self.config.with_suffix(".log").read_text()

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "softsensor", "run", "--config", self.config, "--state", self.state]
        with self.config.with_suffix(".log").open("a") as log:
            self.process = subprocess.Popen([*command, *arguments], stdout=log, stderr=log, **options)
        return self

    def stop(self):
        if self.running:
            self.process.terminate()
        return self.process and self.process.wait(120)

    def kill(self):
        self.process.kill()
        self.process.wait()
