"""The live status as Prometheus metrics."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeAlias, TypeVar

from prometheus_client import Metric, ProcessCollector, generate_latest
from prometheus_client.registry import Collector

from softsensor.daemon.web.status import LiveStatus, SensorStatus, is_distrusted, silent_for_s, tick_ms
from softsensor.events import AlarmKind, AlarmState, Quality, TagState
from softsensor.times import SECOND_MS, to_seconds

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"

# A metric's name without the prefix, its labels, and its value if it has one.
MetricSample: TypeAlias = tuple[str, dict[str, str], float | None]
Item = TypeVar("Item")

_PREFIX = "softsensor_"
_DESCRIPTIONS = {
    "ready": "1 while connected, subscribed and processing",
    "sensor_up": "0 when the sensor has stopped after a failure",
    "predictions_total": "Predictions since the daemon started",
    "prediction_age_seconds": "Wall time since the last prediction, or since the start if there has been none",
    "tick_timestamp_seconds": "Event time of the last prediction",
    "quality": "1 for the NE 107 state of the last prediction",
    "measured": "The target's reading at the last tick, in its own unit",
    "predicted": "The last prediction, in the target's unit",
    "predicted_lower": "The lower end of the last prediction's 90% interval",
    "predicted_upper": "The upper end of the last prediction's 90% interval",
    "departure": "How far the target stands from its baseline, in its own unit",
    "target_distrusted": "1 while the target's reading is lost or distrusted",
    "rmse": "Recent error of the predictions, in the target's unit",
    "no_change_rmse": "Recent error of guessing no change",
    "learning": "1 while the sensor is learning",
    "relearning": "1 while the sensor is learning again from its record",
    "active_alarms": "Alarms that are active",
    "unacknowledged_alarms": "Active alarms that are neither acknowledged nor shelved",
    "unusable_tags": "Tags that are absent, stale, bad, out of range or distrusted",
    "sensor_events_total": "What the sensor has counted, such as late and repeated readings",
}
# Formatting holds the interpreter, so a long exposition pauses often to let the stream through.
_SAMPLES_BETWEEN_PAUSES = 40
_PAUSE_S = 0.001


def exposition(live: LiveStatus) -> bytes:
    return generate_latest(_StatusCollector(live))


class _StatusCollector(Collector):
    def __init__(self, live: LiveStatus) -> None:
        self._live = live

    def collect(self) -> Iterator[Metric]:
        families: dict[str, Metric] = {}
        for name, labels, value in _pausing(self._samples()):
            if value is None:
                continue
            if name not in families:
                families[name] = _family(name)
            families[name].add_sample(_PREFIX + name, labels, value)
        for family in families.values():
            family.samples = _PausingList(family.samples)
            yield family
        yield from ProcessCollector(registry=None).collect()

    def _samples(self) -> Iterator[MetricSample]:
        health = self._live.health
        yield "ready", {}, self._live.problem is None
        yield from ((f"{name}_total", {}, count) for name, count in health.counters.items())
        yield from ((name, {}, level) for name, level in health.gauges.items())
        for sensor, status in self._live.sensors.items():
            for name, labels, value in (*_output_samples(status), *_inner_samples(status)):
                yield name, {"sensor": sensor, **labels}, value


def _pausing(items: Iterable[Item]) -> Iterator[Item]:
    for count, item in enumerate(items, start=1):
        yield item
        if count % _SAMPLES_BETWEEN_PAUSES == 0:
            time.sleep(_PAUSE_S)


class _PausingList(list[Item]):
    """Makes the library pause too, as it formats a metric's samples."""

    def __iter__(self) -> Iterator[Item]:
        return _pausing(super().__iter__())


def _family(name: str) -> Metric:
    stem = name.removesuffix("_total")
    description = _DESCRIPTIONS.get(name, stem.replace("_", " ").capitalize())
    return Metric(_PREFIX + stem, description, "gauge" if stem == name else "counter")


def _output_samples(status: SensorStatus) -> Iterator[MetricSample]:
    yield "sensor_up", {}, status.failure is None
    yield "relearning", {}, status.loaded is not None and status.loaded.relearning is not None
    yield "predictions_total", {}, status.predictions
    yield "prediction_age_seconds", {}, silent_for_s(status)
    if (last_ms := tick_ms(status)) is not None:
        yield "tick_timestamp_seconds", {}, last_ms / SECOND_MS
    if (latest := status.latest) is None:
        return
    yield "measured", {}, latest.measured
    yield "departure", {}, latest.departure
    yield from (("quality", {"quality": quality.value}, quality == latest.quality) for quality in Quality)
    for forecast in latest.forecasts:
        horizon = _horizon(forecast.horizon_ms)
        yield "predicted", horizon, forecast.value
        yield "predicted_lower", horizon, forecast.lower
        yield "predicted_upper", horizon, forecast.upper


def _inner_samples(status: SensorStatus) -> Iterator[MetricSample]:
    if (view := status.view) is None:
        return
    yield "learning", {}, view.learning
    yield "target_distrusted", {}, is_distrusted(status)
    yield "unacknowledged_alarms", {}, sum(alarm.state is AlarmState.RAISED for alarm in view.alarms)
    yield "unusable_tags", {}, sum(tag.suspect or tag.state != TagState.OK for tag in view.tags)
    for kind in AlarmKind:
        yield "active_alarms", {"kind": kind.value}, sum(alarm.kind == kind for alarm in view.alarms)
    for score in view.scores:
        yield "rmse", _horizon(score.horizon_ms), score.rmse
        yield "no_change_rmse", _horizon(score.horizon_ms), score.no_change_rmse
    yield from (("sensor_events_total", {"event": event}, count) for event, count in view.counters.items())


def _horizon(horizon_ms: int) -> dict[str, str]:
    return {"horizon_s": str(to_seconds(int(horizon_ms)))}
