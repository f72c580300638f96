"""A sensor's record: its aligned ticks by tag name, how far they were trusted, and what it published for them."""

import math
import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from softsensor.events import Alarm, Prediction, Quality, Tick
from softsensor.state import Flags, Floats, Ints, State
from softsensor.times import LATEST_MS

QUALITIES = tuple(Quality)
UNPUBLISHED = -1  # the quality of a tick that came from a history
EARLIEST_MS = -LATEST_MS
# When event time goes back, the ticks ahead of it had a wrong clock. If they are more than this, it is the new one.
MOST_MISTIMED_TICKS = 1440

_BY_TAG = ("readings", "fresh", "trusted")
_BY_TICK = ("time_ms", "learned", "quality", "departure")
_COLUMNS = (*_BY_TICK, *_BY_TAG, "published")
_QUALITY_NUMBERS = {quality: number for number, quality in enumerate(QUALITIES)}
_UNANSWERED = (math.nan,) * 3


class Relabelling(NamedTuple):
    """The target's reading for an earlier tick has come, changed or, with NaN, been withdrawn."""

    time_ms: int
    reading: float
    trusted: float
    operands: Mapping[str, float] = {}  # of a derived target

    @property
    def span_ms(self) -> tuple[int, int]:
        return self.time_ms, self.time_ms


class Distrust(NamedTuple):
    """These ticks have turned out to hold a fault."""

    span_ms: tuple[int, int]


class Record(Struct, frozen=True):
    """One row a tick, in order of time, with gaps where there were none. The target is the first tag."""

    tags: tuple[str, ...]
    period_ms: int
    horizons_ms: tuple[int, ...]
    time_ms: Ints
    readings: Floats  # [tick, tag]: the held reading; NaN where there was no usable one
    fresh: Flags  # [tick, tag]: the reading belongs to this tick
    trusted: Floats  # [tick, tag]: as the model got it: corrected, and NaN if distrusted or for a merely held target
    learned: Flags  # the model might learn from the tick
    quality: Ints  # a position in QUALITIES, or UNPUBLISHED
    departure: Floats  # the target's total departure from its baseline
    published: Floats  # [tick, horizon, (value, lower, upper)]
    alarms: list[Alarm]  # events, in order

    @classmethod
    def blank(
        cls, tags: Sequence[str], period_ms: int, horizons_ms: Sequence[int], time_ms: Iterable[int] = ()
    ) -> Self:
        times = np.array(time_ms, np.int64)
        ticks, cells = len(times), (len(times), len(tags))
        return cls(
            *(tuple(tags), int(period_ms), tuple(map(int, horizons_ms)), times),
            readings=np.full(cells, np.nan),
            fresh=np.zeros(cells, np.bool_),
            trusted=np.full(cells, np.nan),
            learned=np.zeros(ticks, np.bool_),
            quality=np.full(ticks, UNPUBLISHED, np.int64),
            departure=np.full(ticks, np.nan),
            published=np.full((ticks, len(horizons_ms), 3), np.nan),
            alarms=[],
        )

    @classmethod
    def of_readings(
        cls, tags: Sequence[str], period_ms: int, time_ms: Ints, readings: Floats, fresh: Flags | None = None
    ) -> Self:
        """A history that no watch has seen: all of it is trusted. By default every number is fresh."""
        fresh = ~np.isnan(readings) if fresh is None else fresh
        trusted = readings.copy()
        trusted[~fresh[:, 0], 0] = np.nan
        empty = cls.blank((), period_ms, (), time_ms)
        return replace(empty, tags=tuple(tags), readings=readings, fresh=fresh, trusted=trusted, learned=~empty.learned)

    def __len__(self) -> int:
        return len(self.time_ms)

    @property
    def measured(self) -> Floats:
        """The target's reading of each tick, trusted or not; NaN where it was merely held."""
        return np.where(self.fresh[:, 0], self.readings[:, 0], np.nan)

    @property
    def labelled(self) -> Flags:
        """The ticks that taught the model."""
        return self.learned & ~np.isnan(self.trusted[:, 0])

    def rows(self, rows: slice | Ints | Flags) -> Self:
        """A slice shares its arrays. The alarm events stay as they are."""
        return replace(self, **{name: getattr(self, name)[rows] for name in _COLUMNS})

    def between(self, first_ms: int = EARLIEST_MS, last_ms: int = LATEST_MS) -> Self:
        """Both ends count."""
        start, stop = np.searchsorted(self.time_ms, [first_ms, last_ms + 1]).tolist()
        alarms = [alarm for alarm in self.alarms if first_ms <= alarm.time_ms <= last_ms]
        return replace(self.rows(slice(start, stop)), alarms=alarms)

    def select(self, tags: Sequence[str]) -> Self:
        """These tags, in this order. One that the record lacks was never read."""
        if tuple(tags) == self.tags:
            return self
        chosen = self.blank(tags, self.period_ms, (), self.time_ms)
        _copy_columns(self, chosen, slice(None), horizons=False)
        return replace(self, tags=chosen.tags, **{name: getattr(chosen, name) for name in _BY_TAG})

    def unpublished(self) -> Self:
        """The ticks and their trust marks alone."""
        blank = self.blank((), self.period_ms, (), self.time_ms)
        return replace(blank, tags=self.tags, **{name: getattr(self, name) for name in (*_BY_TAG, "learned")})

    def at_period(self, period_ms: int) -> Self:
        """The ticks that a longer period would have had. A shorter one finds gaps between them."""
        if not (self.time_ms % period_ms).any():
            return replace(self, period_ms=int(period_ms))
        tick_ms = self.time_ms + -self.time_ms % period_ms
        firsts = np.flatnonzero(np.diff(tick_ms, prepend=tick_ms[0] - 1))
        lasts = np.append(firsts[1:], len(self)) - 1
        coarse = self.rows(lasts)
        # A laboratory value labels the tick that follows it.
        label_rows = np.maximum.reduceat(np.where(self.fresh[:, 0], np.arange(len(self)), -1), firsts)
        coarse.trusted[:, 0] = np.where(label_rows < 0, np.nan, self.trusted[label_rows, 0])
        coarse.readings[label_rows >= 0, 0] = self.readings[label_rows[label_rows >= 0], 0]
        fresh = np.logical_or.reduceat(self.fresh, firsts) & ~np.isnan(coarse.readings)
        return replace(coarse, period_ms=int(period_ms), time_ms=tick_ms[lasts], fresh=fresh)

    def amend(self, amendment: Relabelling | Distrust) -> None:
        """In place."""
        part = self.between(*amendment.span_ms)
        if isinstance(amendment, Distrust):
            part.learned[:], part.trusted[:, 0] = False, np.nan
            return
        for tag, reading in {**amendment.operands, self.tags[0]: amendment.reading}.items():
            if tag in self.tags:
                column = self.tags.index(tag)
                part.readings[:, column], part.fresh[:, column] = reading, not math.isnan(reading)
                part.trusted[:, column] = reading if column else amendment.trusted

    def to_state(self) -> State:
        alarms = msgspec.msgpack.encode(self.alarms)
        return msgspec.structs.asdict(self) | {"alarms": alarms}

    @classmethod
    def from_state(cls, state: State) -> Self:
        alarms = msgspec.msgpack.decode(state["alarms"], type=list[Alarm])
        names: State = {"tags": tuple(state["tags"]), "horizons_ms": tuple(state["horizons_ms"]), "alarms": alarms}
        return cls(**(state | names))


def joined(records: Sequence[Record]) -> Record:
    """By time, tag and horizon. Where records overlap the later one counts, and the last gives the period."""
    tags = dict.fromkeys(tag for record in reversed(records) for tag in record.tags)
    horizons_ms = dict.fromkeys(horizon for record in reversed(records) for horizon in record.horizons_ms)
    time_ms = np.unique(np.concatenate([record.time_ms for record in records]))
    whole = Record.blank(list(tags), records[-1].period_ms, list(horizons_ms), time_ms)
    for record in records:
        overlay(whole, record)
    return replace(whole, alarms=merged_events(record.alarms for record in records))


def overlay(whole: Record, part: Record) -> None:
    """Writes the part's ticks into a record that has their times. Other tags and horizons are left out."""
    rows = np.searchsorted(whole.time_ms, part.time_ms)
    for name in _BY_TICK:
        getattr(whole, name)[rows] = getattr(part, name)
    _copy_columns(part, whole, rows, horizons=True)


def merged_events(lists: Iterable[list[Alarm]]) -> list[Alarm]:
    """Ticks that are fed again after a crash repeat their events."""
    events = {(alarm.id, alarm.time_ms, alarm.state): alarm for alarms in lists for alarm in alarms}
    return sorted(events.values(), key=lambda alarm: alarm.time_ms)


def _copy_columns(source: Record, target: Record, rows: slice | Ints, horizons: bool) -> None:
    groups: list[tuple[Sequence[object], Sequence[object], Sequence[str]]] = [(source.tags, target.tags, _BY_TAG)]
    if horizons:
        groups.append((source.horizons_ms, target.horizons_ms, ["published"]))
    for theirs, ours, names in groups:
        shared = [key for key in theirs if key in ours]
        taken, placed = ([keys.index(key) for key in shared] for keys in (theirs, ours))
        for name in names:
            cells = rows if isinstance(rows, slice) else rows[:, None]
            getattr(target, name)[cells, placed] = getattr(source, name)[:, taken]


class Recorder:
    """Gathers what a sensor does, packed, until it is taken. Another thread may call `record` meanwhile."""

    def __init__(self, tags: Sequence[str], period_ms: int, horizons_ms: Sequence[int]) -> None:
        self._empty = Record.blank(tags, period_ms, horizons_ms)
        self._pack = struct.Struct(f"=q?qd{3 * len(horizons_ms)}d").pack
        columns = [getattr(self._empty, name) for name in (*_BY_TICK, "published", *_BY_TAG)]
        layout = zip((*_BY_TICK, "published", *_BY_TAG), columns, strict=True)
        self._row = np.dtype([(name, column.dtype, column.shape[1:]) for name, column in layout])
        self._last_ms = EARLIEST_MS
        self.clear()

    def __len__(self) -> int:
        return len(self._rows) // self._row.itemsize

    def __bool__(self) -> bool:
        return bool(self._rows or self._alarms or self.amendments)

    def add_tick(self, tick: Tick, trusted: Floats, learned: bool, prediction: Prediction) -> None:
        if tick.time_ms <= self._last_ms:
            self._rewind(tick.time_ms)
        self._last_ms = tick.time_ms
        numbers: list[float | None] = [math.nan if prediction.departure is None else prediction.departure]
        for forecast in prediction.forecasts:
            numbers += _UNANSWERED if forecast.value is None else (forecast.value, forecast.lower, forecast.upper)
        head = self._pack(tick.time_ms, learned, _QUALITY_NUMBERS[prediction.quality], *numbers)
        columns = [tick.values, tick.fresh, trusted]
        if tick.operands is not None:
            values, fresh = tick.operands
            columns = [tick.values, values, tick.fresh, fresh, trusted, values]
        self._rows += head + b"".join(map(np.ndarray.tobytes, columns))

    def add_alarms(self, alarms: Iterable[Alarm]) -> None:
        self._alarms += alarms

    def record(self) -> Record:
        """With the amendments applied. They may concern earlier ticks too."""
        rows = np.frombuffer(bytes(self._rows), self._row)
        # After event time has gone back, the later tick of each time counts.
        _, from_the_end = np.unique(rows["time_ms"][::-1], return_index=True)
        columns = {name: rows[name][len(rows) - 1 - from_the_end] for name in _COLUMNS}
        record = replace(self._empty, alarms=list(self._alarms), **columns)
        for amendment in list(self.amendments):
            record.amend(amendment)
        return record

    def clear(self) -> None:
        self._rows = bytearray()
        self.rewound_ms: int | None = None  # event time has gone back to here
        self._alarms: list[Alarm] = []
        self.amendments: list[Relabelling | Distrust] = []

    def _rewind(self, time_ms: int) -> None:
        rows = np.frombuffer(bytes(self._rows), self._row)
        if np.count_nonzero(rows["time_ms"] >= time_ms) <= MOST_MISTIMED_TICKS:
            self._rows = bytearray(rows[rows["time_ms"] < time_ms].tobytes())
            self.rewound_ms = time_ms if self.rewound_ms is None else min(time_ms, self.rewound_ms)
