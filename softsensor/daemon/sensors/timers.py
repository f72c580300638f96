"""What the wall clock decides: that a tick has waited long enough, and that a feed has fallen silent."""

import logging
import math

from softsensor.config import SensorConfig
from softsensor.daemon.sensors.runner import Runner
from softsensor.events import Pending, Silence, Timeout
from softsensor.storage.journal import Batch
from softsensor.times import HOUR_MS, SECOND_MS

log = logging.getLogger(__name__)

# A scan or two can go missing on a sound feed, and a gateway needs some seconds to reconnect.
_SILENT_PERIODS = 5
_SHORTEST_SILENCE_MS = 30 * SECOND_MS
# A source that reports only changes may rightly say nothing for a long time.
_SHORTEST_SILENCE_BY_EXCEPTION_MS = HOUR_MS
_OUTDATED_FEED = "sensor %s gets readings, but none with a new time stamp: check the gateway's clock and time zone"


class _Timer:
    def __init__(self, runner: Runner, silence_ms: int | None, now: float) -> None:
        self.runner = runner
        self._silence_ms = silence_ms
        self.heard_at = self.talked_at = now  # the last new reading, and the last of any age
        self._new_readings, self._readings = runner.liveness.new_readings, runner.liveness.readings
        self.pending: Pending | None = None
        self.timeout_at = math.inf

    def follow(self, now: float) -> None:
        liveness = self.runner.liveness
        if liveness.new_readings != self._new_readings:
            self._new_readings, self.heard_at = liveness.new_readings, now
        if liveness.readings != self._readings:
            self._readings, self.talked_at = liveness.readings, now
        pending = self.runner.pending()
        if pending != self.pending:
            self.pending = pending
            self.timeout_at = math.inf if pending is None else now + pending.wait_ms / SECOND_MS

    @property
    def silence_at(self) -> float:
        if self.runner.silent or self.runner.failure or self.runner.is_behind:
            return math.inf
        silence_ms = self._silence_ms or default_silence_ms(self.runner.config, self.runner.by_exception)
        return self.heard_at + silence_ms / SECOND_MS


class Timers:
    """Times are those of the monotonic clock, so that setting the wall clock fires nothing."""

    def __init__(self, runners: dict[str, Runner], silence_ms: int | None) -> None:
        self._runners = runners
        self._silence_ms = silence_ms
        self._timers: dict[str, _Timer] = {}
        self.earliest = math.inf  # no deadline is before this; it may be out of date until `refresh`

    def restart(self, now: float) -> None:
        """After a new connection everything gets its whole wait again: the gateways may be reconnecting too."""
        self._timers = {name: _Timer(runner, self._silence_ms, now) for name, runner in self._runners.items()}
        for timer in self._timers.values():
            timer.follow(now)
        self.refresh()

    def fed(self, sensor: str, now: float) -> None:
        if (timer := self._timers.get(sensor)) is not None:
            timer.follow(now)
            self.earliest = min(self.earliest, timer.timeout_at, timer.silence_at)

    def refresh(self) -> None:
        deadlines = (min(timer.timeout_at, timer.silence_at) for timer in self._timers.values())
        self.earliest = min(deadlines, default=math.inf)

    def expire(self, as_of: float, wall_ms: int) -> Batch:
        """The inputs for the deadlines up to `as_of`. A sensor's last tick closes before it is called silent."""
        batch: Batch = {}
        for name, timer in self._timers.items():
            if timer.pending is not None and timer.timeout_at <= as_of:
                timer.timeout_at = math.inf
                batch[name] = [Timeout(timer.pending.time_ms, wall_ms)]
            elif timer.silence_at <= as_of:
                batch[name] = [Silence(wall_ms, round((as_of - timer.heard_at) * SECOND_MS))]
                if timer.talked_at > (timer.heard_at + as_of) / 2:  # not merely the rest of the last scan
                    log.warning(_OUTDATED_FEED, name)
        return batch


def default_silence_ms(config: SensorConfig, by_exception: bool) -> int:
    shortest_ms = _SHORTEST_SILENCE_BY_EXCEPTION_MS if by_exception else _SHORTEST_SILENCE_MS
    return max(_SILENT_PERIODS * config.period + config.lateness_ms, shortest_ms)
