"""Local times as instants, also on the nights when the clocks change."""

from collections.abc import Callable
from datetime import date, datetime, timedelta, tzinfo

import numpy as np
from numpy.typing import NDArray

from softsensor.errors import UserError
from softsensor.state import Flags, Ints
from softsensor.times import DAY_MS, EPOCH, HOUR_MS, MINUTE_MS

_MILLISECOND = timedelta(milliseconds=1)
_CLOCK_CHANGE_MONTHS = (3, 4, 9, 10, 11)  # in either hemisphere


def format_offset(offset_ms: int) -> str:
    hours, minutes = divmod(abs(offset_ms) // MINUTE_MS, 60)
    return f"{'-' if offset_ms < 0 else '+'}{hours:02}:{minutes:02}"


def midnight_ms(day: date) -> int:
    return (day - EPOCH.date()).days * DAY_MS


def steady_offset_ms(zone: tzinfo, day: date) -> int | None:
    """The zone's offset on that day, or None if the clocks change in it."""
    start_ms = midnight_ms(day)
    offsets = {*_offsets_ms(zone, start_ms), *_offsets_ms(zone, start_ms + DAY_MS)}
    return offsets.pop() if len(offsets) == 1 else None


def offsets_around_changes(zone: tzinfo, wall_ms: Ints) -> tuple[Ints, Ints]:
    """Each wall time's offset before and after the change that it falls in; the two are equal outside one."""
    minutes, positions = np.unique(wall_ms // MINUTE_MS, return_inverse=True)
    offsets = np.array([_offsets_ms(zone, minute * MINUTE_MS) for minute in minutes.tolist()], np.int64)
    return offsets[positions, 0], offsets[positions, 1]


def _offsets_ms(zone: tzinfo, wall_ms: int) -> tuple[int, ...]:
    wall = datetime(1970, 1, 1) + wall_ms * _MILLISECOND
    return tuple((zone.utcoffset(wall.replace(fold=fold)) or timedelta()) // _MILLISECOND for fold in (0, 1))


def second_pass(wall_ms: Ints, tags: NDArray[np.integer], adjacent: bool) -> tuple[Flags, Flags]:
    """Of the rows in one repeated hour, oldest first: which belong to its second pass, and which are guesses.

    `adjacent` says that no other rows come between them, as in a file that is sorted by time rather than by tag.
    """
    later = np.zeros(len(wall_ms), np.bool_)
    guessed = np.zeros(len(wall_ms), np.bool_)
    turns = np.flatnonzero(np.diff(wall_ms) < 0)
    if adjacent and len(turns) == 1:
        later[turns[0] + 1 :] = True
        return later, guessed
    for tag in np.unique(tags):
        rows = np.flatnonzero(tags == tag)
        steps = np.diff(wall_ms[rows])
        if np.count_nonzero(steps < 0) == 1:
            later[rows[np.argmax(steps < 0) + 1 :]] = True
        else:
            # One pass is missing, or the rows were sorted by local time: a stamp's repeat is all there is to go by.
            later[rows] = True
            later[rows[np.unique(wall_ms[rows], return_index=True)[1]]] = False
            guessed[rows] = steps.tolist() != [0]
    return later, guessed


def refuse_unexplained_clock_change(time_ms: Ints, place: Callable[[int], str]) -> None:
    """A tag's times, oldest first, that go back by about an hour on a Sunday night are local, and lack their zone."""
    steps = np.diff(time_ms)
    backwards = np.flatnonzero(steps < 0)
    if len(backwards) > 1 + (time_ms[-1] - time_ms[0]) // (180 * DAY_MS):
        return
    for row in backwards.tolist():
        wall = EPOCH + int(time_ms[row + 1]) * _MILLISECOND
        at_night = wall.isoweekday() == 7 and wall.hour < 4 and wall.month in _CLOCK_CHANGE_MONTHS
        if at_night and 20 * MINUTE_MS <= -steps[row] <= HOUR_MS:
            raise UserError(
                f"{place(row + 1)} goes back to {wall:%Y-%m-%d %H:%M}, as local time does when the clocks change: "
                "pass the plant's zone, such as --timezone Europe/Berlin"
            )
