"""What can be made to go wrong, and the labels that say when it did."""

import math
from collections.abc import Iterable
from enum import StrEnum
from typing import cast

import numpy as np
from msgspec import Struct

from softsensor.errors import UserError
from softsensor.simulator.instruments import INSTRUMENTS, TARGET
from softsensor.state import Flags, Ints
from softsensor.times import DAY_MS, HOUR_MS, LATEST_MS, MINUTE_MS, SECOND_MS, parse_duration


class FaultKind(StrEnum):
    # An instrument. The controls act on what the target's thermocouple says.
    STEP = "step"
    DRIFT = "drift"
    FREEZE = "freeze"
    OPEN_CIRCUIT = "open_circuit"
    # The boiler.
    RAMP = "ramp"
    MILL_TRIP = "mill_trip"
    SOOT_BLOWING = "soot_blowing"
    COAL_CHANGE = "coal_change"
    FOULING = "fouling"
    SPRAY_LEAK = "spray_leak"
    STUCK_DAMPER = "stuck_damper"
    SHUTDOWN = "shutdown"
    # The way from the control system to the broker. The controls notice none of these.
    DROPOUT = "dropout"
    DEAD_VALUE = "dead_value"
    OUTAGE = "outage"
    DUPLICATES = "duplicates"
    REORDERING = "reordering"
    CLOCK_STEP = "clock_step"
    FUTURE_STAMP = "future_stamp"


TAG_FAULTS = frozenset(
    {FaultKind.STEP, FaultKind.DRIFT, FaultKind.FREEZE, FaultKind.OPEN_CIRCUIT, FaultKind.DROPOUT, FaultKind.DEAD_VALUE}
)

# The default size of each kind that has one, and the range within which the model of the unit still holds.
_SIZES = {
    FaultKind.STEP: (5.0, -1e4, 1e4),  # the tag's unit
    FaultKind.DRIFT: (0.5, -1e4, 1e4),  # the tag's unit a day
    FaultKind.RAMP: (-200.0, -400.0, 400.0),  # MW
    FaultKind.SOOT_BLOWING: (-10.0, -50.0, 50.0),  # K
    FaultKind.COAL_CHANGE: (8.0, -50.0, 50.0),  # K
    FaultKind.FOULING: (-0.5, -50.0, 50.0),  # K a day
    FaultKind.SPRAY_LEAK: (8.0, 0.0, 30.0),  # t/h
    FaultKind.CLOCK_STEP: (-300.0, -1e8, 1e8),  # s
    FaultKind.FUTURE_STAMP: (3650 * DAY_MS / SECOND_MS, 0.0, 1e10),  # s
}
# The other kinds last until the run ends.
_DURATIONS_MS = {
    FaultKind.RAMP: 2 * HOUR_MS,
    FaultKind.MILL_TRIP: 2 * HOUR_MS,
    FaultKind.SOOT_BLOWING: HOUR_MS,
    FaultKind.SHUTDOWN: DAY_MS,
    FaultKind.OUTAGE: 30 * MINUTE_MS,
}


class Fault(Struct, frozen=True):
    """`start_ms` counts from the start of the run. What is left out takes the default of its kind."""

    kind: FaultKind
    start_ms: int
    size: float | None = None
    tag: str = TARGET
    duration_ms: int | None = None

    def __post_init__(self) -> None:
        if self.kind not in tuple(FaultKind):
            raise UserError(f"there is no fault {self.kind!r}: choose from {', '.join(FaultKind)}")
        if self.tag not in INSTRUMENTS:
            raise UserError(f"the simulated unit has no tag {self.tag!r}: choose from {', '.join(INSTRUMENTS)}")
        if self.tag != TARGET and self.kind not in TAG_FAULTS:
            raise UserError(f"the fault {self.kind} concerns no single tag: leave the tag out")
        if self.duration_ms is not None and self.duration_ms <= 0:
            raise UserError(f"the fault {self.kind} must last longer than 0s")
        if self.size is not None:
            self._check_size(self.size)

    @property
    def amount(self) -> float:
        return _SIZES.get(self.kind, (math.nan,))[0] if self.size is None else self.size

    @property
    def end_ms(self) -> int:
        return self.start_ms + (self.duration_ms or _DURATIONS_MS.get(self.kind, LATEST_MS))

    def active(self, elapsed_ms: Ints) -> Flags:
        return (elapsed_ms >= self.start_ms) & (elapsed_ms < self.end_ms)

    def _check_size(self, size: float) -> None:
        if self.kind not in _SIZES:
            raise UserError(f"the fault {self.kind} has no size: leave it out")
        _, lowest, highest = _SIZES[self.kind]
        if not lowest <= size <= highest:
            raise UserError(f"the size of the fault {self.kind} must be from {lowest:g} to {highest:g}, not {size:g}")


class Incident(Struct, frozen=True):
    """A label, for scoring only: an injected fault, or a routine event that no tag shows."""

    kind: str  # a FaultKind, "mill_swap" or "manual_control"
    start_ms: int
    end_ms: int
    tag: str = ""
    size: float | None = None
    injected: bool = False


def parse_fault(text: str) -> Fault:
    """Read "step,at=2d,size=5,tag=rh_temp,for=6h", of which the kind and `at` are required."""
    kind, *settings = (part.strip() for part in text.split(","))
    given = {key.strip().lower(): value.strip() for key, _, value in (part.partition("=") for part in settings)}
    if "at" not in given or set(given) - {"at", "size", "tag", "for"}:
        raise UserError(f"{text!r} is not a fault: write KIND,at=TIME and any of size, tag and for, as in step,at=2d")
    try:
        return Fault(
            kind=cast(FaultKind, kind.lower().replace("-", "_")),  # the constructor checks it
            start_ms=parse_duration(given["at"]),
            size=float(given["size"]) if "size" in given else None,
            tag=given.get("tag", TARGET),
            duration_ms=parse_duration(given["for"]) if "for" in given else None,
        )
    except ValueError as error:
        raise UserError(f"in the fault {text!r}: {error}") from error


def label(fault: Fault) -> Incident:
    tag = fault.tag if fault.kind in TAG_FAULTS else ""
    size = fault.amount if fault.kind in _SIZES else None
    return Incident(str(fault.kind), fault.start_ms, fault.end_ms, tag, size, injected=True)


def of_kind(faults: Iterable[Fault], *kinds: FaultKind) -> list[Fault]:
    return [fault for fault in faults if fault.kind in kinds]


def while_active(faults: Iterable[Fault], elapsed_ms: Ints, *kinds: FaultKind) -> Flags:
    active = np.zeros(len(elapsed_ms), dtype=bool)
    for fault in of_kind(faults, *kinds):
        active |= fault.active(elapsed_ms)
    return active
