"""Everything that a sensor issued during a replay, as arrays."""

from array import array

import numpy as np
from msgspec import Struct

from softsensor.config import SensorConfig
from softsensor.events import Alarm, Output
from softsensor.offline.effects import Effect
from softsensor.record import QUALITIES
from softsensor.state import Floats, Ints

_NUMBERS_AT_ONCE = 10_000  # are converted together, which is quicker than one by one


class Issued(Struct, frozen=True):
    """One horizon, one row a tick. NaN stands for no value."""

    horizon_ms: int
    value: Floats
    lower: Floats
    upper: Floats
    linear: Floats  # the linear part alone
    actual: Floats  # the target reading at the tick plus the horizon


class Replayed(Struct, frozen=True):
    config: SensorConfig
    time_ms: Ints
    measured: Floats  # the target reading of each tick; NaN where there was none
    departure: Floats  # the target's departure from its baseline; NaN where it was unknown
    quality: Ints  # positions in QUALITIES
    horizons: list[Issued]
    alarms: list[Alarm]
    counters: dict[str, int]
    effects: list[Effect] = []  # of the inputs
    commissioning_ticks: int = 0  # those within the history that the model was commissioned on
    label_delay_ms: int = 0  # how long after its stamp the sensor got each reading of the target
    relearned: dict[str, str] = {}  # the sections of the stored state that did not fit the configuration, and why


class Collector:
    """Gathers outputs at 8 bytes a number, so that a year of them fits easily."""

    def __init__(self, config: SensorConfig) -> None:
        self._config = config
        self._time_ms = array("q")
        self._quality = array("q")
        self._numbers = array("d")
        self._unconverted: list[float | None] = []
        self._alarms: list[Alarm] = []
        self.late_readings: dict[int, float] = {}  # of the target, by tick

    def add(self, output: Output) -> None:
        if isinstance(output, Alarm):
            self._alarms.append(output)
            return
        numbers = self._unconverted
        numbers += (output.measured, output.departure)
        for forecast in output.forecasts:
            numbers += (forecast.value, forecast.lower, forecast.upper, forecast.linear)
        self._time_ms.append(output.time_ms)
        self._quality.append(QUALITIES.index(output.quality))
        if len(numbers) >= _NUMBERS_AT_ONCE:
            self._convert()

    def _convert(self) -> None:
        self._numbers.frombytes(np.array(self._unconverted, np.float64).tobytes())  # None becomes NaN
        self._unconverted.clear()

    def finish(self, counters: dict[str, int], effects: list[Effect]) -> Replayed:
        self._convert()
        time_ms = np.array(self._time_ms, np.int64)
        columns = np.array(self._numbers).reshape(len(time_ms), 2 + 4 * len(self._config.horizons)).T
        measured, departure = columns[:2]
        for row in np.flatnonzero(np.isin(time_ms, list(self.late_readings))).tolist():
            measured[row] = self.late_readings[int(time_ms[row])]
        horizons = []
        for horizon, (value, lower, upper, linear) in zip(
            self._config.horizons, np.split(columns[2:], len(self._config.horizons)), strict=True
        ):
            actual = reading_at(time_ms, measured, time_ms + horizon)
            horizons.append(Issued(int(horizon), value, lower, upper, linear, actual))
        quality = np.array(self._quality, np.int64)
        return Replayed(self._config, time_ms, measured, departure, quality, horizons, self._alarms, counters, effects)


def reading_at(time_ms: Ints, measured: Floats, wanted_ms: Ints) -> Floats:
    """The reading of the tick at each wanted time, or NaN."""
    has_reading = ~np.isnan(measured)
    stamps_ms, first = np.unique(time_ms[has_reading], return_index=True)
    if not len(stamps_ms):
        return np.full(len(wanted_ms), np.nan)
    nearest = np.minimum(np.searchsorted(stamps_ms, wanted_ms), len(stamps_ms) - 1)
    return np.where(stamps_ms[nearest] == wanted_ms, measured[has_reading][first][nearest], np.nan)
