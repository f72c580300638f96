"""What the daemon published during the demo, set beside the simulator's truth."""

from datetime import datetime, timedelta

import msgspec
import numpy as np
from msgspec import Struct

from softsensor.demo.story import END_ROW, FAULT_ROW, HORIZON_ROWS
from softsensor.events import AlarmKind, AlarmState
from softsensor.simulator import TARGET, Run
from softsensor.times import EPOCH


class _HeardStatus(Struct):
    state: str
    page: str | None = None


class _HeardForecast(Struct):
    value: float | None
    lower: float | None
    upper: float | None


class _HeardPrediction(Struct):
    time: datetime
    quality: str
    predictions: tuple[_HeardForecast, _HeardForecast]


class HeardAlarm(Struct):
    time: datetime
    kind: AlarmKind
    state: AlarmState
    active: bool
    tag: str
    message: str


class Transcript:
    """The arrays have a row for each minute, and NaN where the daemon has said nothing."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.began = EPOCH + timedelta(milliseconds=int(run.time_ms[0]))
        self.measured = run.tags[TARGET]
        self.estimate = np.full(END_ROW, np.nan)
        # Each forecast stands at the row that it was made for.
        self.forecast, self.lower, self.upper = np.full((3, END_ROW + HORIZON_ROWS), np.nan)
        self.rows = 0  # how far the predictions reach
        self.quality = ""
        self.alarms: list[HeardAlarm] = []
        self.online = False
        self.page: str | None = None

    def hear(self, topic: str, payload: bytes) -> None:
        kind = topic.split("/")[2]
        if kind == "status":
            status = msgspec.json.decode(payload, type=_HeardStatus)
            self.online, self.page = status.state == "online", status.page
        elif kind == "prediction":
            self._note(msgspec.json.decode(payload, type=_HeardPrediction))
        elif kind == "alarm" and payload:
            self.alarms.append(msgspec.json.decode(payload, type=HeardAlarm))

    def row_of(self, instant: datetime) -> int:
        return (instant - self.began) // timedelta(minutes=1)

    def raised(self) -> list[HeardAlarm]:
        return [alarm for alarm in self.alarms if alarm.state == AlarmState.RAISED]

    def active(self) -> list[HeardAlarm]:
        latest = {(alarm.kind, alarm.tag): alarm for alarm in self.alarms}
        return [alarm for alarm in latest.values() if alarm.active]

    def detection(self) -> HeardAlarm | None:
        """The first alarm after the fault that blames the thermocouple."""
        blaming = (alarm for alarm in self.raised() if (alarm.kind, alarm.tag) == (AlarmKind.SENSOR_DRIFT, TARGET))
        return next((alarm for alarm in blaming if self.row_of(alarm.time) >= FAULT_ROW), None)

    def _note(self, prediction: _HeardPrediction) -> None:
        self.quality = prediction.quality
        row = self.row_of(prediction.time)
        if not self.rows <= row < END_ROW:  # a repeat, or the notice that the feed is silent
            return
        now, ahead = prediction.predictions
        self.rows, target_row = row + 1, row + HORIZON_ROWS
        self.estimate[row] = now.value
        self.forecast[target_row], self.lower[target_row], self.upper[target_row] = (
            ahead.value,
            ahead.lower,
            ahead.upper,
        )
