"""OPC UA PubSub in JSON, and the samples of Azure's OPC Publisher. Every header is optional, so paths cannot say it."""

import re
from typing import Any

from softsensor.payloads.documents import read_documents
from softsensor.payloads.limits import BadPayload, check_value_count
from softsensor.payloads.values import Origin, PayloadRecord, PayloadRecords, to_number

# A status code is good below this; uncertain and bad codes set one of the top two bits.
_FIRST_NOT_GOOD = 0x4000_0000
_HEADER_KEYS = frozenset({"MessageType", "DataSetWriterId", "DataSetWriterName", "SequenceNumber", "MessageId"})
# What tells two senders of one field apart. Each may stand in a message's own header or in the one around it.
_ORIGIN_KEYS = (
    *("PublisherId", "WriterGroupName", "DataSetWriterId", "DataSetWriterName"),
    *("DataSetWriterGroup", "EndpointUrl", "ApplicationUri"),  # Azure's
)
# How the standard and Windows write "no time".
_NO_TIME = ("0001-01-01", "1601-01-01")
# Where a field has no place for a status, a bad one is sent instead of the value, as a variant of this type.
_STATUS_CODE_TYPES = (19, "StatusCode")
# Telegraf writes "StatusBad (0x80000000)", or the bare code where it has no name for it.
_TELEGRAF_CODE = re.compile(r"\b0x([0-9A-Fa-f]{1,8})\)?\Z")
_TELEGRAF_NAME = re.compile(r"(?:Status)?(?:(Good|OK)|Bad|Uncertain)", re.IGNORECASE)
_TELEGRAF_LABEL = "Quality="


def parse_opcua(topic: str, payload: bytes) -> PayloadRecords:
    for document in read_documents(payload):
        for message in _listed(document.get("Messages", document) if type(document) is dict else None):
            if type(message) is dict:
                labels = (message.get(key, document.get(key)) for key in _ORIGIN_KEYS)
                yield from _data_set((topic, *(str(label) for label in labels if type(label) in (str, int))), message)
            else:
                yield BadPayload("wrong shape", "an OPC UA message is a JSON object")


def honour_telegraf_status(records: PayloadRecords) -> PayloadRecords:
    """Telegraf's OPC UA input puts the field `Quality` beside the values. Many users turn it into a label."""
    for record in records:
        if isinstance(record, BadPayload):
            yield record
            continue
        origin, time, fields = record[0], record[1], record[2] or {}
        verdicts: list[bool | None] = []
        for label in record[0]:
            if label.startswith(_TELEGRAF_LABEL) and (verdict := _judge(label[len(_TELEGRAF_LABEL) :])) is not None:
                verdicts.append(verdict)
                origin = tuple(part for part in origin if part != label)  # the node is the same, good or bad
        if type(quality := fields.get("Quality")) is str and to_number(quality) is None:
            verdicts.append(_judge(fields.pop("Quality")))
        if False in verdicts:
            fields.pop("DataType", None)
            yield origin, time, dict.fromkeys(fields) or None  # a node that has no value at all is sent without one
        else:
            yield origin, time, record[2]


def _judge(quality: str) -> bool | None:
    """Whether Telegraf's status is good. None if the text is no status."""
    if code := _TELEGRAF_CODE.search(quality):
        return _is_good(int(code[1], 16))
    return bool(name[1]) if (name := _TELEGRAF_NAME.match(quality)) else None


def _listed(messages: Any) -> list[Any]:
    if type(messages) is not list:
        return [messages]
    check_value_count(len(messages))
    return messages


def _data_set(origin: Origin, message: dict[str, Any]) -> PayloadRecords:
    if type(message.get("NodeId")) is str:
        fields = {message["NodeId"]: message}  # the status and the times stand within its value, or beside it
    elif "Payload" in message or not _HEADER_KEYS.isdisjoint(message):
        fields = message.get("Payload") or {}  # keep-alives and metadata have none
    else:
        fields, message = message, {}
    if type(fields) is not dict:
        yield BadPayload("wrong shape", "an OPC UA Payload is a JSON object")
        return
    time, is_good = _time(message, "Timestamp"), _is_good(message.get("Status"))
    if not (fields or is_good):
        yield origin, time, None
    for name, field in fields.items():
        yield _field(origin, name, field, time, is_good)


def _field(origin: Origin, name: str, field: Any, time: Any, is_good: bool) -> PayloadRecord:
    """A field is bare, a variant, or a data value that holds either."""
    while type(field) is dict:
        time = _time(field, "SourceTimestamp") or _time(field, "ServerTimestamp") or time
        is_good = is_good and _is_good(field.get("Status")) and _is_good(field.get("StatusCode"))
        is_good = is_good and field.get("UaType", field.get("Type")) not in _STATUS_CODE_TYPES
        field = field.get("Value", field.get("Body"))
    return origin, time, {name: field if is_good else None}


def _is_good(status: Any) -> bool:
    if type(status) is dict:
        status = status.get("Code", status.get("Symbol"))
    if type(status) is str:
        return status.startswith("Good")
    return status is None or (type(status) is int and 0 <= status < _FIRST_NOT_GOOD)


def _time(holder: dict[str, Any], key: str) -> Any:
    time = holder.get(key)
    return None if type(time) is str and time.startswith(_NO_TIME) else time
