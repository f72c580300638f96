"""The instant of every scanned row, once the whole export has shown how it writes dates."""

from datetime import UTC, tzinfo

import numpy as np
from numpy.typing import NDArray

from softsensor.errors import UserError
from softsensor.history.scan import Scan
from softsensor.history.timestamps import clock
from softsensor.history.timestamps.dates import (
    Order,
    WrittenDate,
    choose_order,
    doubtful_year,
    parse_date,
    refuse_swapped_days,
)
from softsensor.history.timestamps.stamps import TimeColumns
from softsensor.history.timestamps.zones import are_alike, zone_of_mention
from softsensor.state import Flags, Ints
from softsensor.times import DAY_MS, HOUR_MS, MINUTE_MS

NO_TIME = np.iinfo(np.int64).min
_NOON_MS = 12 * HOUR_MS
_MOST_OFFSETS, _LARGEST_OFFSET_MS = 3, 14 * HOUR_MS  # UTC, winter and summer; Kiribati
_ROWS_SHOWING_ORDER = 100_000  # they show it as well as millions, which would take seconds to sort


def date_order(scans: list[Scan], day_first: bool | None) -> Order:
    """How these tables write dates such as 01/02/26."""
    places = [(scan, index) for scan in scans for index in range(len(scan.dates))]
    dates = [written for scan in scans for written in _written_dates(scan)]

    def cite(position: int) -> str:
        scan, index = places[position]
        return (f"{scan.file}: " if scan.file else "") + _cite_date(scan, index)

    order = choose_order(dates, day_first, cite)
    refuse_swapped_days(dates, order, cite)
    if doubt := doubtful_year(dates, order):
        scan, index = places[doubt[0]]
        scan.notes.append(f"{_cite_date(scan, index)} was read with the year last, as {doubt[1]}")
    return order


def refuse_partly_stated_zone(scans: list[Scan]) -> None:
    """A table that names no zone may be on the clock of one that does, or in UTC. Either guess may be hours out."""
    shifted = (
        (scan, stated)
        for scan in scans
        for stated in scan.stated_zones
        if (zone := zone_of_mention(stated)) and not are_alike(zone, UTC) and _local_dates(scan, _written_dates(scan))
    )
    silent = (scan for scan in scans if not scan.stated_zones and _local_dates(scan, _written_dates(scan)))
    if (titled := next(shifted, None)) and (other := next(silent, None)):
        first, second = (
            scan.file + (f" (sheet {scan.table.sheet!r})" if scan.table.sheet else "") for scan in (titled[0], other)
        )
        raise UserError(
            f"{first} names the zone {titled[1]!r}, but {second} names none: if they are on one clock, "
            "name it with --timezone, and otherwise give each a title line such as 'Time zone: UTC'"
        )


class Calendar:
    def __init__(self, scan: Scan, given_zone: tzinfo | None, order: Order) -> None:
        self._scan = scan
        self._dates = _written_dates(scan)
        self._days = [written.read(order) if written else None for written in self._dates]
        self._zone = self._choose_zone(given_zone)
        offsets = {one.offset_ms: index for index, one in enumerate(self._dates) if one and one.offset_ms is not None}
        if len(offsets) > _MOST_OFFSETS or any(abs(offset_ms) > _LARGEST_OFFSET_MS for offset_ms in offsets):
            raise UserError(
                f"{_cite_date(scan, offsets[max(offsets, key=abs)])} seems to be a span of time, and not to state a "
                "zone: export the end of each span alone"
            )

    def _choose_zone(self, given: tzinfo | None) -> tzinfo:
        """For the times that state no offset: the user's zone, or the one that the table states, or UTC."""
        scan, local = self._scan, _local_dates(self._scan, self._dates)
        if not local:
            return given or UTC
        if given:
            for stated in scan.stated_zones:
                if (zone := zone_of_mention(stated)) and not are_alike(zone, given):
                    scan.notes.append(
                        f"the file names the zone {stated!r}, but its times were read in {given}, as asked"
                    )
            return given
        if scan.stated_zones:
            return _stated_zone(scan)
        if named := [index for index, one in local.items() if one.zone_name]:
            raise UserError(f"{_cite_date(scan, named[0])} may be in several zones: name the plant's with --timezone")
        if scan.mentioned_zone:
            scan.notes.append(
                f"the times were read in UTC: the file mentions {scan.mentioned_zone!r}, but not as their zone. "
                "If it is, pass --timezone"
            )
        return UTC

    def is_local(self, time: TimeColumns) -> bool:
        """Whether the times state no offset, although they are read in a zone whose clocks never change."""
        first = next(filter(None, (self._dates[index] for index in self._scan.get("dates", time.parts[0])[:100])), None)
        fixed = self._zone.utcoffset(None) is not None
        return fixed and time.offset_ms is None and first is not None and first.offset_ms is None

    def instants(self, time: TimeColumns, tags: NDArray[np.integer] | None) -> Ints:
        """NO_TIME for a row without a readable one."""
        dates, clock_ms = (self._scan.get(name, time.parts[0]) for name in ("dates", "clock_ms"))
        offsets = [self._offset_ms(index, time) for index in range(len(self._days))]
        starts = [
            clock.midnight_ms(day) - (offset or 0) if day else 0
            for day, offset in zip(self._days, offsets, strict=True)
        ]
        time_ms: Ints = np.array(starts, np.int64)[dates]
        time_ms += self._on_24_hours(clock_ms, dates)
        time_ms[np.array([day is None for day in self._days])[dates]] = NO_TIME
        if all(written.afternoon is None for written in self._dates if written):
            self._refuse_twelve_hours(time, clock_ms, time_ms, tags)
        self._refuse_shift_dates(time, time_ms, tags)
        changing = np.flatnonzero(np.array([offset is None for offset in offsets])[dates])
        if len(changing):
            self._cross_clock_changes(time, time_ms, changing, tags)
        return time_ms

    def _offset_ms(self, index: int, time: TimeColumns) -> int | None:
        written, day = self._dates[index], self._days[index]
        if written is None or day is None:
            return 0
        stated = time.offset_ms if written.offset_ms is None else written.offset_ms
        return clock.steady_offset_ms(self._zone, day) if stated is None else stated

    def _on_24_hours(self, clock_ms: NDArray[np.int32], dates: NDArray[np.integer]) -> NDArray[np.int32]:
        halves = [written.afternoon if written else None for written in self._dates]
        if all(half is None for half in halves):
            return clock_ms
        morning, afternoon = (np.array([half is which for half in halves])[dates] for which in (False, True))
        adjusted = clock_ms.copy()
        adjusted[afternoon & (clock_ms < _NOON_MS)] += _NOON_MS
        adjusted[morning & (clock_ms >= _NOON_MS) & (clock_ms < _NOON_MS + HOUR_MS)] -= _NOON_MS
        return adjusted

    def _refuse_twelve_hours(
        self, time: TimeColumns, clock_ms: NDArray[np.int32], time_ms: Ints, tags: NDArray[np.integer] | None
    ) -> None:
        """A clock that shows only 1 to 12, and falls back within a day, has lost its AM and PM."""
        timed = time_ms != NO_TIME
        if (timed & ((clock_ms < HOUR_MS) | (clock_ms >= _NOON_MS + HOUR_MS))).any():
            return
        rows, steps = _steps(time_ms, tags)
        steps = steps * direction(steps)
        falls = (steps < -_NOON_MS // 2) & (steps > -_NOON_MS)
        if falls.any():
            raise UserError(
                f"{cite_row(self._scan, time, rows[falls.argmax()])} is on a 12-hour clock without AM or PM, "
                "going by the row before it: export the times with AM and PM, or on 24 hours"
            )

    def _refuse_shift_dates(self, time: TimeColumns, time_ms: Ints, tags: NDArray[np.integer] | None) -> None:
        """Rows in order, but for a day's fall at midnight, bear the date on which their shift began."""
        rows, steps = _steps(time_ms, tags)
        steps = steps * direction(steps)
        falls = steps < 0
        if not falls.any() or 2 * falls.sum() > (steps > 0).sum():
            return
        usual_ms = min(np.median(steps[steps > 0]), _NOON_MS / 2)
        # Exports that overlap also fall back, but to a time that they have had.
        is_new = ~np.isin(time_ms[rows[falls]], time_ms[: rows[falls.argmax()]])
        if (np.abs(steps[falls] + DAY_MS - usual_ms) < usual_ms).all() and is_new.all():
            raise UserError(
                f"{cite_row(self._scan, time, rows[falls.argmax()])} is across midnight from the row before it, but "
                "has the same date: export calendar dates and not those of shifts, or if it is right, sort by time"
            )

    def _cross_clock_changes(
        self, time: TimeColumns, time_ms: Ints, rows: Ints, tags: NDArray[np.integer] | None
    ) -> None:
        """Turn the wall times of `rows` into instants, in place."""
        wall_ms = time_ms[rows]
        before, after = clock.offsets_around_changes(self._zone, wall_ms)
        if (before < after).any():
            skipped = np.argmax(before < after)
            raise UserError(
                f"{cite_row(self._scan, time, rows[skipped])} is a time that the clocks skipped in {self._zone}: "
                "if the export ignores summer time, pass its offset, "
                f"--timezone {clock.format_offset(int(before[skipped]))}"
            )
        timed = time_ms != NO_TIME
        way = direction(_steps(time_ms, tags)[1])
        offsets = before.copy()
        for day in np.unique(wall_ms[before > after] // DAY_MS):
            hour = np.flatnonzero((before > after) & (wall_ms // DAY_MS == day))[::way]
            first, last = rows[hour].min(), rows[hour].max()
            owners = np.zeros(len(hour), np.int8) if tags is None else tags[rows[hour]]
            later, guessed = clock.second_pass(wall_ms[hour], owners, timed[first : last + 1].sum() == len(hour))
            if guessed.all() and not later.any() and wall_ms[hour].min() == time_ms[timed].min():
                later[:] = True  # the file begins here and runs on without a gap
            offsets[hour[later]] = after[hour[later]]
            self._note_guesses(time, rows[hour], guessed)
        time_ms[rows] = wall_ms - offsets

    def _note_guesses(self, time: TimeColumns, rows: Ints, guessed: Flags) -> None:
        if guessed.any():
            self._scan.notes.append(
                f"{guessed.sum():,} rows from {cite_row(self._scan, time, rows[guessed].min())} are in the hour "
                "that the clocks repeat, and their order does not show in which pass: they may be placed an hour out"
            )


def _local_dates(scan: Scan, dates: list[WrittenDate | None]) -> dict[int, WrittenDate]:
    """Those that need a zone, by their index."""
    if all(axis.time.offset_ms is not None for axis in scan.layout.axes):
        return {}
    return {index: one for index, one in enumerate(dates) if one and one.offset_ms is None}


def _stated_zone(scan: Scan) -> tzinfo:
    advice = "name the plant's with --timezone, such as Europe/Berlin or +01:00"
    first, zones = scan.stated_zones[0], []
    for stated in scan.stated_zones:
        if not (zone := zone_of_mention(stated)):
            raise UserError(f"the file names the zone {stated!r}, which does not settle its offset all year: {advice}")
        zones.append(zone)
        if not are_alike(zone, zones[0]):
            raise UserError(f"the file names the zones {first!r} and {stated!r}, which disagree: {advice}")
    if not are_alike(zones[0], UTC):
        scan.notes.append(f"the times were read in {first!r}, which the file names; --timezone overrules it")
    return zones[0]


def _written_dates(scan: Scan) -> list[WrittenDate | None]:
    """A lone 01/02/2026 below unambiguous stamps is a footer, and no reason to ask how dates are written."""
    texts = scan.dates.texts()
    dates = [parse_date(text) for text in texts]
    orders = {written.order for written, text in zip(dates, texts, strict=True) if written and "@" in text}
    if not orders or None in orders:
        return dates
    return [written if written and written.order else None for written in dates]


def cite_row(scan: Scan, time: TimeColumns, row: int) -> str:
    """A row's place and its stamp, much as it was written."""
    clock_ms = int(scan.get("clock_ms", time.parts[0])[row])
    reading = f"{clock_ms // HOUR_MS:02}:{clock_ms // MINUTE_MS % 60:02}"
    text = scan.dates.texts()[scan.get("dates", time.parts[0])[row]].replace("@", reading)
    return f"{scan.place(row)} ({text!r})" if text else scan.place(row)


def _cite_date(scan: Scan, index: int) -> str:
    return next(
        cite_row(scan, axis.time, int(rows.argmax()))
        for axis in scan.layout.axes
        if (rows := scan.get("dates", axis.time.parts[0]) == index).any()
    )


def direction(steps: Ints) -> int:
    """-1 if the newest rows come first, going by most steps from one row of a tag to its next."""
    return -1 if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0) else 1


def _steps(time_ms: Ints, tags: NDArray[np.integer] | None) -> tuple[Ints, Ints]:
    """The first rows that follow another of their tag, and the time from that one."""
    rows = np.flatnonzero(time_ms[:_ROWS_SHOWING_ORDER] != NO_TIME)
    owners = np.zeros(len(rows), np.int8) if tags is None else tags[rows]
    order = np.argsort(owners, kind="stable")
    follows = np.diff(owners[order]) == 0
    return rows[order][1:][follows], np.diff(time_ms[rows[order]])[follows]
