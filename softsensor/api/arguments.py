"""What a Python caller may pass for a history, a time, a duration or a list of tags."""

import math
import warnings
from collections.abc import Iterable
from datetime import date, timedelta
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from softsensor.errors import UserError
from softsensor.history import History, from_frame, join, parse_time, read_history
from softsensor.times import parse_duration

Data: TypeAlias = Any  # a pandas or polars frame, a path, what `read_history` returns, or a list of them
Instant: TypeAlias = str | date | np.datetime64
Span: TypeAlias = str | timedelta
Names: TypeAlias = str | Iterable[str]


def history_of(data: Data, timezone: str | None) -> History:
    parts = data if isinstance(data, list | tuple) else [data]
    if not parts:
        raise UserError("the list of histories is empty")
    paths = [Path(part) for part in parts if isinstance(part, str | PathLike)]
    others = [part for part in parts if not isinstance(part, str | PathLike)]
    histories = [part if isinstance(part, History) else from_frame(part, timezone) for part in others]
    history = join([*histories, *([read_history(paths, timezone)] if paths else [])])
    for warning in history.warnings():
        warnings.warn(warning, stacklevel=3)
    return history


def chosen_rows(
    history: History,
    start: Instant | None,
    end: Instant | None,
    skip: Iterable[tuple[Instant, Instant]],
    timezone: str | None,
) -> History:
    start_ms, end_ms = (None if time is None else time_ms(time, timezone) for time in (start, end))
    return history.between(start_ms, end_ms).without([_spell_ms(spell, timezone) for spell in skip])


def _spell_ms(spell: tuple[Instant, Instant], timezone: str | None) -> tuple[int, int]:
    ends_ms = [time_ms(time, timezone) for time in spell] if isinstance(spell, list | tuple) else []
    if len(ends_ms) != 2 or ends_ms[0] >= ends_ms[1]:
        raise UserError(f"skip holds {spell!r}: give a list of spells, each a start and a later end")
    return ends_ms[0], ends_ms[1]


def time_ms(time: Instant, timezone: str | None) -> int:
    return parse_time(str(time), timezone)


def span_ms(span: Span) -> int:
    if isinstance(span, timedelta) and span >= timedelta():
        return round(span / timedelta(milliseconds=1))
    try:
        return parse_duration(str(span))
    except ValueError as error:
        raise UserError(str(error)) from error


def spans_ms(spans: Span | Iterable[Span]) -> tuple[int, ...]:
    is_one = isinstance(spans, str) or not isinstance(spans, Iterable)
    return tuple(map(span_ms, [spans] if is_one else spans))  # type: ignore[arg-type]


def names(given: Names) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def reading(tag: str, value: Any) -> float | None:
    """None is a bad or withdrawn reading. NaN is none at all, as in a frame."""
    try:
        return None if value is None else float(value)
    except (TypeError, ValueError):
        if str(value) == "<NA>":  # pandas
            return math.nan
        raise UserError(f"the reading of {tag!r} is {value!r}: give a number, or None for a bad one") from None


def is_pandas(data: Data) -> bool:
    parts = data if isinstance(data, list | tuple) else [data]
    return any(kind.__module__.partition(".")[0] == "pandas" for part in parts for kind in type(part).__mro__)
