"""What an export holds once it has been read: each tag's readings, and what was wrong with the file."""

import difflib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from softsensor.errors import UserError
from softsensor.events import Readings
from softsensor.history.wording import counted, listed, place
from softsensor.history.words import fold_spelling, power_between, split_unit
from softsensor.state import Flags, Floats, Ints
from softsensor.times import format_time

MAX_BAD_EXAMPLES = 100
_EXAMPLES_IN_A_WARNING = 5
_TAGS_WITH_A_WARNING = 20
_STAMPS_PER_BLOCK = 8192  # of readings held as Python's own objects at once: some megabytes
# Footers, damaged rows and corrections are few. Beyond both of these, a file is not what it was taken for.
_TOLERATED_ROWS = 5
_TOLERATED_SHARE = 0.25


@dataclass(frozen=True)
class BadCell:
    line: int
    sheet: str | None
    text: str
    file: str | None = None  # in a history of several files


@dataclass(frozen=True)
class Series:
    """One tag. `time_ms` and `values` hold its good readings, if any, strictly increasing in time.

    Tags may share one `time_ms` array, so it must not be written to.
    """

    time_ms: Ints
    values: Floats
    unit: str = ""
    bad: int = 0  # cells that hold something other than a good reading; empty ones do not count
    bad_examples: tuple[BadCell, ...] = ()  # the first of them

    @property
    def usual_interval_ms(self) -> int:
        """The median time between readings, of which it takes two."""
        return int(np.quantile(np.diff(self.time_ms), 0.5, method="lower"))

    def held_at(self, time_ms: Ints, max_age_ms: float = np.inf) -> Floats:
        """The latest reading at each of these times. NaN before the first, and where it is too old."""
        counts = np.searchsorted(self.time_ms, time_ms, side="right")
        values, read_ms = np.append(np.nan, self.values)[counts], np.append(0, self.time_ms)[counts]
        return np.where(time_ms - read_ms <= max_age_ms, values, np.nan)


@dataclass(frozen=True)
class History:
    tags: dict[str, Series]
    notes: tuple[str, ...] = ()

    def find(self, name: str) -> str:
        """The file's name for a tag: exact, or else the only one that differs by case, spaces or a unit suffix."""
        if name in self.tags:
            return name
        for is_same in (_differ_in_spelling, _differ_in_unit_suffix):
            matches = [tag for tag in self.tags if is_same(tag, name)]
            if len(matches) == 1:
                return matches[0]
            if matches:
                raise UserError(f"the tag {name!r} could be any of {_quoted(matches)}: give the exact name")
        containing = [tag for tag in self.tags if fold_spelling(name) in fold_spelling(tag)]
        nearest = containing[:5] or difflib.get_close_matches(name, self.tags, n=3, cutoff=0.5)
        hint = f"did you mean {_quoted(nearest)}?" if nearest else "`softsensor inspect` lists its tags"
        raise UserError(f"the history has no tag {name!r}: {hint}")

    def subset(self, tags: Iterable[str]) -> "History":
        """Only these tags, to send to a worker."""
        asked: dict[str, str] = {}
        for tag in tags:
            name = self.find(tag)
            if asked.setdefault(name, tag) != tag:
                raise UserError(f"{asked[name]!r} and {tag!r} are both the history's tag {name!r}: correct one")
        return History({name: self.tags[name] for name in asked}, self.notes)

    def drop(self, tags: Iterable[str]) -> "History":
        dropped = {self.find(tag) for tag in tags}
        return History({name: series for name, series in self.tags.items() if name not in dropped}, self.notes)

    def between(self, start_ms: int | None = None, end_ms: int | None = None) -> "History":
        """The readings from `start_ms` until just before `end_ms`."""
        low, high = -np.inf if start_ms is None else start_ms, np.inf if end_ms is None else end_ms
        return self._where(lambda time_ms: (time_ms >= low) & (time_ms < high))

    def without(self, spells: Iterable[tuple[int, int]]) -> "History":
        """As if the export had no rows from each spell's start until just before its end."""
        starts, ends = np.sort(np.array([*spells], np.int64).reshape(-1, 2), axis=0).T
        return self._where(lambda time_ms: starts.searchsorted(time_ms, "right") <= ends.searchsorted(time_ms, "right"))

    def _where(self, is_kept: Callable[[Ints], Flags]) -> "History":
        tags = {}
        for name, series in self.tags.items():
            kept = is_kept(series.time_ms)
            tags[name] = (
                series if kept.all() else replace(series, time_ms=series.time_ms[kept], values=series.values[kept])
            )
        ends = [int(time_ms) for one in self.tags.values() for time_ms in (*one.time_ms[:1], *one.time_ms[-1:])]
        if ends and not any(len(series.values) for series in tags.values()):
            raise UserError(
                f"no reading is left in the times chosen: the history runs from {format_time(min(ends))} to "
                f"{format_time(max(ends))}"
            )
        return History(tags, self.notes)

    def stamps(self, tags: Iterable[str]) -> Ints:
        """Every time at which one of these tags has a good reading."""
        stamps: Ints = np.empty(0, np.int64)
        for tag in tags:
            times = self.tags[self.find(tag)].time_ms
            if not np.array_equal(times, stamps):
                merged = np.sort(np.concatenate([stamps, times]), kind="stable")
                stamps = merged[np.diff(merged, prepend=merged[:1] - 1) > 0]
        return stamps

    def readings(self, tags: Iterable[str]) -> Iterator[Readings]:
        """One `Readings` for each of `stamps(tags)`, keyed by the names given."""
        series = {tag: self.tags[self.find(tag)] for tag in tags}
        stamps = self.stamps(series)
        for start in range(0, len(stamps), _STAMPS_PER_BLOCK):
            yield from _readings_at(stamps[start : start + _STAMPS_PER_BLOCK], series)

    def warnings(self) -> list[str]:
        """What was left out of the file or assumed about it, as plain text."""
        spoiled = [(name, series) for name, series in self.tags.items() if series.bad]
        warnings = [*self.notes, *(_bad_cells(name, series) for name, series in spoiled[:_TAGS_WITH_A_WARNING])]
        if more := spoiled[_TAGS_WITH_A_WARNING:]:
            warnings.append(f"bad cells in {counted(len(more), 'more tag')}: `softsensor inspect --json` lists them")
        return warnings


def too_many(rows: int, total: int) -> bool:
    return rows > max(_TOLERATED_ROWS, _TOLERATED_SHARE * total)


def is_same_tag(first: str, second: str) -> bool:
    return _differ_in_spelling(first, second) or _differ_in_unit_suffix(first, second)


def _bad_cells(name: str, series: Series) -> str:
    examples = [
        f"{place(cell.line, cell.sheet, cell.file)} ({cell.text!r})"
        for cell in series.bad_examples[:_EXAMPLES_IN_A_WARNING]
    ]
    return f"{name!r} has {counted(series.bad, 'bad cell')}, read as missing: {listed(examples, series.bad)}"


def _readings_at(stamps: Ints, series: dict[str, Series]) -> Iterator[Readings]:
    rows: list[dict[str, float | None]] = [{} for _ in stamps]
    for tag, one in series.items():
        within = slice(*np.searchsorted(one.time_ms, [stamps[0], stamps[-1] + 1]))
        positions = np.searchsorted(stamps, one.time_ms[within])
        for position, value in zip(positions.tolist(), one.values[within].tolist(), strict=True):
            rows[position][tag] = value
    return map(Readings, stamps.tolist(), rows)


def _differ_in_spelling(first: str, second: str) -> bool:
    return fold_spelling(first) == fold_spelling(second)


def _differ_in_unit_suffix(first: str, second: str) -> bool:
    """One lacks the other's unit, or spells it otherwise. "T (A)" is not "T (B)", nor is "T [°C]" "T [°F]"."""
    (first_bare, first_unit), (second_bare, second_unit) = split_unit(first.strip()), split_unit(second.strip())
    if fold_spelling(first_bare) == fold_spelling(second_bare) and power_between(first_unit, second_unit) == 0:
        return True
    return fold_spelling(first_bare) == fold_spelling(second) or fold_spelling(first) == fold_spelling(second_bare)


def _quoted(names: list[str]) -> str:
    return ", ".join(map(repr, names))
