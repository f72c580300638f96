"""The JSON that the live page asks for: how things stand now, and the trend and alarm log from a sensor's record."""

import time
from collections import Counter
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from softsensor.daemon.web.status import LiveStatus, SensorStatus, feed_of, is_distrusted, tick_ms
from softsensor.events import Action, Alarm, TagView
from softsensor.offline.episodes import Episode, episodes_of
from softsensor.orders import order_line
from softsensor.record import Record
from softsensor.state import Floats
from softsensor.times import LATEST_MS

# NaN is written as null. The hook turns NumPy's scalars and arrays into Python's own.
encode = msgspec.json.Encoder(enc_hook=lambda numbers: numbers.tolist()).encode
# More than a screen has pixels for the chart, and an answer of 300 kB.
MAX_BUCKETS = 2000
# Years of a healthy plant's, in a list that still scrolls smoothly.
MAX_LOGGED_ALARMS = 300
# After this much work an answer is sent as far as it goes, and the page asks for the rest.
WORK_PER_ANSWER_S = 0.05
# Reading holds the interpreter, so it pauses after each piece to let the stream through.
_PAUSE_S = 0.001
_SERIES = ("measured", "predicted", "interval", "beside")


def overview(live: LiveStatus) -> bytes:
    return encode({"problem": live.problem, "sensors": [_summary(status) for status in live.sensors.values()]})


def detail(status: SensorStatus) -> bytes:
    view, config, loaded = status.view, status.config, status.loaded
    return encode(
        _summary(status)
        | {
            "period_ms": int(config.period),
            "horizons_ms": list(map(int, config.horizons)),
            "tick_ms": tick_ms(status),
            "prediction": status.latest,
            "start": loaded and {"origin": loaded.started_from, "kept": loaded.kept, "rebuilt": loaded.rebuilt},
            "learning": view and view.learning,
            "alarms": list(map(_alarm, view.alarms)) if view else [],
            "alarm_events": status.alarm_events,
            "tags": list(map(_tag, view.tags)) if view else [],
            "scores": view.scores if view else [],
        }
    )


def _summary(status: SensorStatus) -> dict[str, Any]:
    config, latest, view = status.config, status.latest, status.view
    feed, feed_s = feed_of(status)
    return {
        "name": config.name,
        "target": config.target,
        "shadow_of": config.shadow_of,
        "unit": config.tag(config.target).unit,
        "failure": status.failure,
        "feed": feed,
        "feed_s": feed_s,
        "relearning": status.loaded and status.loaded.relearning,
        "quality": latest and latest.quality,
        "measured": latest and latest.measured,
        "distrusted": is_distrusted(status),
        "estimate": latest and next((one.value for one in latest.forecasts if not one.horizon_ms), None),
        "alarm_states": Counter(alarm.state.value for alarm in view.alarms) if view else {},
    }


def _alarm(alarm: Alarm) -> dict[str, Any]:
    acknowledge = order_line(Action.ACKNOWLEDGE, alarm.sensor, kind=alarm.kind, tag=alarm.tag)
    return msgspec.structs.asdict(alarm) | {"acknowledge": acknowledge}


def _tag(tag: TagView) -> dict[str, Any]:
    return msgspec.structs.asdict(tag) | {"state": tag.state.name.lower()}


class TrendQuery(Struct, frozen=True, forbid_unknown_fields=True):
    """Buckets of time, and what to put into them."""

    start_ms: Annotated[int, Meta(ge=-LATEST_MS, le=LATEST_MS)]
    width_ms: Annotated[int, Meta(ge=1, le=LATEST_MS)]
    count: Annotated[int, Meta(ge=1, le=MAX_BUCKETS)]
    horizon_ms: Annotated[int, Meta(ge=0, le=LATEST_MS)]
    tag: str | None = None  # to show beside the target; by default its departure from the baseline
    next_ms: Annotated[int, Meta(ge=-2 * LATEST_MS, le=LATEST_MS)] | None = None  # where the last answer stopped


def trend(status: SensorStatus, query: TrendQuery) -> bytes:
    """The lowest and highest value of each series in each bucket. A prediction counts at the time that it is for."""
    low, high = np.full((2, len(_SERIES), query.count), np.nan)
    first_ms = query.start_ms - query.horizon_ms if query.next_ms is None else query.next_ms
    last_ms = query.start_ms + query.count * query.width_ms - 1
    tags = list(dict.fromkeys([status.config.target, query.tag or status.config.target]))
    until_s, next_ms = time.thread_time() + WORK_PER_ANSWER_S, None
    for piece in status.loaded.store.pieces(first_ms, last_ms, tags) if status.loaded else ():
        for row, (ahead_ms, lows, highs) in enumerate(_series(piece, query)):
            bucket = (piece.time_ms + ahead_ms - query.start_ms) // query.width_ms
            inside = (bucket >= 0) & (bucket < query.count)
            np.fmin.at(low[row], bucket[inside], lows[inside])
            np.fmax.at(high[row], bucket[inside], highs[inside])
        if time.thread_time() > until_s:
            next_ms = int(piece.time_ms[-1]) + 1
            break
        time.sleep(_PAUSE_S)
    series = {name: {"low": low[row], "high": high[row]} for row, name in enumerate(_SERIES)}
    return encode({"series": series, "next_ms": next_ms})


def _series(piece: Record, query: TrendQuery) -> list[tuple[int, Floats, Floats]]:
    """In the order of _SERIES: how far ahead of its tick each is drawn, and its lower and upper values."""
    if query.horizon_ms in piece.horizons_ms:
        value, lower, upper = piece.published[:, piece.horizons_ms.index(query.horizon_ms)].T
    else:
        value = lower = upper = np.full(len(piece), np.nan)
    measured, beside = piece.measured, piece.readings[:, -1] if query.tag else piece.departure
    ahead_ms = query.horizon_ms
    return [(0, measured, measured), (ahead_ms, value, value), (ahead_ms, lower, upper), (0, beside, beside)]


def alarm_log(status: SensorStatus) -> bytes:
    """Where the record begins, and its latest alarms, newest first."""
    span_ms = status.loaded.store.span_ms() if status.loaded else None
    episodes = episodes_of(status.loaded.store.alarms() if status.loaded else ())
    alarms = list(map(_entry, reversed(episodes[-MAX_LOGGED_ALARMS:])))
    return encode({"first_ms": span_ms and span_ms[0], "alarms": alarms, "total": len(episodes)})


def _entry(episode: Episode) -> dict[str, object]:
    again = episode.again and {"raisedMs": episode.again.time_ms, "message": episode.again.message}
    return {**episode.span(), "tag": episode.first.tag, "message": episode.first.message, "again": again}
