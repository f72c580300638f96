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
_OFFSET = r"[+-]\d[\d:.]{,5}(?<=\d)"
_ABBREVIATION = "|".join(sorted(ZONE_ABBREVIATIONS - {"z"})).upper()
# The likeliest to be complete come first. An abbreviation needs a label, since MST is also the main steam temperature.
_MENTIONS = (
    r"\b((?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific|US)(?:/[A-Z][\w-]+)+)",
    r"((?:\b[A-Z][\w.]{,12} ){1,3}(?:Standard|Daylight|Summer) Time)",
    r"(\((?:UTC|GMT)(?:[+-]\d\d:\d\d)?\) [A-Z][a-z]+)",  # Windows lists its zones by their offset in winter
    rf"\b((?:UTC|GMT) ?{_OFFSET})",
    rf"{_LABEL}[^\w\n]+?({_OFFSET})",
    rf"(?:{_LABEL}|(?i:\btime(?:stamp)?s?(?: are)?(?: in)?))[^\w\n]+({_ABBREVIATION})\b",
    r"\b(UTC)\b",
)
# The zone of "Exported at 09:00 UTC" may be that of the office, and not that of the rows.
_CLOCK_WITH_ZONE = r"(?<![-+\d])\d\d?:\d\d[\d:.]{,12}(?: ?[AP]M)? ?\(?[A-Z]{3,4}\b"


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


def mentioned_zone(lines: Iterable[str]) -> str | None:
    """As it is written in these lines of text."""
    text = re.sub(_CLOCK_WITH_ZONE, "", "\n".join(lines))
    return next((found[1] for pattern in _MENTIONS if (found := re.search(pattern, text))), None)


def zone_of_mention(mention: str) -> tzinfo | None:
    """None unless it settles the offset all year. People write CET or EST for zones with and without summer time."""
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
