"""Outputs as the messages of a Sparkplug edge node, with each sensor as one of its devices."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from softsensor.config.sensor import SensorConfig
from softsensor.config.source import SparkplugOutputConfig
from softsensor.events import Alarm, AlarmKind, Forecast, Output, Prediction, Quality
from softsensor.payloads.limits import BadPayload
from softsensor.payloads.output import Message
from softsensor.payloads.sparkplug import wire
from softsensor.payloads.sparkplug.wire import DataType, Topic
from softsensor.times import format_duration

# None is a number that is not known.
_Value: TypeAlias = float | bool | str | None


class _SensorDevice:
    def __init__(self, sensor: SensorConfig) -> None:
        self.unit = sensor.tag(sensor.target).unit
        self.alarms: dict[AlarmKind, dict[str, str]] = {kind: {} for kind in AlarmKind}  # active messages by tag
        self.folders = {int(horizon): f"Prediction/{format_duration(horizon)}" for horizon in sensor.horizons}
        self.values = self._prediction_values(Quality.FAILURE, "no prediction yet", ())
        for kind in AlarmKind:
            self.values |= self._alarm_values(kind)
        self.times_ms: dict[str, int] = {}

    def update(self, output: Output) -> list[str]:
        """Returns the names of the metrics that changed."""
        if isinstance(output, Prediction):
            latest = self._prediction_values(output.quality, output.reason, output.forecasts)
        else:
            latest = self._after_alarm(output)
        changed = [name for name, value in latest.items() if self.values[name] != value]
        self.values.update(latest)
        self.times_ms.update(dict.fromkeys(changed, output.time_ms))
        return changed

    def _prediction_values(self, quality: Quality, reason: str, forecasts: Sequence[Forecast]) -> dict[str, _Value]:
        values: dict[str, _Value] = {"Quality": quality.value, "Reason": reason}
        by_horizon = {forecast.horizon_ms: forecast for forecast in forecasts}
        for horizon_ms, folder in self.folders.items():
            forecast = by_horizon.get(horizon_ms) or Forecast(horizon_ms)
            values[f"{folder}/Value"] = forecast.value
            values[f"{folder}/Lower"] = forecast.lower
            values[f"{folder}/Upper"] = forecast.upper
        return values

    def _after_alarm(self, alarm: Alarm) -> dict[str, _Value]:
        if alarm.active:
            self.alarms[alarm.kind][alarm.tag] = alarm.message
        else:
            self.alarms[alarm.kind].pop(alarm.tag, None)
        return self._alarm_values(alarm.kind)

    def _alarm_values(self, kind: AlarmKind) -> dict[str, _Value]:
        messages = self.alarms[kind].values()
        return {f"Alarm/{kind}/Active": bool(messages), f"Alarm/{kind}/Message": "\n".join(messages)}


class EdgeNode:
    """Metrics are sent by name, so a host that missed the births can still read them."""

    def __init__(self, config: SparkplugOutputConfig, sensors: Sequence[SensorConfig]) -> None:
        self._config = config
        self._devices = {sensor.name: _SensorDevice(sensor) for sensor in sensors}
        self._session = 0
        self._sequence = 0
        self.command_topic = self._topic("NCMD")

    def will(self, earlier_logins: int, now_ms: int) -> Message:
        """Starts a session. Sessions are numbered by CONNECT packets, so a dial that reached no broker is none."""
        self._session = earlier_logins % wire.SEQUENCE_SIZE
        return self.death(now_ms)

    def death(self, now_ms: int) -> Message:
        payload = wire.Payload(timestamp=now_ms)
        self._add_session(payload)
        return Message(self._topic("NDEATH"), payload.SerializeToString())

    def births(self, now_ms: int) -> list[Message]:
        self._sequence = 0
        payload = self._next_payload(now_ms)
        self._add_session(payload)
        payload.metrics.add(name=wire.REBIRTH, timestamp=now_ms, datatype=DataType.BOOLEAN, boolean_value=False)
        return [
            Message(self._topic("NBIRTH"), payload.SerializeToString()),
            *(self._message("DBIRTH", name, list(device.values), now_ms) for name, device in self._devices.items()),
        ]

    def update(self, output: Output, now_ms: int) -> Message | None:
        """The message for what changed. If it cannot be sent, the next births tell the same."""
        changed = output.sensor in self._devices and self._devices[output.sensor].update(output)
        return self._message("DDATA", output.sensor, changed, now_ms) if changed else None

    def _message(self, kind: str, sensor: str, names: list[str], now_ms: int) -> Message:
        device, payload = self._devices[sensor], self._next_payload(now_ms)
        for name in names:
            metric = payload.metrics.add(name=name.encode(), timestamp=max(device.times_ms.get(name, now_ms), 0))
            _set_value(metric, device.values[name])
            if kind == "DBIRTH" and metric.datatype == DataType.DOUBLE and device.unit:
                _set_property(metric, b"engUnit", type=DataType.STRING, string_value=device.unit.encode())
        return Message(self._topic(kind, sensor), payload.SerializeToString())

    def _add_session(self, payload: Any) -> None:
        metric = payload.metrics.add(name=wire.BIRTH_DEATH_SEQUENCE, timestamp=payload.timestamp)
        metric.datatype, metric.long_value = DataType.INT64, self._session

    def _next_payload(self, now_ms: int) -> Any:
        payload = wire.Payload(timestamp=now_ms, seq=self._sequence)
        self._sequence = (self._sequence + 1) % wire.SEQUENCE_SIZE
        return payload

    def _topic(self, kind: str, device: str = "") -> str:
        return str(Topic(self._config.group, kind, self._config.node, device))


def asks_for_rebirth(command: bytes) -> bool:
    try:
        return any(
            metric.name == wire.REBIRTH and metric.boolean_value for metric in wire.read_payload(command).metrics
        )
    except BadPayload:
        return False


def _set_value(metric: Any, value: _Value) -> None:
    if isinstance(value, str):
        metric.datatype, metric.string_value = DataType.STRING, value.encode()
    elif isinstance(value, bool):
        metric.datatype, metric.boolean_value = DataType.BOOLEAN, value
    elif value is None:
        metric.datatype, metric.is_null = DataType.DOUBLE, True
        _set_property(metric, wire.QUALITY, type=DataType.INT32, int_value=wire.BAD_QUALITY)
    else:
        metric.datatype, metric.double_value = DataType.DOUBLE, value
        _set_property(metric, wire.QUALITY, type=DataType.INT32, int_value=wire.GOOD_QUALITY)


def _set_property(metric: Any, key: bytes, **value: Any) -> None:
    metric.properties.keys.append(key)
    metric.properties.values.add(**value)
