"""ThingsBoard's and UMH's JSON. Both let values stand at any depth beside their time, so paths cannot say it."""

from typing import Any

from softsensor.payloads.documents import read_documents
from softsensor.payloads.limits import MAX_NAME_LENGTH, BadPayload, check_value_count
from softsensor.payloads.values import Origin, PayloadRecords, split_topic


def parse_thingsboard(topic: str, payload: bytes) -> PayloadRecords:
    for document in read_documents(payload):
        yield from _thingsboard_entry((topic,), document)


def parse_umh(topic: str, payload: bytes) -> PayloadRecords:
    for document in read_documents(payload):
        if type(document) is not dict:
            yield BadPayload("wrong shape", "a UMH message is a JSON object")
            continue
        time = document.pop("timestamp_ms", None)
        if "value" in document:
            origin, field = split_topic(topic)
            yield origin, time, {field: document["value"]}
        else:
            yield (topic,), time, _flattened(document)


def _thingsboard_entry(origin: Origin, entry: Any) -> PayloadRecords:
    """An entry holds values, with or without `ts` and `values` around them. From a gateway it holds devices."""
    if type(entry) is not dict:
        yield BadPayload("wrong shape", "ThingsBoard telemetry is a JSON object")
        return
    time = entry.pop("ts", None)
    if type(entry.get("values")) is dict:
        yield origin, time, _flattened(entry["values"])
        return
    devices = [name for name, content in entry.items() if _is_device(content)] if time is None else []
    for name in devices:
        content = entry.pop(name)
        entries = content if type(content) is list else [content]
        check_value_count(len(entries))
        for device_entry in entries:
            yield from _thingsboard_entry((*origin, name), device_entry)
    if entry:
        yield origin, time, _flattened(entry)


def _is_device(content: Any) -> bool:
    if type(content) is list:
        return not content or type(content[0]) is dict
    return type(content) is dict and "ts" in content


def _flattened(table: dict[str, Any], group: str = "") -> dict[str, Any]:
    """`{"pos": {"x": 1}}` has the field `pos/x`."""
    fields = {}
    for key, value in table.items():
        name = (group + key)[: MAX_NAME_LENGTH + 1]  # too long to be read, and would be repeated for each member
        if type(value) is dict:
            fields.update(_flattened(value, f"{name}/"))
            check_value_count(len(fields))
        else:
            fields[name] = value
    return fields
