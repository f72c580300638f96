"""The forecaster with its recent past, so that it can learn again when the facts change.

A laboratory value that comes late, is corrected or is withdrawn, and a fault that is recognised late, all change ticks
that have been learned. A second forecaster then starts from a snapshot before the change, and is fed the ticks as they
are now known. The first goes on predicting until the second has caught up. The result is the model that would have
been, in every member.
"""

import math
import struct

import numpy as np

from softsensor.config import SensorConfig
from softsensor.events import Forecast
from softsensor.model.forecaster import Forecaster
from softsensor.state import Floats, State
from softsensor.times import DAY_MS, HOUR_MS

# Their ages grow about geometrically, so going back costs a few times the age of the change at most.
MOST_SNAPSHOTS = 5
_OLDEST_USEFUL_MS = 30 * DAY_MS  # going back further would lose more learning than a fault has spoiled
_FEWEST_TICKS_APART = 12  # at long periods: a snapshot costs as much as several ticks
# Ticks are held for `label_wait`, but for no more than this many labels: a target that is read every tick misses none.
_MOST_LABELS = 300
_MOST_NUMBERS = 500_000  # 4 MB, in every checkpoint too
# Work is counted in ticks, not in time, so that replay equals live. Each live tick earns and may spend this many.
_TICKS_EARNED = 32
# What is saved up is spent when a change arrives. It covers a laboratory's usual delay in one go.
_MOST_SAVED = 600
_RESTORE_COST = 100  # in ticks: every SVR is fitted again

_TIME, _READING, _EXPECTED, _LOWER, _UPPER, _LEARN, _IS_HELD, _LABEL, _INPUTS = range(9)  # columns of the held ticks
_HEAD = struct.Struct(f"{_LABEL}d")  # writes the first of them in a third of numpy's time
_NOT_EXPECTED = (math.nan,) * 3


class Learner:
    VERSION = 2

    def __init__(self, config: SensorConfig) -> None:
        self._config = config
        self._interval_ms = max(HOUR_MS, _FEWEST_TICKS_APART * config.period)
        self._nearest = config.horizons.index(min(config.horizons))
        self.forecaster = Forecaster(config)
        self._ticks = np.empty((0, _INPUTS + len(config.inputs)))
        self._held = 0
        self._last_ms = -math.inf  # of those
        self._snapshots: list[State] = []  # oldest first; each is from just before the tick at its time
        self._changed_ms: int | None = None  # the earliest change that no forecaster is on its way to
        self._successor: Forecaster | None = None
        self._successor_ms = 0  # it has yet to be fed the ticks from here on
        self._saved = _MOST_SAVED

    @property
    def is_behind(self) -> bool:
        return self._successor is not None or self._changed_ms is not None

    def step(self, time_ms: int, values: Floats, reading: float, learn: bool, is_held: bool) -> tuple[Forecast, ...]:
        """`values` start with the trusted target and the inputs. `reading` is the target as it was read, or NaN."""
        if time_ms <= self._last_ms:
            self._forget_the_past()
        self._last_ms, self._saved = time_ms, min(self._saved + _TICKS_EARNED, _MOST_SAVED)
        if self.is_behind:
            self._catch_up(_TICKS_EARNED)
        if not self.is_behind:
            self._keep(self.forecaster, time_ms)
        if self._held == len(self._ticks):
            self._make_room(time_ms)
        row = self._ticks[self._held]
        self._held += 1
        row[_LABEL:] = values[: len(row) - _LABEL]
        forecasts = self.forecaster.step(time_ms, row[_INPUTS:], values.item(0), learn, is_held)
        nearest = forecasts[self._nearest]
        expected = _NOT_EXPECTED if nearest.value is None else (nearest.value, nearest.lower, nearest.upper)
        _HEAD.pack_into(row.data, 0, time_ms, reading, *expected, learn, is_held)
        return forecasts

    def recall(self, time_ms: int) -> tuple[float, Forecast, Floats] | None:
        """Of a tick that can still be changed: the target's reading, the nearest forecast, and the trusted values."""
        row = self._row_at(time_ms)
        if row is None:
            return None
        numbers = () if math.isnan(row[_EXPECTED]) else row[_EXPECTED:_LEARN].tolist()
        return float(row[_READING]), Forecast(int(self._config.horizons[self._nearest]), *numbers), row[_LABEL:]

    def relabel(self, time_ms: int, reading: float, is_plausible: bool) -> float:
        """Returns the tick's new label, which is NaN unless both the reading and the tick can be learned."""
        row = self._row_at(time_ms)
        if row is None:
            return math.nan
        before, label = float(row[_LABEL]), reading if is_plausible and row[_LEARN] else math.nan
        row[_READING], row[_LABEL] = reading, label
        if not (math.isnan(before) and math.isnan(label)):
            self._note_change(time_ms)
        return label

    def distrust_since(self, onset_ms: int) -> None:
        """Unlearn the ticks since a fault began. Past the held ticks, all since a snapshot is lost too."""
        tainted = self._ticks[self._position(onset_ms) : self._held]
        if tainted[:, _LEARN].any() or (self._held and onset_ms < self._ticks[0, _TIME]):
            tainted[:, _LEARN], tainted[:, _LABEL] = False, math.nan
            self._note_change(onset_ms)

    def settle(self) -> None:
        """Finish learning again, however long it takes."""
        while self.is_behind:
            self._saved = _MOST_SAVED
            self._catch_up(_MOST_SAVED)

    def snapshot(self) -> State:
        """All but the forecaster, which is a section of its own."""
        return {
            "ticks": self._ticks[: self._held].copy(),
            "capacity": len(self._ticks),
            "snapshots": list(self._snapshots),
            "changed_ms": self._changed_ms,
            "successor": None if self._successor is None else self._successor.snapshot(),
            "successor_ms": self._successor_ms,
            "saved": self._saved,
        }

    def restore(self, state: State) -> None:
        successor = None if state["successor"] is None else self._restored(state["successor"])
        counts = state["changed_ms"], state["successor_ms"], state["saved"]
        ticks, snapshots = np.resize(state["ticks"], (state["capacity"], self._ticks.shape[1])), state["snapshots"]
        self._ticks, self._held, self._snapshots, self._successor = ticks, len(state["ticks"]), [*snapshots], successor
        self._changed_ms, self._successor_ms, self._saved = counts
        self._last_ms = ticks[self._held - 1, _TIME] if self._held else -math.inf

    def _restored(self, state: State) -> Forecaster:
        forecaster = Forecaster(self._config)
        forecaster.restore(state)
        return forecaster

    def _position(self, time_ms: float) -> int:
        return int(np.searchsorted(self._ticks[: self._held, _TIME], time_ms))

    def _row_at(self, time_ms: int) -> Floats | None:
        position = self._position(time_ms)
        if position == self._held or self._ticks[position, _TIME] != time_ms:
            return None
        first_ms = self._ticks[0, _TIME]
        can_go_back = any(first_ms <= kept["time_ms"] <= time_ms for kept in self._snapshots)
        return self._ticks[position] if can_go_back else None

    def _forget_the_past(self) -> None:
        """Event time has gone back, so earlier ticks can no longer be told by their times."""
        self.settle()
        self._held, self._snapshots = 0, []

    def _note_change(self, time_ms: int) -> None:
        # A successor that has passed the change finishes first, or a stream of changes would never let one finish.
        if self._successor is None or time_ms < self._successor_ms:
            self._changed_ms = time_ms if self._changed_ms is None else min(time_ms, self._changed_ms)
        self._catch_up(_MOST_SAVED)

    def _catch_up(self, most_ticks: int) -> None:
        if self._successor is None:
            if self._changed_ms is None or self._saved < _RESTORE_COST:
                return
            while len(self._snapshots) > 1 and self._snapshots[-1]["time_ms"] > self._changed_ms:
                self._snapshots.pop()
            start, self._changed_ms, self._saved = self._snapshots[-1], None, self._saved - _RESTORE_COST
            self._successor, self._successor_ms = self._restored(start["state"]), start["time_ms"]
        first = self._position(self._successor_ms)
        last = min(first + min(most_ticks, self._saved), self._held)
        for row in self._ticks[first:last]:
            time_ms = int(row[_TIME])
            self._keep(self._successor, time_ms)
            self._successor.step(time_ms, row[_INPUTS:], float(row[_LABEL]), bool(row[_LEARN]), bool(row[_IS_HELD]))
            self._successor_ms = time_ms + 1
        self._saved -= last - first
        if last == self._held:
            self.forecaster, self._successor = self._successor, None

    def _keep(self, forecaster: Forecaster, time_ms: int) -> None:
        if self._snapshots and time_ms < self._snapshots[-1]["time_ms"] + self._interval_ms:
            return
        self._snapshots.append({"time_ms": time_ms, "state": forecaster.snapshot()})
        if len(self._snapshots) > MOST_SNAPSHOTS:
            del self._snapshots[self._most_redundant(time_ms)]

    def _most_redundant(self, now_ms: int) -> int:
        """The snapshot whose loss leaves the smallest gap, in proportion to its age, of those that can be spared."""
        ages = [now_ms - kept["time_ms"] + self._interval_ms for kept in self._snapshots]
        base = self._base(now_ms)
        if base and ages[1] > _OLDEST_USEFUL_MS:
            return 0
        # The next base must not be far behind this one, or the ticks since it would be more than can be held.
        widest_ms = now_ms - self._reach_ms(now_ms)
        inner = [index for index in range(1, len(ages) - 1) if index != base]
        spare = [index for index in inner if index < base or ages[index - 1] - ages[index + 1] <= widest_ms]
        return min(spare or inner[-1:], key=lambda index: ages[index - 1] / ages[index + 1])

    def _reach_ms(self, now_ms: int) -> float:
        """The oldest tick that may still change."""
        ticks = self._ticks[: self._held]
        most_ticks = _MOST_NUMBERS // ticks.shape[1] // 2
        labelled_ms = ticks[~np.isnan(ticks[:, _READING]), _TIME]
        return max(
            now_ms - min(self._config.label_wait, most_ticks * self._config.period),
            float(labelled_ms[-_MOST_LABELS]) if len(labelled_ms) > _MOST_LABELS else -math.inf,
        )

    def _base(self, now_ms: int) -> int:
        """The snapshot from which ticks are held: the newest that is before every tick that may still change."""
        reach_ms = min(self._reach_ms(now_ms), math.inf if self._changed_ms is None else self._changed_ms)
        return max((index for index, kept in enumerate(self._snapshots) if kept["time_ms"] <= reach_ms), default=0)

    def _make_room(self, now_ms: int) -> None:
        first = self._position(self._snapshots[self._base(now_ms)]["time_ms"]) if self._snapshots else 0
        first = max(
            first, self._held - self._interval_ms // self._config.period - _MOST_NUMBERS // self._ticks.shape[1]
        )
        if self._successor is not None:
            first = min(first, self._position(self._successor_ms))
        kept, self._held = self._ticks[first : self._held], self._held - first
        self._ticks = np.empty((self._held + self._held // 8 + 64, kept.shape[1]))
        self._ticks[: self._held] = kept
