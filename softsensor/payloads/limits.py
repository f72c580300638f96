"""How much one message may hold, and the error for one that cannot be used."""

import zlib

# Mosquitto 2.1 refuses larger packets by default. A birth of 10,000 Sparkplug metrics takes about 1 MB.
MAX_PAYLOAD_BYTES = 2_000_000
# An hour of 5-second readings of 64 tags, sent as one batch, fits.
MAX_VALUES = 50_000
# The deepest preset, OPC UA, nests seven levels.
MAX_NESTING = 32
# Of a value's full name, with its topic.
MAX_NAME_LENGTH = 2048
# The parts of an origin. Each field is looked up under each; Telegraf rarely adds more than ten.
MAX_LABELS = 32

_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32
# Enough to recognise a value, within one line of a log.
_EXCERPT_LENGTH = 60


class BadPayload(Exception):
    """The sender's fault. `reason` is one of a few fixed phrases, fit for a counter; the message adds the detail."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        self.reason = reason


def check_value_count(count: int) -> None:
    if count > MAX_VALUES:
        raise BadPayload("too many values", f"a message may hold {MAX_VALUES}")


def inflate(compressed: bytes) -> bytes:
    inflater = zlib.decompressobj(_ZLIB_OR_GZIP)
    try:
        payload = inflater.decompress(compressed, MAX_PAYLOAD_BYTES + 1)
    except zlib.error as error:
        raise BadPayload("damaged compression", str(error)) from None
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise BadPayload("too large", f"it unpacks to more than {MAX_PAYLOAD_BYTES} bytes")
    if not inflater.eof:
        raise BadPayload("damaged compression", "it ends early")
    return payload


def excerpt(sent: object) -> str:
    """A sender's text, short and with control characters escaped, for a log or a terminal."""
    if isinstance(sent, list | dict):
        return "a list" if isinstance(sent, list) else "an object"
    text = repr(sent[:_EXCERPT_LENGTH] if isinstance(sent, str | bytes) else sent)
    return text if len(text) <= _EXCERPT_LENGTH else text[:_EXCERPT_LENGTH] + "..."
