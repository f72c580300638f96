"""One reader for historian exports, as engineers save them, and for data frames.

files or a frame ─ tables/ ─ layout/ ─ scan ─ export ─ assemble ─ joining ─ History

`reader.py` takes those steps. `timestamps/`, `numbers.py`, `quality.py` and `words.py` know the spellings of cells.
"""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from softsensor.errors import require_extra
from softsensor.history.joining import join
from softsensor.history.series import History, Series
from softsensor.history.timestamps.zones import parse_time

__all__ = ["History", "Series", "from_frame", "join", "parse_time", "read_history"]


def read_history(
    paths: str | PathLike[str] | Iterable[str | PathLike[str]],
    timezone: str | None = None,
    day_first: bool | None = None,
    decimal_comma: bool | None = None,
    *,
    layout: str | None = None,
    time_format: str | None = None,
    encoding: str | None = None,
) -> History:
    """Read files, folders and archives as one history. What is left at None, the files themselves must show."""
    require_extra("history")
    from softsensor.history.reader import Reader

    reader = Reader(timezone, day_first, decimal_comma, layout, time_format, encoding)
    return reader.read_files([Path(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)])


def from_frame(
    frame: Any, timezone: str | None = None, *, layout: str | None = None, time_format: str | None = None
) -> History:
    """Read a pandas or polars frame as the same table would be read from a file. NaN and null are no reading."""
    require_extra("history")
    from softsensor.history.reader import Reader
    from softsensor.history.tables.frames import table_of_frame

    return Reader(timezone, layout=layout, time_format=time_format).read_table(table_of_frame(frame))
