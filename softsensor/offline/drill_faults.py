"""The faults that a drill adds to a history."""

from dataclasses import replace
from enum import StrEnum, auto

import numpy as np
from msgspec import Struct

from softsensor.history import History
from softsensor.history.series import Series
from softsensor.times import HOUR_MS


class Shape(StrEnum):
    STEP = auto()
    RAMP = auto()
    FREEZE = auto()
    DROPOUT = auto()


class AddedFault(Struct, frozen=True):
    shape: Shape
    tag: str
    size: float | None = None  # in the tag's unit; for a ramp, in an hour


def between(history: History, after_ms: int, until_ms: int) -> History:
    """The readings later than `after_ms`, up to and with `until_ms`."""
    return History({name: _between(series, after_ms, until_ms) for name, series in history.tags.items()})


def spoil(history: History, fault: AddedFault, sign: int, start_ms: int) -> History:
    """The history with the fault in all its readings. A ramp grows from `start_ms`."""
    name = history.find(fault.tag)
    series, size = history.tags[name], sign * (fault.size or 0.0)
    match fault.shape:
        case Shape.STEP:
            series = replace(series, values=series.values + size)
        case Shape.RAMP:
            series = replace(series, values=series.values + size * (series.time_ms - start_ms) / HOUR_MS)
        case Shape.FREEZE:
            series = replace(series, values=np.repeat(series.values[:1], len(series.values)))
        case Shape.DROPOUT:
            series = _between(series, 0, 0)
    return History(history.tags | {name: series})


def _between(series: Series, after_ms: int, until_ms: int) -> Series:
    rows = slice(*np.searchsorted(series.time_ms, [after_ms, until_ms], side="right"))
    return replace(series, time_ms=series.time_ms[rows], values=series.values[rows])
