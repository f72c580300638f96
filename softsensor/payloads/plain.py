"""The two simplest formats: `json`, which is the product's own, and a bare `value` on each topic."""

from softsensor.payloads.documents import read_documents
from softsensor.payloads.limits import BadPayload
from softsensor.payloads.values import PayloadRecords, split_topic

_JSON_SHAPE = 'format "json" is {"time": ..., "values": {"tag": number}}'
# Reading these by their arrival instead would be silently wrong for a backlog.
_MISNAMED_TIMES = frozenset({"time", "timestamp", "timestamp_ms", "time_stamp", "datetime", "date", "ts", "t"})


def parse_json(topic: str, payload: bytes) -> PayloadRecords:
    for document in read_documents(payload):
        if type(document) is not dict or type(values := document.get("values")) is not dict:
            yield BadPayload("wrong shape", _JSON_SHAPE)
        elif "time" not in document and not _MISNAMED_TIMES.isdisjoint(map(str.lower, document)):
            yield BadPayload("wrong shape", f'the time has another key: use format "paths" or a preset; {_JSON_SHAPE}')
        else:
            yield (topic,), document.get("time"), values


def parse_value(topic: str, payload: bytes) -> PayloadRecords:
    origin, field = split_topic(topic)
    text = payload.decode("utf-8-sig", errors="replace").strip(' \t\r\n\0"')
    return [(origin, None, {field: None if text == "null" else text})]
