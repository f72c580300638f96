"""Numbers and times, in the spellings that gateways use."""

import math
import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

from softsensor.config.source import SourceConfig
from softsensor.payloads.limits import BadPayload
from softsensor.times import EPOCH, LATEST_MS

# What a format finds in a message: an origin (the topic, then a device or the like), a time, and fields with their
# values. Times and values are as they were sent; None is no time, or a value that its source marks bad.
# In place of the fields, None marks bad all that the origin has sent.
Origin: TypeAlias = tuple[str, ...]
PayloadRecord: TypeAlias = tuple[Origin, Any, dict[str, Any] | None]
# A BadPayload stands for a part of the message that could not be read.
PayloadRecords: TypeAlias = Iterable[PayloadRecord | BadPayload]
PayloadParser: TypeAlias = Callable[[str, bytes], PayloadRecords]

_DECIMAL = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_TRUTHS = {"true": 1.0, "false": 0.0}
_ONE_MS = timedelta(milliseconds=1)
_UNIT_NS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
# Read in the next finer unit, a count this large is past 1973; read in its own, it is past the year 5000.
_LARGEST_COUNT = 10**11
# ISO 8601 with nanoseconds and an offset takes 35 characters.
_LONGEST_TIME = 64
# Digits such as 20260105100000 spell a date; as a count they would be centuries off.
_COMPACT_DATES = range(2000_0000_000000, 2100_0000_000000)


def to_number(sent: Any) -> float | None:
    """None unless the value is a finite number, a Boolean, or the text of either."""
    if isinstance(sent, str):
        sent = sent.strip()
        if not _DECIMAL.fullmatch(sent):
            return _TRUTHS.get(sent.lower())
    elif not isinstance(sent, int | float):
        return None
    try:
        number = float(sent)
    except OverflowError:
        return None
    return number if math.isfinite(number) else None


def split_topic(topic: str) -> tuple[Origin, str]:
    """The origin and the field of a value that is named by its topic."""
    head, separator, field = topic.rpartition("/")
    return ((head,) if separator else ()), field


class TimeReader:
    def __init__(self, source: SourceConfig) -> None:
        self._unit = source.time_unit
        self._zone = UTC if source.timezone == "UTC" else ZoneInfo(source.timezone)

    def read(self, sent: Any, received_ms: int) -> int | None:
        """None unless it is ISO 8601 or a count from 1970, and lies between then and LATEST_MS."""
        try:
            if type(sent) is str and len(sent) <= _LONGEST_TIME:
                time_ms = self._from_text(sent, received_ms)
            elif type(sent) in (int, float):
                time_ms = self._from_count(sent)
            else:
                return None
        except (ValueError, OverflowError):
            return None
        return time_ms if 0 <= time_ms < LATEST_MS else None

    def _from_text(self, text: str, received_ms: int) -> int:
        if ":" not in text and "T" not in text:
            return self._from_count(int(text) if text.isdigit() else float(text))
        instant = datetime.fromisoformat(text.upper())
        if instant.tzinfo is not None:
            return (instant - EPOCH) // _ONE_MS
        # When clocks go back an hour occurs twice; a live message means the one nearer to now.
        both = [(instant.replace(tzinfo=self._zone, fold=fold) - EPOCH) // _ONE_MS for fold in (0, 1)]
        return min(both, key=lambda time_ms: abs(time_ms - received_ms))

    def _from_count(self, count: float) -> int:
        if isinstance(count, int) and count in _COMPACT_DATES and not self._unit:
            raise ValueError(count)
        unit_ns = _UNIT_NS[self._unit] if self._unit else _likely_unit_ns(count)
        if isinstance(count, int):
            return count * unit_ns // _UNIT_NS["ms"]
        return round(count * (unit_ns / _UNIT_NS["ms"]))


def _likely_unit_ns(count: float) -> int:
    for unit_ns in _UNIT_NS.values():
        if count * unit_ns < _LARGEST_COUNT * _UNIT_NS["s"]:
            break
    return unit_ns
