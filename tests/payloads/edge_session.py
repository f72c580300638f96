"""A short session of our edge node. Run as a module, it prints the messages for pysparkplug_peer.py to read."""

import json

from softsensor.config.sensor import SensorConfig, TagConfig
from softsensor.config.source import SparkplugOutputConfig
from softsensor.events import Alarm, AlarmKind, AlarmState, Forecast, Prediction, Quality
from softsensor.payloads.sparkplug.edge import EdgeNode
from tests.payloads.common import START_MS

SENSOR = SensorConfig("reheat", "rh_temp", ("load",), horizons=(0, 300_000), tags={"rh_temp": TagConfig(unit="°C")})


def edge_node(**options):
    return EdgeNode(SparkplugOutputConfig("plant", "softsensor"), [SENSOR], **options)


def prediction(value=540.25, time_ms=START_MS):
    forecasts = (Forecast(0, value, value - 1, value + 1), Forecast(300_000))
    return Prediction("reheat", time_ms, "°C", Quality.GOOD, "", forecasts, 540.0)


def alarm(tag="load", active=True):
    state = AlarmState.RAISED if active else AlarmState.CLEARED
    return Alarm(
        "reheat", START_MS, "a1", AlarmKind.SENSOR_FAULT, state, active, tag, f"{tag} is frozen", {"for_s": 60}
    )


def edge_session():
    node = edge_node()
    will = node.will(0, START_MS)
    messages = [*node.births(START_MS), node.update(prediction(), START_MS), node.update(alarm(), START_MS), will]
    return [[message.topic, message.payload.hex()] for message in messages]


if __name__ == "__main__":
    print(json.dumps(edge_session()))
