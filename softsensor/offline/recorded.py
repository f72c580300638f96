"""A sensor's record as a history to learn from, and as tables that the history commands read."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from softsensor.errors import UserError, require_extra
from softsensor.history import History, Series
from softsensor.offline.results import ColumnArrays, alarm_columns, polars_frame, write_csv
from softsensor.record import EARLIEST_MS, QUALITIES, UNPUBLISHED, Record
from softsensor.storage.folder import StateFolder
from softsensor.storage.record import RecordStore
from softsensor.times import LATEST_MS, format_duration, format_time

_TIME = "time"
# 200 MB of record: a week of seconds at 20 tags, or a month of minutes at 256. Training uses no more.
MOST_READINGS = 12_000_000


def span_to_read(folder: StateFolder, sensor: str, within: Callable[[History], History]) -> tuple[int, int]:
    """The whole record or, if that is too large, its latest part in the times that `within` chooses."""
    pieces = [(piece.time_ms.copy(), len(piece.tags)) for piece in RecordStore(folder.sensors / sensor).pieces()]
    most = MOST_READINGS // max((width for _, width in pieces), default=1)
    if sum(len(time_ms) for time_ms, _ in pieces) <= most:
        return EARLIEST_MS, LATEST_MS
    time_ms = np.concatenate([time_ms for time_ms, _ in pieces])
    chosen_ms = within(History({_TIME: Series(time_ms, np.zeros(len(time_ms)))})).tags[_TIME].time_ms
    return int(max(chosen_ms[0], time_ms[time_ms <= chosen_ms[-1]][-most:][0])), int(chosen_ms[-1])


def trusted_history(record: Record) -> History:
    """The readings as the model got them: corrected, and without those that the watch distrusted."""
    taken = record.fresh & ~np.isnan(record.trusted)
    columns = zip(record.tags, taken.T, record.trusted.T, strict=True)
    return History({tag: Series(record.time_ms[rows], values[rows]) for tag, rows, values in columns})


def completed(history: History, other: History) -> History:
    """With the other's tags, and its readings from before and after each tag's own.

    A historian and a record never quite agree, so they are not mixed within one stretch of time.
    """
    tags = dict(history.tags)
    for tag, more in other.tags.items():
        with suppress(UserError):
            tag = history.find(tag)
        if tag not in tags or not len(tags[tag].time_ms):
            tags[tag] = more
            continue
        own = tags[tag]
        before, after = more.time_ms < own.time_ms[0], more.time_ms > own.time_ms[-1]
        time_ms = np.concatenate([more.time_ms[before], own.time_ms, more.time_ms[after]])
        tags[tag] = Series(time_ms, np.concatenate([more.values[before], own.values, more.values[after]]), own.unit)
    return History(tags)


def read_published(folder: StateFolder, sensor: str, within: Callable[[History], History]) -> Record:
    """The record, without the ticks of the history that the sensor was commissioned on."""
    record = RecordStore(folder.sensors / sensor).read(*span_to_read(folder, sensor, within))
    if record is None or (record.quality == UNPUBLISHED).all():
        raise UserError(
            f"{folder.path} records no prediction of {sensor!r} yet: check --state, and that the daemon was restarted "
            "with that sensor and has run for a while"
        )
    return record.rows(record.quality != UNPUBLISHED)


def table_paths(out: Path) -> list[Path]:
    """Predictions have their own file, since among the readings they would be taken for inputs."""
    return [out, *(out.with_name(f"{out.stem}.{name}{out.suffix}") for name in ("predictions", "alarms"))]


def export_tables(store: RecordStore, first_ms: int, last_ms: int, out: Path) -> tuple[int, int, int]:
    """Writes `table_paths(out)`, a piece at a time. Returns the number of ticks, the first and the last."""
    tags: dict[str, None] = {}
    horizons_ms: set[int] = set()
    ticks, ends = 0, []
    for piece in store.pieces(first_ms, last_ms):
        tags |= dict.fromkeys(piece.tags)
        horizons_ms |= set(piece.horizons_ms)
        ticks += len(piece)
        ends += [int(piece.time_ms[0]), int(piece.time_ms[-1])]
    if not ticks:
        span = store.span_ms()
        reach = f"it runs from {format_time(span[0])} to {format_time(span[1])}" if span else "it is still empty"
        raise UserError(f"the record of {store.path.parent.name!r} has no tick in that time: {reach}")
    last_ms = ends[-1]  # a running daemon goes on
    tables = (
        map(_readings, store.pieces(first_ms, last_ms, list(tags))),
        (_predictions(piece, sorted(horizons_ms)) for piece in store.pieces(first_ms, last_ms)),
        [alarm_columns(store.alarms(first_ms, last_ms))],
    )
    write = _write_parquet if out.suffix.lower() == ".parquet" else write_csv
    # A full disk must not leave a file that looks like a shorter history.
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".writing-") as folder:
        for path, table in zip(table_paths(out), tables, strict=True):
            write(Path(folder, path.name), table)
        for path in table_paths(out):
            Path(folder, path.name).replace(path)
    return ticks, ends[0], last_ms


def _readings(piece: Record) -> ColumnArrays:
    values = np.where(piece.fresh, piece.readings, np.nan)
    time = "timestamp" if _TIME in piece.tags else _TIME
    return {time: piece.time_ms.astype("datetime64[ms]"), **dict(zip(piece.tags, values.T, strict=True))}


def _predictions(piece: Record, horizons_ms: Sequence[int]) -> ColumnArrays:
    piece = piece.rows(piece.quality != UNPUBLISHED)
    published = dict(zip(piece.horizons_ms, piece.published.transpose(1, 2, 0), strict=True))
    columns: ColumnArrays = {_TIME: piece.time_ms.astype("datetime64[ms]")}
    for horizon_ms in horizons_ms:
        names = (f"{name}_{format_duration(horizon_ms)}" for name in ("value", "lower", "upper"))
        columns |= zip(names, published.get(horizon_ms, np.full((3, len(piece)), np.nan)), strict=True)
    quality = np.array([one.value for one in QUALITIES], object)[piece.quality]
    return columns | {"departure": piece.departure, "signal_state": quality}


def _write_parquet(path: Path, pieces: Iterable[ColumnArrays]) -> None:
    require_extra("history")
    import polars as pl

    pl.concat(map(polars_frame, pieces)).write_parquet(path)
