"""Influx line protocol: `measurement,key=label field=1.5,other=4i 1790000000120000000`, one record a line."""

import re

from softsensor.payloads.limits import BadPayload, check_value_count, excerpt
from softsensor.payloads.values import PayloadRecord, PayloadRecords

# Every repetition is possessive, so no line can make the patterns backtrack.
_KEY = r"(?:[^ ,=\\]++|\\.)++"
_VALUE = r'(?:"(?:[^"\\]++|\\.)*+"|[^ ,"]*+)'
_LINE = re.compile(
    r"(?P<series>(?:[^ \\]++|\\.)++)"
    rf" ++(?P<fields>{_KEY}={_VALUE}(?:,{_KEY}={_VALUE})*+)"
    r"(?: ++(?P<time>-?[0-9]++))?"
)
_FIELDS = re.compile(f"({_KEY})=({_VALUE})")
_SERIES_PART = re.compile(r"(?:[^,\\]++|\\.)++")
_ESCAPE = re.compile(r"\\([ ,=\\])")
_INTEGER = re.compile(r"-?[0-9]++[iu]")
_SHORT_TRUTHS = {"t": "true", "T": "true", "f": "false", "F": "false"}


def parse_influx(topic: str, payload: bytes) -> PayloadRecords:
    check_value_count(payload.count(b"\n"))
    for line in payload.decode("utf-8-sig", errors="replace").split("\n"):
        line = line.strip(" \t\r\0")
        if line and not line.startswith("#"):
            yield _record(topic, line)


def _record(topic: str, line: str) -> PayloadRecord | BadPayload:
    match = _LINE.fullmatch(line)
    if match is None:
        return BadPayload("not line protocol", excerpt(line))
    parts = [_unescape(part) for part in _SERIES_PART.findall(match["series"])]
    fields = {_unescape(key): _plain(text) for key, text in _FIELDS.findall(match["fields"])}
    return (topic, *parts[:1], *sorted(parts[1:])), match["time"], fields


def _unescape(text: str) -> str:
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text


def _plain(text: str) -> str:
    """A value without the marks of its type."""
    if text.startswith('"'):
        return text[1:-1]
    return text[:-1] if _INTEGER.fullmatch(text) else _SHORT_TRUTHS.get(text, text)
