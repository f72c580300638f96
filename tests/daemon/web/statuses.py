"""Live statuses and records filled as the daemon would fill them."""

import time
from types import SimpleNamespace

import numpy as np
from msgspec.structs import replace

from softsensor.config import Duration, SensorConfig, TagConfig
from softsensor.daemon.web.status import Health, LiveStatus
from softsensor.events import (
    Alarm,
    AlarmKind,
    AlarmState,
    Forecast,
    Prediction,
    Quality,
    Score,
    SensorView,
    TagState,
    TagView,
)
from softsensor.record import Record, Recorder
from softsensor.storage.record import RecordStore
from softsensor.times import MINUTE_MS

AHEAD_MS = 5 * MINUTE_MS
HOSTILE_TAG = '<img src=x onerror="document.title=1">\n"\\'
CONTRIBUTIONS = (("temp", 0.5), (HOSTILE_TAG, 5.0), ("other", -1.3))


def sensor_config(name):
    horizons = (Duration(0), Duration(AHEAD_MS))
    return SensorConfig(name, "temp", ("load", HOSTILE_TAG), horizons=horizons, tags={"temp": TagConfig(unit="°C")})


def minutes_ago(minutes):
    return (round(time.time() * 1000) // MINUTE_MS - minutes) * MINUTE_MS


def prediction(name, time_ms, measured=566.0):
    forecasts = (Forecast(0, 565.5, 565.0, 566.0), Forecast(AHEAD_MS, 570.2, 568.1, 572.3, None, CONTRIBUTIONS))
    return Prediction(name, time_ms, "°C", Quality.GOOD, "", forecasts, measured, departure=1.25)


def notice_of_silence(name, time_ms):
    forecasts = (Forecast(0), Forecast(AHEAD_MS))
    return Prediction(name, time_ms, "°C", Quality.FAILURE, "no readings for 6 min", forecasts, None, silent=True)


def alarm(name, time_ms, state=AlarmState.RAISED, tag=HOSTILE_TAG, kind=AlarmKind.SENSOR_DRIFT, what="It <b>moved</b>"):
    check = "Check the instrument and its wiring. If it was right, run `softsensor control re-baseline`"
    evidence = {"size": 5.25, "shape": "step", "onset": "2026-01-05T10:00:00Z", "check": check}
    message = f"{what} (since 2026-01-05T10:00:00Z). {check}."
    return Alarm(name, time_ms, f"{kind}/{tag}", kind, state, state != "cleared", tag, message, evidence)


def view(name, time_ms, alarms=()):
    blamed = {one.tag for one in alarms}
    tags = [
        TagView("temp", "°C", 566.0, 0, TagState.OK, False),
        TagView("load", "MW", 480.0, 107 * MINUTE_MS, TagState.STALE, False),
        TagView(HOSTILE_TAG, "", 1.0, 0, TagState.OK, HOSTILE_TAG in blamed),
    ]
    scores = [Score(0, None, None, False), Score(AHEAD_MS, 1.0, 4.0, False)]
    return SensorView(name, time_ms, tags, list(alarms), scores, True, {"late_readings": 3})


def started_status(names=("reheat",), last_ms=None, alarms=()):
    """A ready daemon that has not predicted yet. `last_ms` is the last tick before it started."""
    live = LiveStatus(map(sensor_config, names))
    live.health = Health(ready=True, counters={"messages": 12}, gauges={"outbox_messages": 2})
    for name, status in live.sensors.items():
        status.view = view(name, last_ms, [one for one in alarms if one.sensor == name])
    return live


def live_status(names=("reheat",), alarms=(), ended_minutes_ago=0):
    """A ready daemon whose sensors have just predicted."""
    last_ms = minutes_ago(ended_minutes_ago)
    live = started_status(names, last_ms, alarms)
    for name in names:
        live.record(name, [prediction(name, last_ms)])
    return live


def give_record(live, folder, ticks, alarms=()):
    """Stores a record that ends at the sensor's last tick, and returns it."""
    (status,) = live.sensors.values()
    config, random = status.config, np.random.default_rng(0)
    time_ms = status.view.time_ms - MINUTE_MS * np.arange(ticks)[::-1]
    readings = np.add([566, 480, 1], random.normal(0, 0.2, (ticks, 3)).cumsum(axis=0)).round(2)
    record = replace(
        Record.of_readings(config.all_tags, MINUTE_MS, time_ms, readings),
        horizons_ms=config.horizons,
        published=readings[:, 0, None, None] + [[0.1, -0.4, 0.6], [0.5, -1.5, 2.5]],
        departure=np.linspace(0, 1.25, ticks).round(2),
    )
    recorder = Recorder(config.all_tags, MINUTE_MS, config.horizons)
    recorder.add_alarms(alarms)
    store = RecordStore(folder, recorder)
    store.take_in(replace(record, horizons_ms=tuple(map(int, config.horizons))), config)
    store.flush(config)
    live.open(
        config.name, SimpleNamespace(store=store, started_from="checkpoint", kept=[], rebuilt={}, relearning=None)
    )
    return record
