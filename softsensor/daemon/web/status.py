"""How the daemon and its sensors stand now. The processing thread writes it, and the web threads read it.

Writing never waits on a reader: each value is immutable and replaced whole. The past is not here, but in each sensor's
record.
"""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum, auto
from typing import Protocol

from msgspec import Struct

from softsensor.config import SensorConfig
from softsensor.events import Alarm, Output, Prediction, SensorView, TagState
from softsensor.offline.episodes import blames_instrument
from softsensor.storage.record import RecordStore
from softsensor.times import SECOND_MS

# The processing loop passes several times a second; a checkpoint or a slow disk may hold it up for a few.
STALLED_AFTER_S = 30.0

# The page asks once a second, and a fleet's views must not delay a reading.
_VIEW_INTERVAL_S = 0.5
_VIEW_BUDGET_S = 0.001
# A tick may wait out the lateness, so one is overdue only after that and two periods.
_MISSED_TICKS = 2
# Clocks differ by a few seconds, and so do a gateway's scans.
_SHORTEST_PATIENCE_MS = 5 * SECOND_MS


class Health(Struct, frozen=True):
    """The daemon as a whole."""

    ready: bool = False  # connected and subscribed
    problem: str = "starting"  # why it is not ready, in words for the engineer
    counters: dict[str, int] = {}  # totals since the start, named in snake case
    gauges: dict[str, float] = {}


class Loaded(Protocol):
    """What the web threads may read of a running sensor without waiting for the processing thread."""

    store: RecordStore
    started_from: str
    kept: list[str]
    rebuilt: dict[str, str]
    relearning: float | None


class SensorStatus:
    """Times in seconds are on the monotonic clock."""

    def __init__(self, config: SensorConfig) -> None:
        self.config = config
        self.loaded: Loaded | None = None
        self.latest: Prediction | None = None
        self.view: SensorView | None = None
        self.failure: str | None = None
        self.predictions = 0
        self.alarm_events = 0
        self.started_at_s = time.monotonic()
        self.predicted_at_s: float | None = None
        self.viewed_at_s = -math.inf

    def add(self, output: Output) -> None:
        if isinstance(output, Alarm):
            self.alarm_events += 1
            return
        self.latest = output
        if not output.silent:
            self.predictions += 1
            self.predicted_at_s = time.monotonic()


class LiveStatus:
    def __init__(self, sensors: Iterable[SensorConfig]) -> None:
        self.sensors = {config.name: SensorStatus(config) for config in sensors}
        self.health = Health()
        self._heartbeat_s: float | None = None
        self._unviewed: dict[str, SensorStatus] = {}  # in the order in which they changed

    def open(self, sensor: str, loaded: Loaded) -> None:
        """Call once a sensor has been loaded."""
        status = self._unviewed[sensor] = self.sensors[sensor]
        status.loaded, status.started_at_s = loaded, time.monotonic()

    def record(self, sensor: str, outputs: Sequence[Output]) -> None:
        """Call after feeding a sensor, also when nothing came out."""
        status = self._unviewed[sensor] = self.sensors[sensor]
        for output in outputs:
            status.add(output)

    def fail(self, sensor: str, reason: str | None) -> None:
        """Show that a sensor has stopped, or with None that it runs again."""
        self.sensors[sensor].failure = reason

    def heartbeat(self, view_of: Callable[[str], SensorView]) -> None:
        """Call on every pass of the processing loop. Spends a millisecond at most on sensors that changed."""
        now_s = self._heartbeat_s = time.monotonic()
        for name, status in list(self._unviewed.items()):
            if now_s - status.viewed_at_s < _VIEW_INTERVAL_S:
                continue
            del self._unviewed[name]
            if status.failure is None:
                status.view, status.viewed_at_s = view_of(name), now_s
            if time.monotonic() - now_s > _VIEW_BUDGET_S:
                break

    @property
    def stalled(self) -> bool:
        """The processing loop has stopped passing. Before its first pass it is starting, not stalled."""
        return self._heartbeat_s is not None and time.monotonic() - self._heartbeat_s > STALLED_AFTER_S

    @property
    def problem(self) -> str | None:
        """Why the daemon is not ready, if it is not."""
        if self.stalled:
            return "processing has stalled"
        health = self.health
        return None if health.ready else health.problem or "not connected to the broker"


class Feed(StrEnum):
    """Whether a sensor's figures can be believed now, for the page's badge, its banner and the fleet's tiles."""

    LIVE = auto()
    WAITING = auto()  # it has just started, and no tick is overdue yet
    BEHIND = auto()  # ticks arrive, but about the past: a backlog, a recording or a slow clock
    AHEAD = auto()  # they are stamped in the future
    STALE = auto()  # they have stopped
    ABSENT = auto()  # there has never been one
    STOPPED = auto()  # the sensor has failed


def feed_of(status: SensorStatus) -> tuple[Feed, float]:
    """With the seconds for which it has been silent, or by which its stamps are off."""
    config, last_ms, silent_s = status.config, tick_ms(status), silent_for_s(status)
    patience_s = max(_MISSED_TICKS * config.period + config.lateness_ms, _SHORTEST_PATIENCE_MS) / SECOND_MS
    is_silent = silent_s > patience_s or (status.latest is not None and status.latest.silent)
    if status.failure is not None:
        return Feed.STOPPED, silent_s
    if last_ms is None:
        return Feed.ABSENT if is_silent else Feed.WAITING, silent_s
    behind_s = time.time() - last_ms / SECOND_MS
    if status.predicted_at_s is None:
        # The last tick came before the start, and only its stamp says how long ago.
        return Feed.STALE if is_silent or behind_s > patience_s else Feed.WAITING, max(behind_s, silent_s)
    if is_silent:
        return Feed.STALE, silent_s
    if abs(behind_s) > patience_s:
        return Feed.BEHIND if behind_s > 0 else Feed.AHEAD, abs(behind_s)
    return Feed.LIVE, silent_s


def tick_ms(status: SensorStatus) -> int | None:
    """The time of the last tick, which may be from before the start."""
    latest, view = status.latest, status.view
    if latest is not None and not latest.silent:
        return latest.time_ms
    return None if view is None else view.time_ms


def silent_for_s(status: SensorStatus) -> float:
    """Wall time since the last prediction, or since the start."""
    return time.monotonic() - (status.predicted_at_s or status.started_at_s)


def is_distrusted(status: SensorStatus) -> bool:
    """The target's reading is lost, under suspicion, or blamed by an alarm."""
    if (view := status.view) is None or not view.tags:
        return False
    target = view.tags[0]
    is_blamed = any(blames_instrument(alarm, target.name) for alarm in view.alarms)
    return is_blamed or target.suspect or target.state is not TagState.OK
