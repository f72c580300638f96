"""Keeps a wrong clock from dragging event time away.

A reading far ahead of the rest is set aside until later readings show that time has really moved on. If such a jump
was wrong all the same, readings keep coming from the time that it skipped, and event time goes back to them.
Where two clocks both run on, event time follows the one that most tags have.
"""

import msgspec

from softsensor.events import Readings
from softsensor.state import State

# Bounds memory. This many readings in a row from another time are evidence enough in any case.
MAX_SET_ASIDE = 10_000
JUMPS_REMEMBERED = 16  # bounds the state; a wrong jump shows itself before many others have followed


class _SetAside:
    """Readings from another time, which have come since event time last overruled them."""

    def __init__(self) -> None:
        self.readings: list[Readings] = []
        self.earliest_ms: dict[str, int] = {}

    def add(self, readings: Readings) -> int:
        """Returns how far the clock of these tags has run on in that other time."""
        self.readings.append(readings)
        for tag in readings.values:
            self.earliest_ms[tag] = min(readings.time_ms, self.earliest_ms.get(tag, readings.time_ms))
        return readings.time_ms - min(self.earliest_ms[tag] for tag in readings.values)

    def take(self) -> list[Readings]:
        taken, self.readings, self.earliest_ms = self.readings, [], {}
        return sorted(taken, key=lambda readings: readings.time_ms)


class Timeline:
    def __init__(self, jump_ms: int, n_tags: int) -> None:
        self._jump_ms = jump_ms
        self._n_tags = n_tags
        self.newest_ms: int | None = None
        self.rewinds = 0
        self.discarded = 0
        self._ahead = _SetAside()
        self._behind = _SetAside()
        self._skipped: list[tuple[int, int]] = []
        self._is_contested = False  # event time has moved on while most tags were in another time

    @property
    def unconfirmed_ms(self) -> int | None:
        """The stamp of the last reading that waits for its jump to be confirmed."""
        return self._ahead.readings[-1].time_ms if self._ahead.readings else None

    def is_at(self, time_ms: int) -> bool:
        """Whether event time stands there, with no reading from another time set aside."""
        return self.newest_ms == time_ms and not (self._ahead.readings or self._behind.readings or self._is_contested)

    def admit(self, readings: Readings) -> list[Readings]:
        """The readings that count from now on, in the order in which they do."""
        time_ms = readings.time_ms
        if self.newest_ms is None:
            # The first stamp has nothing to be checked against, so it is a jump from the beginning of time.
            self._skipped, self.newest_ms = [(-(2**63), time_ms)], time_ms
        elif time_ms > self.newest_ms + self._jump_ms:
            return self._admit_ahead(readings)
        elif time_ms < self.newest_ms - self._jump_ms:
            if any(start < time_ms < end for start, end in self._skipped):
                return self._admit_behind(readings)
        elif time_ms > self.newest_ms or self._is_contested:
            self.newest_ms = max(time_ms, self.newest_ms)
            self._overrule_other_times(readings)
        return [readings]

    def confirm(self) -> list[Readings]:
        """Accept the nearest jump."""
        waiting = self._ahead.take()
        if not waiting or self.newest_ms is None:
            return []
        self._skipped = [*self._skipped, (self.newest_ms, waiting[0].time_ms)][-JUMPS_REMEMBERED:]
        return self._resume(waiting)

    def confirm_if_current(self, wall_ms: int) -> list[Readings]:
        """A stamp that agrees with the wall clock needs no second witness."""
        stamp_ms = self.unconfirmed_ms
        return self.confirm() if stamp_ms is not None and abs(stamp_ms - wall_ms) <= self._jump_ms else []

    def snapshot(self) -> State:
        return {
            "newest_ms": self.newest_ms,
            "rewinds": self.rewinds,
            "discarded": self.discarded,
            "ahead": msgspec.to_builtins(self._ahead.readings),
            "behind": msgspec.to_builtins(self._behind.readings),
            "skipped": [list(span) for span in self._skipped],
            "contested": self._is_contested,
        }

    def restore(self, state: State) -> None:
        self.newest_ms, self.rewinds, self.discarded = state["newest_ms"], state["rewinds"], state["discarded"]
        self._skipped = [(start, end) for start, end in state["skipped"]]
        self._is_contested = state["contested"]
        self._ahead, self._behind = _SetAside(), _SetAside()
        for aside, stored in ((self._ahead, state["ahead"]), (self._behind, state["behind"])):
            for readings in msgspec.convert(stored, list[Readings]):
                aside.add(readings)

    def _overrule_other_times(self, current: Readings) -> None:
        if self._ahead.readings and not self._outvotes(self._ahead, current):
            self.discarded += len(self._ahead.take())
        if self._behind.readings and not self._outvotes(self._behind, current):
            self._behind.take()
        self._is_contested = bool(self._ahead.readings or self._behind.readings)

    def _has_most_tags(self, aside: _SetAside) -> bool:
        return 2 * len(aside.earliest_ms) > self._n_tags

    def _outvotes(self, aside: _SetAside, current: Readings) -> bool:
        """Whether most tags keep the other time, and only the rest keep this one."""
        return self._has_most_tags(aside) and aside.earliest_ms.keys().isdisjoint(current.values)

    def _admit_ahead(self, readings: Readings) -> list[Readings]:
        run_ms = self._ahead.add(readings)
        # One device with a wrong clock also sends later and later stamps, so a minority has to keep it up for longer.
        proof_ms = 0 if self._has_most_tags(self._ahead) else self._jump_ms
        if run_ms > proof_ms or len(self._ahead.readings) >= MAX_SET_ASIDE:
            return self.confirm()
        return []

    def _admit_behind(self, readings: Readings) -> list[Readings]:
        if self._behind.add(readings) <= self._jump_ms and len(self._behind.readings) < MAX_SET_ASIDE:
            return [readings]  # merely late, as far as is known
        waiting = self._behind.take()
        self.rewinds += 1
        self.discarded += len(self._ahead.take())
        start_ms = waiting[0].time_ms
        self._skipped = [(start, min(end, start_ms)) for start, end in self._skipped if start < start_ms]
        return self._resume(waiting)

    def _resume(self, waiting: list[Readings]) -> list[Readings]:
        self.newest_ms, self._is_contested = waiting[0].time_ms, False
        return [admitted for readings in waiting for admitted in self.admit(readings)]
