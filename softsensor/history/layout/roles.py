"""What each column of a table is for."""

from dataclasses import dataclass
from functools import cached_property

from softsensor.history.quality import Marks
from softsensor.history.timestamps.stamps import TimeColumns


@dataclass(frozen=True)
class QualityColumn:
    index: int
    name: str
    marks: Marks


@dataclass(frozen=True)
class ValueColumn:
    indexes: tuple[int, ...]  # several where a long table has one for each type of value; the first filled one counts
    name: str  # empty in a long table with one value a row
    unit: str
    suffix: str  # the unit, where every cell repeats it
    qualities: tuple[QualityColumn, ...] = ()


@dataclass(frozen=True)
class TimeAxis:
    """A time and the values that it stamps."""

    time: TimeColumns
    values: tuple[ValueColumn, ...]


@dataclass(frozen=True)
class Layout:
    start: int  # the first row of data
    names: list[str]  # as in the header
    width: int  # nothing to the right of this has a meaning
    axes: tuple[TimeAxis, ...]
    tag_columns: tuple[int, ...] = ()  # in a long table
    unit_column: int | None = None

    @cached_property
    def values(self) -> list[ValueColumn]:
        return [value for axis in self.axes for value in axis.values]

    @cached_property
    def columns(self) -> set[int]:
        """All that play a part."""
        return {
            *(column for axis in self.axes for column in axis.time.columns),
            *(column for value in self.values for column in value.indexes),
            *(column.index for value in self.values for column in value.qualities),
            *self.tag_columns,
            *([] if self.unit_column is None else [self.unit_column]),
        }


def column_name(names: list[str], column: int) -> str:
    return "".join(names[column : column + 1]) or f"column {column + 1}"
