"""A replay's outputs as columns, and columns as frames and files."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from softsensor.events import Alarm
from softsensor.offline.replayed import Replayed
from softsensor.offline.report import write_report
from softsensor.offline.summary import Summary
from softsensor.record import QUALITIES
from softsensor.times import to_seconds

if TYPE_CHECKING:
    import polars as pl

RESULT_FILES = PREDICTIONS, ALARMS, SUMMARY, REPORT = "predictions.csv", "alarms.csv", "summary.json", "report.html"

# Times are datetime64[ms] in UTC, text is Python's own, and NaN is no value.
ColumnArrays: TypeAlias = dict[str, NDArray[Any]]

# A year as Python's own numbers would take a gigabyte, so a file is written from this many ticks at a time.
_TICKS_PER_WRITE = 10_000


def prediction_columns(replayed: Replayed, ticks: slice = slice(None)) -> ColumnArrays:
    """The columns of predictions.csv: a row for each tick and horizon."""
    horizons = replayed.horizons
    time = replayed.time_ms[ticks].astype("datetime64[ms]")

    def interleaved(name: str) -> NDArray[Any]:
        return np.column_stack([getattr(issued, name)[ticks] for issued in horizons]).ravel()

    return {
        "time": time.repeat(len(horizons)),
        "horizon_s": np.tile([to_seconds(issued.horizon_ms) for issued in horizons], len(time)),
        "target_time": (time[:, None] + [issued.horizon_ms for issued in horizons]).ravel(),
        **{name: interleaved(name) for name in ("value", "lower", "upper")},
        "quality": np.array([one.value for one in QUALITIES], object)[replayed.quality[ticks]].repeat(len(horizons)),
        "actual": interleaved("actual"),
    }


def alarm_columns(alarms: list[Alarm]) -> ColumnArrays:
    """The columns of alarms.csv: a row for each event."""
    texts = ("kind", "state", "tag", "message")
    return {
        "time": np.array([alarm.time_ms for alarm in alarms], "datetime64[ms]"),
        **{name: np.array([str(getattr(alarm, name)) for alarm in alarms], object) for name in texts},
    }


def polars_frame(columns: ColumnArrays) -> "pl.DataFrame":
    import polars as pl

    series = [
        pl.Series(name, one.tolist(), pl.String) if one.dtype.kind == "O" else pl.Series(name, one, nan_to_null=True)
        for name, one in columns.items()
    ]
    return pl.DataFrame([one.dt.replace_time_zone("UTC") if one.dtype.is_temporal() else one for one in series])


def write_results(folder: Path, replayed: Replayed, summary: Summary) -> None:
    folder.mkdir(exist_ok=True)
    starts = range(0, max(1, len(replayed.time_ms)), _TICKS_PER_WRITE)
    write_csv(folder / PREDICTIONS, (prediction_columns(replayed, slice(at, at + _TICKS_PER_WRITE)) for at in starts))
    write_csv(folder / ALARMS, [alarm_columns(replayed.alarms)])
    (folder / SUMMARY).write_bytes(msgspec.json.format(msgspec.json.encode(summary)) + b"\n")
    write_report(folder / REPORT, replayed, summary)


def write_csv(path: Path, pieces: Iterable[ColumnArrays]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for index, columns in enumerate(pieces):
            if index == 0:
                writer.writerow(map(_as_text, columns))
            writer.writerows(zip(*map(_cells, columns.values()), strict=True))


def _cells(column: NDArray[Any]) -> Iterable[object]:
    if column.dtype.kind == "M":
        # As `format_time` spells them.
        return [text.removesuffix(".000") + "Z" for text in np.datetime_as_string(column, "ms").tolist()]
    if column.dtype.kind == "O":
        return map(_as_text, column)
    # msgspec writes the same shortest digits as Python, several times as fast, and NaN as null.
    numbers = msgspec.json.encode(column.tolist()).decode()[1:-1]
    return numbers.replace("null", "").split(",") if numbers else []


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
