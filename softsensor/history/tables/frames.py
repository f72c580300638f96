"""Data frames and Parquet files. Their cells are spelled as text, exactly, so that all tables are read one way."""

import sys
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

import numpy as np
import polars as pl

from softsensor.errors import UserError
from softsensor.history.tables.table import HEAD_ROWS, Block, Table, check_cells, check_width
from softsensor.history.timestamps.stamps import ISO

_BLOCK_CELLS = 2**21  # spelled as text at once: tens of megabytes


def table_of_parquet(stream: IO[bytes]) -> Table:
    return _table(pl.scan_parquet(stream.read()))


def table_of_frame(frame: Any) -> Table:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return _table(frame.lazy().collect().lazy())
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(frame, pandas.DataFrame):
        raise UserError(f"a history must be a pandas or polars DataFrame, and this is a {type(frame).__name__}")
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    # An unnamed index of whole numbers only counts the rows.
    index = [(level.name, level.to_series()) for level in levels if level.name or level.dtype.kind not in "iu"]
    columns = [*index, *frame.items()]
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else name for name, _ in columns]
    converted = pl.LazyFrame({str(position): _from_pandas(column) for position, (_, column) in enumerate(columns)})
    return _table(converted, ["" if name is None else str(name) for name in names])


def _from_pandas(column: Any) -> pl.Series:
    """Through NumPy, since polars' own conversion needs pyarrow."""
    if column.dtype.kind == "M":
        zoned = column.dt.tz is not None
        times = pl.Series((column.dt.tz_convert(None) if zoned else column).to_numpy().astype("datetime64[ms]"))
        return times.dt.replace_time_zone("UTC") if zoned else times
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
        return pl.Series(column.to_numpy())
    return pl.Series(
        ["" if absent else str(cell) for cell, absent in zip(column, column.isna(), strict=True)], dtype=pl.String
    )


def _table(frame: pl.LazyFrame, names: list[str] | None = None) -> Table:
    blocks = _blocks(frame, names)
    return Table(next(blocks), blocks, sheet="")


def _blocks(frame: pl.LazyFrame, names: list[str] | None) -> Iterator[Block]:
    """The names stand above the first rows, as row 0."""
    try:
        schema, rows = frame.collect_schema(), frame.select(pl.len()).collect().item()
        if not rows:
            raise UserError("the table has no rows")
        check_width(len(schema))
        check_cells(rows * len(schema))
        spelled = [_spelled(pl.nth(at), kind).fill_null("").alias(str(at)) for at, kind in enumerate(schema.dtypes())]
        header = [pl.DataFrame({str(at): [name] for at, name in enumerate(names or schema.names())})]
        step = max(HEAD_ROWS, _BLOCK_CELLS // len(schema))
        for start in range(0, rows, step):
            cells = pl.concat(chain(header, [frame.slice(start, step).select(spelled).collect()]), rechunk=True)
            yield Block.of(np.arange(len(cells)) + start + 1 - len(header), cells)
            header = []
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise UserError(f"this is not a readable table ({str(error).splitlines()[0]}): export it again") from error


def _spelled(column: pl.Expr, kind: pl.DataType) -> pl.Expr:
    if isinstance(kind, pl.Datetime):
        if kind.time_zone is None:
            return column.dt.to_string(ISO)
        return column.dt.convert_time_zone("UTC").dt.to_string(ISO + "Z")
    if kind.is_nested() or kind in (pl.Binary, pl.Duration, pl.Object):
        return pl.when(column.is_not_null()).then(pl.lit(f"({kind.base_type()})"))
    if kind.is_numeric():
        # A fourth decimal keeps a true 1.234 from being taken for a typed thousand.
        return (column.fill_nan(None) if kind.is_float() else column).cast(pl.String).str.replace(r"\.\d{3}$", "${0}0")
    return column.cast(pl.String)
