"""The decoder for a configured source."""

from collections.abc import Set

from softsensor.config.source import SourceConfig
from softsensor.payloads.decoder import COUNTERS, Decoded, Decoder, ParsingDecoder
from softsensor.payloads.influx import parse_influx
from softsensor.payloads.limits import BadPayload
from softsensor.payloads.names import TagNames
from softsensor.payloads.opcua import honour_telegraf_status, parse_opcua
from softsensor.payloads.paths import PathsParser
from softsensor.payloads.plain import parse_json, parse_value
from softsensor.payloads.presets import PRESETS
from softsensor.payloads.telemetry import parse_thingsboard, parse_umh
from softsensor.payloads.values import PayloadParser

__all__ = ["COUNTERS", "BadPayload", "Decoded", "Decoder", "make_decoder"]

_PARSERS: dict[str, PayloadParser] = {
    "json": parse_json,
    "value": parse_value,
    "thingsboard": parse_thingsboard,
    "umh": parse_umh,
    "opcua": parse_opcua,
    "influx": parse_influx,
}
_WRITTEN_BY_TELEGRAF = ("telegraf", "influx")


def make_decoder(source: SourceConfig, wanted: Set[str] | None = None, keep_others: bool = False) -> Decoder:
    """`wanted` are the tags that sensors read. Other values are dropped, or kept under their full names."""
    names = TagNames(source, wanted, keep_others)
    if source.format == "sparkplug":
        # Imported late, so that protobuf costs time and memory only where it is used.
        from softsensor.payloads.sparkplug.host import SparkplugDecoder

        return SparkplugDecoder(source, names)
    return ParsingDecoder(source, names, _parser(source))


def _parser(source: SourceConfig) -> PayloadParser:
    parse = _PARSERS.get(source.format) or PathsParser([source.paths] if source.paths else PRESETS[source.format])
    if source.format in _WRITTEN_BY_TELEGRAF:
        return lambda topic, payload: honour_telegraf_status(parse(topic, payload))
    return parse
