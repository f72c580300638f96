"""Wide tables: a column for each tag, beside one time column or one for each tag."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

from softsensor.errors import UserError
from softsensor.history import quality, words
from softsensor.history.layout.columns import TableColumns
from softsensor.history.layout.header import distinguish
from softsensor.history.layout.roles import Layout, QualityColumn, TimeAxis
from softsensor.history.layout.time_columns import best_of
from softsensor.history.timestamps.stamps import TimeColumns


@dataclass(frozen=True)
class _Judge:
    """A column that its name makes a quality column."""

    column: QualityColumn
    subject: int | None  # None: the whole row


def wide_layout(columns: TableColumns) -> Layout:
    groups = _groups(columns)
    axes = [_axis(columns, time, members, paired=len(groups) > 1) for time, members in groups]
    values = [value for axis in axes for value in axis.values]
    above = [columns.header.group(value.indexes[0], 0) for value in values]
    names = iter(distinguish([value.name for value in values], above))
    axes = [replace(axis, values=tuple(replace(value, name=next(names)) for value in axis.values)) for axis in axes]
    return Layout(columns.start, columns.names, columns.width, tuple(axes))


def _groups(columns: TableColumns) -> list[tuple[TimeColumns, list[int]]]:
    """Each time with the columns that it stamps: those after it, or before it if the table ends with its times."""
    times, others = columns.times, columns.others
    if not others:
        line = columns.table.place(columns.sample.lines[0])
        raise UserError(
            f"{line} has values in columns that the header does not name: check the separator, or pass --layout"
        )
    if len(times) > 1:
        times = [time for time in times if _is_an_axis(columns, time)] or times
    edges = [-1, *(time.parts[0] for time in times), columns.width]
    spans = [[column for column in others if low < column < high] for low, high in pairwise(edges)]
    if spans[0] and not spans[-1]:
        pairs = zip(times[::-1], spans[-2::-1], strict=True)
    else:
        pairs = zip(times, [spans[0] + spans[1], *spans[2:]], strict=True)
    groups, waiting = [], []
    for time, members in pairs:
        waiting.append(time)
        if members:
            groups.append((best_of(waiting, columns.header, columns.sample), members))
            waiting = []
    return groups


def _is_an_axis(columns: TableColumns, time: TimeColumns) -> bool:
    """Unlike a column of dates that seldom change, such as that of the last service."""
    texts = time.texts(columns.sample)
    texts = texts.filter(texts != "")
    return 2 * texts.n_unique() > len(texts)


def _axis(columns: TableColumns, time: TimeColumns, members: list[int], paired: bool) -> TimeAxis:
    judges = _confirmed(columns, _judges(columns, members), len(members))
    values = []
    for column in sorted(set(members) - {judge.column.index for judge in judges}):
        value = columns.value(column, _tag_name(columns, column, time, paired))
        qualities = tuple(judge.column for judge in judges if judge.subject in (column, None))
        values.append(replace(value, qualities=qualities))
    return TimeAxis(time, tuple(values))


def _tag_name(columns: TableColumns, column: int, time: TimeColumns, paired: bool) -> str:
    """The tag of a column called "Value" or nothing stands above it, above its time or on the sheet's tab."""
    own, over_time = columns.names[column], columns.names[time.parts[0]]
    if own and not words.is_one_of(own, words.VALUE):
        return own.removesuffix(" ValueY")  # as WinCC's trends add
    if over_time and not own and not words.is_one_of(over_time, words.TIME):
        return over_time
    above = columns.header.group(column, min(column, *time.parts) if paired else column)
    return above or (columns.table.sheet if own and not paired else None) or columns.name(column)


def _judges(columns: TableColumns, members: list[int]) -> list[_Judge]:
    """Columns called "Quality" judge their neighbour, or if alone at an end the row; "X.Quality" judges X."""
    marks = {column: columns.marks(column) for column in members}
    counts = Counter(marks.values())
    plain = [column for column in members if not marks[column]]
    subjects = {stem: column for column in plain for stem in _stems(columns.names[column])}
    come_first = marks[members[0]] and counts[marks[members[0]]] > 1 and not marks[members[-1]]
    judges, neighbour = [], None
    for column in reversed(members) if come_first else members:
        name = columns.names[column]
        named = [(stem, kind) for stem, kind in quality.named_after(words.fold(name)) if stem in subjects]
        if (kind := marks[column]) and plain and not named:
            judges_row = counts[kind] == 1 and len(plain) > 1 and column > plain[-1]
            judges.append(_Judge(QualityColumn(column, columns.name(column), kind), None if judges_row else neighbour))
            continue
        neighbour = neighbour if named else column
        judges += [_Judge(QualityColumn(column, name, kind), subjects[stem]) for stem, kind in named[:1]]
    return [judge for judge in judges if judge.subject != judge.column.index]


def _stems(name: str) -> tuple[str, ...]:
    """What is left of a value column's name in that of its quality column."""
    bare = words.fold(words.split_unit(name)[0])
    return (words.fold(name), bare, *(bare.removesuffix(word) for word in ("value", "val", "pv", "wert")))


def _confirmed(columns: TableColumns, judges: list[_Judge], members: int) -> list[_Judge]:
    """Those whose cells agree with their name. A pump's status and the steam's quality are tags."""
    cells = {judge: columns.distinct(judge.column.index) for judge in judges}
    evident = {
        judge
        for judge in judges
        if quality.speak_of_quality(cells[judge])
        or (judge.subject is not None and quality.are_codes(cells[judge]) and quality.are_failure_codes(cells[judge]))
    }
    judges = [judge for judge in judges if judge in evident or quality.are_codes(cells[judge])]
    every_tag_has_one = len({judge.subject for judge in judges} - {None}) == members - len(judges) > 1

    def is_plausible(judge: _Judge) -> bool:
        if judge.column.marks is not quality.Marks.STATUS or judge.subject is None:
            return judge.column.marks is not quality.Marks.STATUS
        worded = any(words.fold(cell) in words.GOOD for cell in cells[judge])
        return bool(evident) or every_tag_has_one or worded or judge.subject in columns.called(words.VALUE)

    return [judge for judge in judges if judge in evident or is_plausible(judge)]
