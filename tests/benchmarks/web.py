"""Do web clients delay predictions? `python -m tests.benchmarks.web [SENSORS] [SECONDS]`

A real daemon behind Mosquitto gets 100 ticks a second, spread over its sensors, while clients in another process
use its web server. Prints the time from sending a reading to hearing its prediction.
"""

import contextlib
import json
import multiprocessing
import queue
import socket
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import urlopen

import numpy as np
import paho.mqtt.client as paho

from softsensor.config import load_config
from softsensor.events import Readings
from softsensor.payloads.output import encode_readings
from softsensor.record import Record
from softsensor.simulator import TARGET
from softsensor.storage.folder import StateFolder
from softsensor.storage.record import RecordStore
from softsensor.times import HOUR_MS, MINUTE_MS
from tests.daemon.rig import INPUTS, TOPIC, ProcessDaemon, config_text, plant_readings, sensor_table
from tests.mosquitto import Mosquitto, wait_for

TICK_S = 0.01
WARM_UP_TICKS = 10
MONTH_MS = plant_readings(1)[0].time_ms + MINUTE_MS * np.arange(-30 * 1440, 0)
PATHS = ("metrics", "api/sensors", "api/sensors/s0")


def nobody(url):
    pass


def page_and_scraper(url):
    for path in cycle(PATHS):
        urlopen(url + path).read()
        time.sleep(1 / len(PATHS))


def browser_of_a_month(url):
    """Asks for the whole record again and again, as fast as the daemon allows."""
    month = {"start_ms": MONTH_MS[0], "width_ms": HOUR_MS, "count": 720, "horizon_ms": 0}
    query = month
    while True:
        try:
            next_ms = json.load(urlopen(f"{url}api/sensors/s0/trend?{urlencode(query)}"))["next_ms"]
            query = month | {"next_ms": next_ms} if next_ms else month
        except HTTPError:
            time.sleep(0.06)


def flood_and_idlers(url):
    with contextlib.ExitStack() as idle:
        for _ in range(100):
            idle.enter_context(socket.create_connection(("127.0.0.1", urlsplit(url).port))).sendall(b"GET /")
        for path in cycle(PATHS):
            urlopen(url + path).read()


class Plant:
    """Sends one sensor's reading at a time, and waits for its prediction."""

    def __init__(self, port, sensors, ticks):
        self._payloads = (
            encode_readings(Readings(each.time_ms, {f"{tag}{sensor}": value for tag, value in each.values.items()}))
            for each in plant_readings(ticks)
            for sensor in range(sensors)
        )
        self._heard = queue.SimpleQueue()
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self.client.on_message = lambda *_: self._heard.put(time.perf_counter())
        self.client.connect("127.0.0.1", port)
        self.client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.client.subscribe("softsensor/+/prediction")
        self.client.loop_start()

    def latencies_ms(self, count, pause_s):
        latencies = []
        for _ in range(count):
            payload, sent = next(self._payloads), time.perf_counter()
            self.client.publish(TOPIC, payload, qos=1)
            latencies.append(self._heard.get(timeout=120) - sent)
            time.sleep(max(pause_s - latencies[-1], 0))
        return 1000 * np.array(latencies)


def store_a_month(daemon):
    config, day = load_config(daemon.config).sensors[0], plant_readings(1440)
    readings = np.tile([[each.values[tag] for tag in (TARGET, *INPUTS)] for each in day], (30, 1))
    folder = StateFolder(daemon.state).sensors
    folder.mkdir(parents=True)
    RecordStore(folder / config.name).take_in(
        Record.of_readings(config.all_tags, MINUTE_MS, MONTH_MS, readings), config
    )


def measure(plant, url, clients, count):
    process = multiprocessing.get_context("spawn").Process(target=clients, args=(url,))
    process.start()
    try:
        time.sleep(3)  # its imports would compete for a core
        latencies = plant.latencies_ms(count, TICK_S)
        assert clients is nobody or process.is_alive(), "the clients failed"
        return latencies
    finally:
        process.kill()
        process.join()


def main(sensors=200, seconds=20):
    count, audiences = round(seconds / TICK_S), (nobody, page_and_scraper, browser_of_a_month, flood_and_idlers)
    tables = "".join(sensor_table(f"s{i}", [f"{tag}{i}" for tag in INPUTS], f"{TARGET}{i}") for i in range(sensors))
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = Mosquitto(folder)
        broker.start()
        stack.callback(broker.stop)
        daemon = ProcessDaemon(folder, config_text(broker.url, tables).replace("enabled = false", "port = 0"))
        store_a_month(daemon)
        daemon.start()
        stack.callback(daemon.stop)
        url = daemon.wait_online().status()["page"]
        wait_for(lambda: daemon.status()["sensors"][0]["relearning"] is None, "the month to be learned", seconds=600)
        plant = Plant(broker.port, sensors, WARM_UP_TICKS + len(audiences) * count // sensors + 1)
        stack.callback(plant.client.disconnect)
        plant.latencies_ms(WARM_UP_TICKS * sensors, pause_s=0)

        print(f"{sensors} sensors, reading to prediction in ms\n{'clients':20}{'median':>8}{'p99':>8}{'worst':>8}")
        for clients in audiences:
            figures = np.percentile(measure(plant, url, clients, count), [50, 99, 100])
            print(f"{clients.__name__.replace('_', ' '):20}" + "".join(f"{figure:8.1f}" for figure in figures))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
