"""Outputs as the messages of a Sparkplug edge node, with each sensor as one of its devices."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from softsensor.config.sensor import SensorConfig
from softsensor.config.source import SparkplugOutputConfig
from softsensor.events import Alarm, AlarmKind, Forecast, Output, Prediction, Quality
from softsensor.payloads.limits import BadPayload
from softsensor.payloads.output import Message, abridged_text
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

    def payload(self, names: Iterable[str], now_ms: int, with_units: bool = False) -> Any:
        payload = wire.Payload(timestamp=now_ms)
        for name in names:
            metric = payload.metrics.add(name=name.encode(), timestamp=max(self.times_ms.get(name, now_ms), 0))
            _set_value(metric, self.values[name])
            if with_units and metric.datatype == DataType.DOUBLE and self.unit:
                _set_property(metric, b"engUnit", type=DataType.STRING, string_value=self.unit.encode())
        return payload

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
    """Metrics are sent by name, so a host that missed the births can still read them.

    A message that `fits` refuses goes with its texts cut short. Failing that, its device is left out until the next
    births, since Sparkplug allows no birth in parts.
    """

    def __init__(
        self,
        config: SparkplugOutputConfig,
        sensors: Sequence[SensorConfig],
        fits: Callable[[Message], bool] = lambda _: True,
    ) -> None:
        self.left_out: set[str] = set()
        self._fits = fits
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
        """The smallest first, so that the first which a broker hangs up on is the nearest to its limit."""
        self._sequence, self.left_out = 0, set()
        payload = wire.Payload(timestamp=now_ms)
        self._add_session(payload)
        payload.metrics.add(name=wire.REBIRTH, timestamp=now_ms, datatype=DataType.BOOLEAN, boolean_value=False)
        if (first := self._in_sequence("NBIRTH", "", payload)) is None:
            self.left_out = set(self._devices)
            return []
        payloads = {name: each.payload(each.values, now_ms, with_units=True) for name, each in self._devices.items()}
        by_size = sorted(payloads, key=lambda name: len(name.encode()) + payloads[name].ByteSize())
        return [first, *filter(None, (self._in_sequence("DBIRTH", name, payloads[name]) for name in by_size))]

    def update(self, output: Output, now_ms: int) -> Message | None:
        """The message for what changed. If it cannot be sent, the next births tell the same."""
        name, device = output.sensor, self._devices.get(output.sensor)
        if device is None or not (changed := device.update(output)) or name in self.left_out:
            return None
        data = self._in_sequence("DDATA", name, device.payload(changed, now_ms))
        return data or self._in_sequence("DDEATH", name, wire.Payload(timestamp=now_ms))

    def _in_sequence(self, kind: str, device: str, payload: Any) -> Message | None:
        """Only a message that fits takes a number: a host would answer a gap by asking for the births again."""
        payload.seq = self._sequence
        for _ in range(2):
            if self._fits(message := Message(self._topic(kind, device), payload.SerializeToString())):
                self._sequence = (self._sequence + 1) % wire.SEQUENCE_SIZE
                return message
            for metric in payload.metrics:
                if metric.string_value:
                    metric.string_value = abridged_text(metric.string_value.decode()).encode()
        self.left_out.add(device)
        return None

    def _add_session(self, payload: Any) -> None:
        metric = payload.metrics.add(name=wire.BIRTH_DEATH_SEQUENCE, timestamp=payload.timestamp)
        metric.datatype, metric.long_value = DataType.INT64, self._session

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
