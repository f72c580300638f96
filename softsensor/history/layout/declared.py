"""What need not be guessed: a layout or a time format that the user declares, and LabVIEW's declared start."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from softsensor.errors import UserError
from softsensor.history import quality
from softsensor.history.layout.columns import TableColumns
from softsensor.history.layout.header import Header, distinguish
from softsensor.history.layout.roles import Layout, QualityColumn, TimeAxis
from softsensor.history.layout.time_columns import Head
from softsensor.history.tables.table import HEAD_ROWS, Block, Table, as_floats
from softsensor.history.timestamps.stamps import ISO, TimeColumns, are_stamps

_ROLES = ("time", "tag", "value", "quality", "unit")


def layout(table: Table, declaration: str) -> Layout | None:
    """From "time=Date,time=Clock,tag=Point,value=PV". None if no row of the table has all those names."""
    roles = _parse(declaration)
    head = Head(table)
    rows = ([_spelling(cell) for cell in head.block.row(row)] for row in range(len(head.block)))
    row, cells = next(((row, cells) for row, cells in enumerate(rows) if set(roles) <= set(cells)), (None, []))
    if row is None:
        return None
    at = {role: [cells.index(name) for name in roles if roles[name] == role] for role in _ROLES}
    time = TimeColumns(tuple(at["time"]))
    counted = replace(time, counted=True)
    time = max(time, counted, key=lambda one: are_stamps(one.texts(head.block)).sum())
    stamped = are_stamps(time.texts(head.block[row + 1 :]))
    if not stamped.any():
        raise UserError(f"no time below {table.place(head.block.lines[row])} can be read: pass --time-format")
    start = row + 1 + int(stamped.argmax())
    columns = TableColumns(table, head, start, [time], Header.of(head.block[row:start], at["time"]))
    marks = {column: columns.marks(column) or quality.Marks.QUALITY for column in at["quality"]}
    qualities = tuple(QualityColumn(column, columns.name(column), kind) for column, kind in marks.items())
    indexes = at["value"] or [column for column in columns.others if cells[column] not in roles]
    names = [""] if at["tag"] and len(indexes) == 1 else distinguish([*map(columns.name, indexes)], [""] * len(indexes))
    values = (replace(columns.value(i, name), qualities=qualities) for i, name in zip(indexes, names, strict=True))
    axis = TimeAxis(columns.times[0], tuple(values))
    return Layout(start, columns.names, columns.width, (axis,), tuple(at["tag"]), next(iter(at["unit"]), None))


def _parse(declaration: str) -> dict[str, str]:
    """Each named column's role."""
    pairs = [part.partition("=") for part in declaration.split(",")]
    roles = {_spelling(name): role.strip().lower() for role, _, name in pairs}
    if "" in roles or "time" not in roles.values() or not set(roles.values()) <= set(_ROLES):
        raise UserError(
            f"--layout {declaration!r} is not a layout: name the time column, and any {', '.join(_ROLES[1:])} "
            "columns, as in time=Timestamp,tag=Point,value=PV"
        )
    return roles


def _spelling(name: str) -> str:
    return " ".join(name.replace(",", " ").split()).casefold()


def with_time_format(table: Table, time_format: str) -> Table | None:
    """With ISO 8601 in the columns that are mostly in this `strftime` format. None if there are none."""

    def respell(cells: pl.Series) -> pl.Series:
        try:
            times = cells.str.to_datetime(time_format.replace(".%f", "%.f"), time_unit="ms", strict=False)
        except pl.exceptions.PolarsError as error:
            raise UserError(
                f"--time-format {time_format!r} is not a format: write one such as '%d.%m.%Y %H:%M:%S'"
            ) from error
        return times.dt.to_string(ISO + ("Z" if "%z" in time_format or "%s" in time_format else ""))

    head = table.first[:HEAD_ROWS]
    with_digits = {index: head.column(index).str.contains("[0-9]").sum() for index in range(head.width)}
    columns = [
        index for index, count in with_digits.items() if 2 * respell(head.column(index)).count() >= max(1, count)
    ]
    return _respelled(table, columns, respell) if columns else None


def with_labview_times(table: Table) -> Table:
    """LabVIEW states a date, a time and the `X0` that they stand for, and then counts seconds in `X_Value`."""
    head = table.first[:HEAD_ROWS]
    labels = head.column(0).to_list()
    if labels[:1] != ["LabVIEW Measurement"] or "X_Value" not in labels:
        return table
    row = labels.index("X_Value")
    stated = dict(zip(labels[:row], head.column(1)[:row], strict=True))
    began = pl.Series([f"{stated.get('Date')} {stated.get('Time')}".replace(",", ".")])
    began_ms = began.str.to_datetime("%Y/%m/%d %T%.f", time_unit="ms", strict=False).cast(pl.Int64)
    origin_ms = began_ms - _milliseconds(pl.Series([stated.get("X0", "0")]))

    def respell(cells: pl.Series) -> pl.Series:
        times = (_milliseconds(cells) + origin_ms).cast(pl.Datetime("ms")).dt.to_string(ISO)
        return times.zip_with(cells != "X_Value", pl.Series(["Time"]))

    columns = [index for index, name in enumerate(head.row(row)) if name == "X_Value"]
    return _respelled(replace(table, first=table.first[row:]), columns, respell)


def _milliseconds(seconds: pl.Series) -> pl.Series:
    return (as_floats(seconds) * 1000).round().cast(pl.Int64, strict=False)


def _respelled(table: Table, columns: list[int], respell: Callable[[pl.Series], pl.Series]) -> Table:
    """Cells for which `respell` gives null stay as they are."""

    def convert(block: Block) -> Block:
        written = [block.cells.to_series(index) for index in columns if index < block.width]
        spelled = [respell(cells).fill_null(cells).alias(cells.name) for cells in written]
        return Block(block.lines, block.cells.with_columns(spelled))

    return replace(table, first=convert(table.first), rest=map(convert, table.rest))
