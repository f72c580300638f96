"""The calendar part of a time stamp: everything but its clock reading."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from enum import Enum
from functools import cache, lru_cache

from softsensor.errors import UserError
from softsensor.history.words import fold, folded_words
from softsensor.times import HOUR_MS, MINUTE_MS

_LANGUAGES = "en de fr es it pt nl pl cs sk ru uk tr sv da nb fi hu ro el id zh ja ko"
_FILLERS = folded_words("t st nd rd th of at de um uhr h kl г r 年 月 日 년 월 일")
# Only abbreviations with one meaning. CST, IST and BST have several, so they are left to --timezone.
_ZONE_HOURS = {
    **{"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "mez": 1, "cest": 2, "mesz": 2, "eet": 2, "eest": 3},
    **{"msk": 3, "jst": 9, "kst": 9, "aest": 10, "aedt": 11, "est": -5, "edt": -4, "mst": -7, "mdt": -6, "pdt": -7},
}
_OTHER_ZONES = folded_words("cst cdt ist bst pst ast adt sast sgt hkt wib brt")
ZONE_ABBREVIATIONS = _OTHER_ZONES.union(_ZONE_HOURS)
_OFFSET = re.compile(r"(?:@|utc|gmt|[ap]m)\s*([+-])(\d{1,2})(?::?(\d\d))?(?!\d)")
_YEARS = range(1970, 2200)


class Order(Enum):
    """Where the year, the month and the day stand among a date's three numbers."""

    DAY_FIRST = (2, 1, 0)
    MONTH_FIRST = (2, 0, 1)
    YEAR_FIRST = (0, 1, 2)


@dataclass(frozen=True)
class WrittenDate:
    numbers: tuple[int, ...]
    order: Order | None  # None unless the spelling settles it
    dotted: bool = False
    afternoon: bool | None = None  # None on a 24-hour clock
    offset_ms: int | None = None
    zone_name: str = ""  # an abbreviation that does not tell the offset

    def read(self, order: Order) -> date | None:
        year, month, day = (self.numbers[position] for position in (self.order or order).value)
        if year < 100:
            year += 2000 if year < 70 else 1900
        try:
            return date(year, month, day) if year in _YEARS else None
        except ValueError:
            return None


@lru_cache(maxsize=2**14)
def parse_date(text: str) -> WrittenDate | None:
    """Read a stamp whose clock reading has been replaced by "@". Any unknown word makes it no date at all."""
    text = re.sub(r"\b([ap])\.\s?m\b\.?", r"\1m", unicodedata.normalize("NFKC", text).lower().replace("−", "-"))
    text = re.sub(r"\[\w+/[\w/]+\]$| \w+/[a-z_]+$", "", text)  # a zone's name after its offset
    offset_ms = None
    if offset := _OFFSET.search(text):
        offset_ms = _offset_ms(offset)
        text = text[: offset.start(1)] + text[offset.end() :]
    digits = re.findall(r"[0-9]+", text)
    if len(digits) == 1 and len(digits[0]) == 8 and not re.search(r"[.,+-]\d", text):
        digits = [digits[0][:4], digits[0][4:6], digits[0][6:]]
    if len(digits) not in (2, 3) or any(len(number) not in (1, 2, 4) for number in digits):
        return None
    if re.search(r"\d,\d{1,2}\b|[;|\t]", text):
        return None  # several cells, split at the wrong separator
    return _interpret(text, digits, offset_ms)


def parse_offset(text: str) -> int | None:
    """The offset in "UTC", "UTC+8" or "Time (GMT-05:00)"."""
    if offset := _OFFSET.search(text.lower()):
        return _offset_ms(offset)
    return 0 if re.search(r"(?<![a-z])(?:utc|gmt)(?![a-z])|(?-i:[a-z]U(?:TC|tc))$", text, re.IGNORECASE) else None


def _offset_ms(offset: re.Match[str]) -> int:
    return (-1 if offset[1] == "-" else 1) * (int(offset[2]) * HOUR_MS + int(offset[3] or 0) * MINUTE_MS)


def _interpret(text: str, digits: list[str], offset_ms: int | None) -> WrittenDate | None:
    month, afternoon, zone_name = None, None, ""
    for word in map(fold, re.findall(r"[年月日]|[^\W\d_年月日]+", text)):
        if word in _ZONE_HOURS:
            offset_ms = _ZONE_HOURS[word] * HOUR_MS if offset_ms is None else offset_ms
        elif word in _OTHER_ZONES:
            zone_name = word.upper()
        elif word not in _FILLERS:
            meaning = _meaning(word)
            if meaning is None:
                return None
            # The last month wins, since a leading "mar" is a Tuesday in several languages.
            month = meaning.month or month
            afternoon = afternoon if meaning.afternoon is None else meaning.afternoon
    numbers = [int(number) for number in digits]
    order = Order.YEAR_FIRST if len(digits[0]) == 4 else None
    if len(numbers) == 2:
        if month is None:
            return None
        numbers.insert(1, month)
        order = order or Order.DAY_FIRST
    dotted = bool(re.search(r"\d\. ?\d+\. ?\d", text))
    written = WrittenDate(tuple(numbers), order, dotted, afternoon, offset_ms, zone_name)
    return written if any(map(written.read, Order)) else None


@dataclass(frozen=True)
class _Meaning:
    """Of a word in a date. A weekday means nothing."""

    month: int | None = None
    afternoon: bool | None = None


def _meaning(word: str) -> _Meaning | None:
    if word in ("am", "pm"):
        return _Meaning(afternoon=word == "pm")
    weekday = None
    for language in _LANGUAGES.split():
        meaning = _calendar_words(language).get(word)
        if meaning is not None and (meaning != _Meaning() or language == "en"):
            return meaning
        weekday = weekday or meaning
    return weekday


@cache
def _calendar_words(language: str) -> dict[str, _Meaning]:
    from babel import Locale

    locale = Locale.parse(language)
    words: dict[str, _Meaning] = {}
    for width in ("wide", "abbreviated"):
        words |= {fold(name): _Meaning() for name in locale.days["format"][width].values()}
    periods = locale.day_periods["format"]["abbreviated"]
    words |= {fold(periods[period]): _Meaning(afternoon=period == "pm") for period in ("am", "pm")}
    for context in ("format", "stand-alone"):
        for month, name in locale.months[context]["wide"].items():
            spellings = (name, name[:3], name[:4], locale.months[context]["abbreviated"][month])
            words |= {fold(spelling): _Meaning(month) for spelling in spellings}
    if language == "fr":
        del words["jui"]  # June or July
    if language == "de":
        words["mrz"] = _Meaning(3)  # as Windows writes it
    return words


def choose_order(dates: Sequence[WrittenDate | None], day_first: bool | None, cite: Callable[[int], str]) -> Order:
    """How the file writes dates such as 01/02/26. `cite` gives the place and text of one of `dates`."""
    unsettled = {index: written for index, written in enumerate(dates) if written and written.order is None}
    if not unsettled or (day_first is None and _year_comes_first(list(unsettled.values()))):
        return Order.YEAR_FIRST
    days = {index: (one.read(Order.DAY_FIRST), one.read(Order.MONTH_FIRST)) for index, one in unsettled.items()}
    only_day_first = [index for index, (by_day, by_month) in days.items() if by_day and not by_month]
    only_month_first = [index for index, (by_day, by_month) in days.items() if by_month and not by_day]
    if only_day_first and only_month_first:
        raise UserError(
            f"{cite(only_day_first[0])} has the day first, but {cite(only_month_first[0])} has the month first: "
            "export the dates in one spelling"
        )
    if day_first is not None:
        if against := only_month_first if day_first else only_day_first:
            raise UserError(f"{cite(against[0])} cannot be read with --{'day' if day_first else 'month'}-first")
        return Order.DAY_FIRST if day_first else Order.MONTH_FIRST
    if only_month_first:
        return Order.MONTH_FIRST
    # No country writes dotted dates with the month first.
    doubtful = [i for i, (by_day, by_month) in days.items() if by_day != by_month and not unsettled[i].dotted]
    if doubtful and not only_day_first:
        by_day, by_month = days[doubtful[0]]
        raise UserError(f"{cite(doubtful[0])} may be on {by_day} or {by_month}: pass --day-first or --month-first")
    return Order.DAY_FIRST


def refuse_swapped_days(dates: Sequence[WrittenDate | None], order: Order, cite: Callable[[int], str]) -> None:
    """A spreadsheet of the wrong locale takes 05/03 for the 3rd of May, and leaves 13/03 as text."""
    converted: dict[int, date] = {}
    left: dict[int, date] = {}
    for index, written in enumerate(dates):
        if written and (day := written.read(order)):
            (converted if written.order else left)[index] = day
    if not left or any(day.day <= 12 for day in left.values()) or any(day.day > 12 for day in converted.values()):
        return
    swapped = {index: date(day.year, day.day, day.month) for index, day in converted.items()}
    as_read, as_meant = ([*days.values(), *left.values()] for days in (converted, swapped))
    changed = [index for index in converted if converted[index] != swapped[index]]
    if changed and max(as_meant) - min(as_meant) <= max(as_read) - min(as_read):
        raise UserError(
            f"{cite(changed[0])} seems to mean {swapped[changed[0]]}, going by {cite(min(left))}: a spreadsheet has "
            "swapped day and month wherever it could. Use the export as it was before a spreadsheet saved it"
        )


def doubtful_year(dates: Sequence[WrittenDate | None], order: Order) -> tuple[int, date] | None:
    """Within one day, nothing tells 22/03/27 from 27/03/22. Gives such a date's position, and how it is read."""
    readings = {
        (day, written.read(Order.YEAR_FIRST)): index
        for index, written in enumerate(dates)
        if written and written.order is None and not written.dotted and (day := written.read(order))
    }
    if len(readings) != 1:
        return None
    (((day, year_first), index),) = readings.items()
    return None if year_first in (None, day) else (index, day)


def _year_comes_first(dates: list[WrittenDate]) -> bool:
    """A two-digit year stands last, unless it is the last number that counts the days, as in 22/03/27, 22/03/28."""
    if not all(written.read(Order.YEAR_FIRST) for written in dates):
        return False
    first, middle, last = (len({written.numbers[position] for written in dates}) for position in range(3))
    within_one_month = first == middle == 1
    # Across months, two different last numbers may as well be two years.
    return last > first and (within_one_month or last > 2)
