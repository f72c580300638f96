"""Each table's layout, found once for the many files of one export."""

import re

from softsensor.history import quality, words
from softsensor.history.layout.columns import survey
from softsensor.history.layout.long import long_layout
from softsensor.history.layout.roles import Layout
from softsensor.history.layout.wide import wide_layout
from softsensor.history.tables.table import Table

# About what the first block of one large file holds, from which its layout is found.
_ROWS_SETTLING_A_LAYOUT = 20_000
# A wide table shows its tags in its header, and finding a layout costs a small file more than reading it.
_WIDE_TABLES_SETTLING_A_LAYOUT = 30


class LayoutFinder:
    """Finds the layouts of tables in turn. Those with one header get the layout that explains most columns."""

    def __init__(self) -> None:
        self.revised = False  # whether an earlier table got a poorer one
        self._fullest: dict[tuple[object, ...], Layout] = {}
        self._last: tuple[Layout, list[object]] | None = None
        self._alike: list[int] = []  # the rows of each of the last tables that had one layout

    def of(self, table: Table) -> Layout | None:
        if self._last and self._is_settled(self._last[0]):
            layout, beginning = self._last
            if beginning == _beginning(table, layout):
                return layout
        if not (columns := survey(table)):
            return None
        own = long_layout(columns) or wide_layout(columns)
        header = (table.separator, own.start, *own.names, *(axis.time for axis in own.axes))
        known = self._fullest.setdefault(header, own)
        if _explains_more(own, known):
            self._fullest[header], self.revised = own, True
        layout = known if _explains_more(known, own) else own
        is_alike = self._last and self._last[0] == layout and layout.start and not _may_hide_a_quality(layout)
        self._alike = [*self._alike, len(table.first)] if is_alike else []
        self._last = layout, _beginning(table, layout)
        return layout

    def _is_settled(self, layout: Layout) -> bool:
        has_repeated = not layout.tag_columns and len(self._alike) >= _WIDE_TABLES_SETTLING_A_LAYOUT
        return has_repeated or sum(self._alike) >= _ROWS_SETTLING_A_LAYOUT


def _beginning(table: Table, layout: Layout) -> list[object]:
    """The rows above the data, and how the first times are spelled."""
    first = table.first[layout.start : layout.start + 1]
    times = [cell for axis in layout.axes for column in axis.time.columns for cell in first.column(column)]
    above = table.first.cells[: layout.start].rows()
    return [table.separator, table.sheet, above, [re.sub(r"\d+", "0", time) for time in times]]


def _explains_more(layout: Layout, other: Layout) -> bool:
    """Whether it has found further columns that name or judge the same values."""
    own, others = (
        {*one.tag_columns, *(column.index for value in one.values for column in value.qualities)}
        for one in (layout, other)
    )
    return own > others and {value.name for value in layout.values} <= {"", *(value.name for value in other.values)}


def _may_hide_a_quality(layout: Layout) -> bool:
    """A status passes for a tag until the day when it reports a failure."""
    names = [words.fold(value.name) for value in layout.values]
    return any(quality.marks_named(name) or quality.named_after(name) for name in names)
