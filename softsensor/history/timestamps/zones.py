"""Time zones, as the user names them and as the lines above a table do, and times that the user types."""

import difflib
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from softsensor.errors import UserError
from softsensor.history.timestamps.dates import ZONE_ABBREVIATIONS, parse_offset
from softsensor.times import DAY_MS, EPOCH

_LABEL = r"(?i:time ?zone|zeitzone|\btz|utc offset|fuseau horaire|zona horaria|fuso orario|пояс|时区|時區|タイムゾーン)"
# "Start time" and a lone "Time" say nothing of the rows, and the next word may be MST, the main steam temperature.
_TIMES = r"(?i:\ball times|\btime(?:stamp)?s(?= are| in| ?[:(\[])|^\W{,3}time(?:stamp)?(?= is| in| ?[:(\[]))"
_THEN = r"(?i: (?:are|is|in|shown|given|used))*+(?i:[^\w\n]{1,9}local(?: time)?)?[^\w\n]{,9}?"
_OFFSET = r"[+-]\d[\d:.]{,5}(?<=\d)"
_UTC_OFFSET = rf"\b(?:UTC|GMT) ?{_OFFSET}"
_ABBREVIATION = rf"\b(?:{'|'.join(sorted(ZONE_ABBREVIATIONS - {'z'})).upper()})\b"
_PLACE = r"\b(?:Africa|America|Asia|Atlantic|Australia|Etc|Europe|Indian|Pacific|US)(?:/[A-Z][\w+-]+)+"
_WINDOWS_UTC = "Coordinated Universal Time"
_NAME = "|".join(
    (
        _PLACE,
        rf"{_WINDOWS_UTC}(?![+-]\d)",
        r"(?:\b[A-Z][\w.]{,12} ){1,3}(?:Standard|Daylight|Summer) Time",
        rf"\((?:UTC|GMT)(?:[+-]\d\d:\d\d)?\) (?!{_WINDOWS_UTC})[A-Z][a-z]+",  # Windows lists zones by their winter
        _UTC_OFFSET,
    )
)
# In "CET (Europe/Berlin)" or "(UTC+01:00) Europe/Berlin", the place says more.
_ZONE = rf"(?:\(?(?:{_UTC_OFFSET}|(?!UTC){_ABBREVIATION})[ ()]+(?={_PLACE}))?({_NAME}|{_ABBREVIATION})"
_STATEMENT = rf"(?m)(?:{_LABEL}|{_TIMES}){_THEN}{_ZONE}|{_LABEL}{_THEN}({_OFFSET})"
# The zone of "Exported at 09:00 UTC+2" may be that of the office, and not that of the rows.
_CLOCK_WITH_ZONE = rf"(?<![-+\d])\d\d?:\d\d[\d:.]{{,12}}(?: ?[AP]M)? ?\(?{_ZONE}"


def find_zone(name: str) -> tzinfo:
    if zone := _zone_named(name):
        return zone
    known = _known_zones()
    nearest = [zone for zone in known if zone.endswith("/" + name.lower())] or difflib.get_close_matches(
        name.lower(), known, n=1
    )
    example = known[nearest[0]] if nearest else "Europe/Berlin"
    raise UserError(f"--timezone {name!r} is not known: give a name such as {example}, or an offset such as +08:00")


def parse_time(text: str, timezone: str | None = None) -> int:
    """An ISO 8601 date or time that the user has typed. Without an offset it is in `timezone`, or else UTC."""
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        raise UserError(f"{text!r} is not a time: write one such as 2026-01-31 or 2026-01-31T14:30") from None
    return (time.replace(tzinfo=time.tzinfo or find_zone(timezone or "UTC")) - EPOCH) // timedelta(milliseconds=1)


def stated_zones(time_names: Iterable[str], titles: Iterable[str]) -> list[str]:
    """Those in the names of the time columns, and those that a title labels as the zone of the times, as written."""
    named = [zone for name in time_names for zone in re.findall(_ZONE, name)]
    named = [zone for zone in named if not zone.endswith(" Time") or zone_of_mention(zone)]  # "Local Standard Time"
    labelled = [zone or offset for zone, offset in re.findall(_STATEMENT, "\n".join(titles))]
    return list(dict.fromkeys(named + labelled))


def mentioned_zone(titles: Iterable[str]) -> str | None:
    """The first that is a zone other than UTC, with or without a label. It may be the site's and not the export's."""
    mentions = re.findall(_NAME, re.sub(_CLOCK_WITH_ZONE, "", "\n".join(titles)))
    return next((one for one in mentions if (zone := zone_of_mention(one)) and not are_alike(zone, UTC)), None)


def are_alike(one: tzinfo, other: tzinfo) -> bool:
    return str(one) == str(other) or (one.utcoffset(None) is not None and one.utcoffset(None) == other.utcoffset(None))


def zone_of_mention(mention: str) -> tzinfo | None:
    """None unless it settles the offset all year. People write CET or EST for zones with and without summer time."""
    if mention == _WINDOWS_UTC:
        return UTC
    if mention.endswith(" Time"):
        from babel.core import get_global

        windows_zones = get_global("windows_zone_mapping")
        mention = windows_zones.get(max(filter(mention.endswith, windows_zones), key=len, default=""), mention)
    return None if mention.isalpha() and mention != "UTC" else _zone_named(mention)


def _zone_named(name: str) -> tzinfo | None:
    if name == "UTC":
        return UTC
    offset = re.fullmatch(r"(?:utc|gmt)? ?([+-](?:\d\d?(?::\d\d)?|\d{4}))", name.strip().lower())
    if offset and (offset_ms := parse_offset("utc" + offset[1])) is not None and abs(offset_ms) < DAY_MS:
        return timezone(timedelta(milliseconds=offset_ms))
    return ZoneInfo(_known_zones()[name.lower()]) if name.lower() in _known_zones() else None


@cache
def _known_zones() -> dict[str, str]:
    """Listing them reads several hundred files, and `SoftSensor.step` names a zone for each row."""
    return {zone.lower(): zone for zone in available_timezones()}
