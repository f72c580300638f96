"""Time stamps in any spelling, taken apart into a date's text and a clock reading.

A year of rows has only a few hundred date texts, so those can be read with care while the rows stay in arrays.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from softsensor.history.tables.table import Block, as_floats
from softsensor.history.timestamps.dates import parse_date
from softsensor.state import Flags, Floats
from softsensor.times import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS

ISO = "%F %T%.3f"
_MAX_STAMP_CHARS = 80  # room for weekday, month and zone in full
_CLOCK = r"^(.*?[^0-9:]|.*?[0-9]{4}:)??([0-9]{1,2}):([0-9]{1,2})(?::([0-9]{1,2})(?:[.,:]([0-9]+))?)?([^0-9:.].*)?$"
# Databases and spreadsheets put their day zero before a clock reading that has no date.
_DAY_ZERO = r"^(?:1899-12-3[01]|1900-01-01|30.12.1899|12/30/1899)[ T]"
_ONLY_A_CLOCK = r"(?i)^(?:[上下]午|午[前後]|오[전후])? ?[0-9]{1,2}[:.h时][0-9]{1,2}"
# A clock reading only in a column that is called one: a fraction of a day, 14.28, 14, 1428 or 142800.
BARE_CLOCK = r"^(?:0[.,][0-9]+|[0-9]{1,2}\.[0-9]{2}|[01]?[0-9]|2[0-4]|[012][0-9](?:[0-5][0-9]){1,2})$"
# Other ways to write a clock, and the same with colons.
_RESPELLINGS = (
    (r"^([0-9]{8})[T_ -]?([0-9]{2})([0-9]{2})([0-9]{2})([^0-9]|$)", "${1} ${2}:${3}:${4}${5}"),
    (r"^([0-9]{8})[T_ -]?([0-9]{2})([0-9]{2})(Z?)$", "${1} ${2}:${3}${4}"),
    (r"^([^:]{5,}[0-9.][ T_-]+)([0-9]{1,2})[.-]([0-9]{2})[.-]([0-9]{2})\b", "${1}${2}:${3}:${4}"),
    (r"^([^:]{6,} )([0-9]{1,2})[.h]([0-9]{2})$", "${1}${2}:${3}"),
    (r"([0-9]) ?[时時시] ?([0-9]{1,2}) ?[分분] ?([0-9]{1,2}) ?[秒초]", "${1}:${2}:${3}"),
    (r"([0-9]) ?[时時시] ?([0-9]{1,2}) ?[分분]", "${1}:${2}"),
    (r"(?i) ([0-9]{1,2}) ?([ap]m)$", " ${1}:00 ${2}"),
)
_SPREADSHEET_EPOCH_DAYS = 25_569  # from 1899-12-30 to 1970
# Counted times are recognised between 1990 and 2080, which keeps the ways of counting apart.
_EARLIEST_MS, _LATEST_MS = 7305 * DAY_MS, 40_177 * DAY_MS


@dataclass(frozen=True)
class _Count:
    """A way to write an instant as one number."""

    unit_ms: float
    epoch_days: int = 0
    suffix: str = "Z"  # empty where it counts local time


_COUNTS = (
    *(_Count(unit_ms) for unit_ms in (1e3, 1, 1e-3, 1e-6)),
    _Count(DAY_MS, _SPREADSHEET_EPOCH_DAYS, ""),
    _Count(DAY_MS / 1e6, _SPREADSHEET_EPOCH_DAYS, ""),  # WinCC's Time_ms
    _Count(1e-4, 134_774),  # Windows FILETIME
)


@dataclass(frozen=True)
class TimeColumns:
    """The columns that together give a row's time."""

    parts: tuple[int, ...]  # a whole stamp; a date and a clock; or year, month, day, hour and so on
    counted: bool = False  # a number, such as seconds since 1970
    milliseconds: int | None = None
    ending: int | None = None  # AM, PM or an offset
    offset_ms: int | None = None  # as the header states it

    @property
    def columns(self) -> tuple[int, ...]:
        return (*self.parts, *(column for column in (self.milliseconds, self.ending) if column is not None))

    def texts(self, block: Block, last_date: str = "") -> pl.Series:
        """Each row's stamp as one text. `last_date` is the last date written above the block."""
        first, *others = (block.column(index) for index in self.parts)
        if self.counted:
            first = spell_counts(first)
        if len(others) == 1:
            # Some logs write the date only when it changes.
            dates = first.replace("", None).forward_fill().fill_null(last_date)
            clocks = _spell_clocks(others[0])
            first = (dates.str.replace(r"[ T]0?0:00(:00(\.0+)?)?$| 12:00:00 AM$", "") + " " + clocks).zip_with(
                clocks != "", clocks
            )
        elif others:
            month, day, *clock = others
            first = first + "-" + month + "-" + day + " " + clock[0]
            for part in clock[1:] or [pl.Series(["00"])]:
                first = first + ":" + part
        if self.milliseconds is not None:
            fraction = block.column(self.milliseconds).str.zfill(3)
            first = (first + "." + fraction).zip_with(first.str.contains(r":\d\d:\d\d$"), first)
        return first if self.ending is None else (first + " " + block.column(self.ending)).str.strip_chars()


def split_stamps(texts: pl.Series) -> pl.DataFrame:
    """Columns `date` (the text with "@" for its clock; empty if it can be no stamp) and `clock_ms`."""
    runs = texts.rle().struct.unnest()
    distinct = runs["value"].str.slice(0, _MAX_STAMP_CHARS)
    parts = distinct.str.extract_groups(_CLOCK)
    if parts.struct[1].has_nulls():
        unusual = parts.struct[1].is_null().arg_true()
        respelled = distinct.gather(unusual).str.normalize("NFKC")
        for pattern, replacement in _RESPELLINGS:
            respelled = respelled.str.replace(pattern, replacement)
        distinct = distinct.scatter(unusual, respelled)
        parts = distinct.str.extract_groups(_CLOCK)
    hour, minute, second = (pl.col(group).cast(pl.Int32).fill_null(0) for group in "234")
    fraction = pl.col("5").str.slice(0, 3).str.pad_end(3, "0").cast(pl.Int32).fill_null(0)
    clock_ms = hour * HOUR_MS + minute * MINUTE_MS + second * SECOND_MS + fraction
    around = pl.col("1").fill_null("") + "@" + pl.col("6").fill_null("")
    possible = (minute < 60) & (second <= 60) & (clock_ms <= DAY_MS)
    # A bare number is a date only if it has eight digits.
    no_date = pl.col("text").str.contains(r"^[-+]?[0-9]*[.,]?[0-9]*$|:") & (pl.col("text").str.len_bytes() != 8)
    split = (
        parts.struct.unnest()
        .with_columns(text=distinct)
        .select(
            date=pl.when(pl.col("2").is_not_null() & possible).then(around).when(~no_date).then("text").fill_null(""),
            clock_ms=clock_ms,
        )
    )
    if len(split) == len(texts):
        return split
    return split[np.repeat(np.arange(len(runs)), runs["len"].cast(pl.Int64).to_numpy())]


def are_stamps(texts: pl.Series) -> Flags:
    dates = split_stamps(texts)["date"]
    readable = [text for text in dates.unique() if parse_date(text)]
    return dates.is_in(readable).to_numpy()


def are_clocks(texts: pl.Series) -> Flags:
    texts = texts.str.replace(_DAY_ZERO, "")
    likely = texts.str.contains(_ONLY_A_CLOCK) & ~texts.str.contains(r"^[0-9]+\.[0-9]+$")
    return np.asarray(likely.to_numpy() & are_stamps("2000-01-01 " + texts.set(~likely, "")))


def spell_counts(texts: pl.Series) -> pl.Series:
    """Epoch times and spreadsheet serial numbers as ISO 8601. Other cells stay as they are."""
    numbers = as_floats(texts).to_numpy()
    for count in _COUNTS:
        with np.errstate(over="ignore"):
            time_ms = numbers * count.unit_ms - count.epoch_days * DAY_MS
        # "1.64839E+12" is what a spreadsheet leaves of a time: the rest of its digits are gone.
        fits = (time_ms >= _EARLIEST_MS) & (time_ms < _LATEST_MS)
        if fits.any():
            fits &= ~texts.str.contains(r"^[0-9.,]{1,9}[eE]").to_numpy()
            time_ms = np.where(fits, time_ms, 0)
            if not count.suffix:
                time_ms = _without_rounding_error(time_ms, texts, count.unit_ms)
            instants = pl.Series(np.rint(time_ms).astype(np.int64)).cast(pl.Datetime("ms"))
            texts = (instants.dt.to_string(ISO) + count.suffix).zip_with(pl.Series(fits), texts)
    return texts


def _spell_clocks(texts: pl.Series) -> pl.Series:
    """A column of clock readings, in which 14 and 1400 are two in the afternoon."""
    texts = _spell_day_fractions(texts.str.replace(_DAY_ZERO, ""))
    texts = texts.str.replace(r"^([0-9]{2})([0-9]{2})([0-9]{2})$", "${1}:${2}:${3}")
    return texts.str.replace(r"^([0-9]{2})([0-9]{2})$", "${1}:${2}").str.replace(r"^([0-9]{1,2})$", "${1}:00")


def _spell_day_fractions(texts: pl.Series) -> pl.Series:
    """A clock column in which a spreadsheet's 0.5 is noon."""
    fractions = texts.str.contains(r"^0(?:[.,][0-9]+)?$")
    if not (fractions & (texts.str.len_bytes() > 4)).any():
        return texts
    digits = texts.zip_with(fractions, pl.Series(["0"]))
    clock_ms = _without_rounding_error(as_floats(digits).to_numpy() * DAY_MS, digits, DAY_MS)
    clocks = pl.Series(np.rint(clock_ms).astype(np.int64)).cast(pl.Datetime("ms")).dt.to_string("%T%.3f")
    return clocks.zip_with(fractions, texts)


def _without_rounding_error(time_ms: Floats, digits: pl.Series, unit_ms: float) -> Floats:
    """The whole minute or second that a fraction of a day stands for: 14:28:00.2 would fall into the next tick."""
    decimals = digits.str.extract(r"[.,]([0-9]*)").str.len_bytes().fill_null(0).to_numpy().astype(np.float64)
    tolerance_ms = 0.5 * unit_ms * 10**-decimals + 1
    for step_ms in (SECOND_MS, MINUTE_MS):
        whole = np.rint(time_ms / step_ms) * step_ms
        time_ms = np.where(np.abs(whole - time_ms) <= tolerance_ms, whole, time_ms)
    return time_ms
