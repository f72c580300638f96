"""Gives each sensor its own part of a reading, at a cost that does not grow with the fleet, and notices gaps."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from statistics import median_low

from softsensor.config import SensorConfig
from softsensor.daemon.counters import Counters
from softsensor.events import Readings
from softsensor.times import format_time

# A feed at the sensor's own period steps two ticks now and then, by jitter alone.
_USUAL_STEPS_IN_A_GAP = 3
# The usual step is the median of this many, so that one or two gaps do not stretch it.
_STEPS_KEPT = 5
# When this many ticks in a row come from behind the newest, it is the newest that was wrong.
_TICKS_TO_GO_BACK = 5
_GAP = (
    "sensor %s got no readings stamped between %s and %s: either its source sent none, or the broker dropped them, "
    "as it does past max_queued_messages while the daemon is away"
)


class Router:
    def __init__(
        self, sensors: Sequence[SensorConfig], last_tick_ms: Mapping[str, int | None], counters: Counters
    ) -> None:
        self._readers: dict[str, list[str]] = {}
        for sensor in sensors:
            for tag in sensor.source_tags:
                self._readers.setdefault(tag, []).append(sensor.name)
        self.tags = frozenset(self._readers)
        self._gaps = {sensor.name: _GapFinder(sensor, last_tick_ms.get(sensor.name)) for sensor in sensors}
        self._counters = counters

    def split(self, readings: Readings) -> Iterator[tuple[str, Readings]]:
        parts: dict[str, dict[str, float | None]] = {}
        for tag, value in readings.values.items():
            for sensor in self._readers.get(tag, ()):
                if sensor in parts:
                    parts[sensor][tag] = value
                else:
                    parts[sensor] = {tag: value}
        for sensor, values in parts.items():
            if not readings.by_exception and (gap := self._gaps[sensor].follow(readings.time_ms)):
                self._counters.count("gaps", _GAP, sensor, *map(format_time, gap))
            yield sensor, Readings(readings.time_ms, values, readings.by_exception)


class _GapFinder:
    """Follows one sensor's stamps, in ticks: a broker does not tell a subscriber what it dropped."""

    def __init__(self, sensor: SensorConfig, last_ms: int | None) -> None:
        """`last_ms` is the last tick before this start. Readings may have come for as long again as it waited."""
        self._period_ms = int(sensor.period)
        self._newest = None if last_ms is None else (last_ms + sensor.lateness_ms) // self._period_ms
        self._steps = deque([] if last_ms is None else [1], maxlen=_STEPS_KEPT)
        self._leap: int | None = None  # may be one wrong stamp, so it counts only once the feed goes on from there
        self._behind: set[int] = set()  # the older ticks that have come since the newest
        self._left: int | None = None  # the newest before going back: to go on from there is no gap

    def follow(self, time_ms: int) -> tuple[int, int] | None:
        """Returns the times on either side of a gap, when this stamp confirms one."""
        tick = time_ms // self._period_ms
        if self._newest is None:
            self._newest = tick
        if tick < self._newest:
            self._behind.add(tick)
            if len(self._behind) >= _TICKS_TO_GO_BACK:
                self._left = self._newest
                self._move_to(tick)
        if tick <= self._newest or tick == self._leap:
            return None
        gap = None
        if self._leap is not None and tick > self._leap:
            gap = self._newest * self._period_ms, self._leap * self._period_ms
            self._step_to(self._leap)
        if self._left is not None and tick >= self._left:
            self._newest, self._left = max(self._newest, self._left), None
        if self._steps and tick - self._newest > _USUAL_STEPS_IN_A_GAP * median_low(self._steps):
            self._leap = tick
        else:
            self._step_to(tick)
        return gap

    def _step_to(self, tick: int) -> None:
        assert self._newest is not None
        self._steps.append(max(tick - self._newest, 1))
        self._move_to(tick)

    def _move_to(self, tick: int) -> None:
        self._newest, self._leap = tick, None
        self._behind.clear()
