"""JSON of any shape, read by paths such as `values.*.v`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import Any, TypeAlias

from softsensor.config.source import PathsConfig
from softsensor.payloads.documents import read_documents
from softsensor.payloads.limits import MAX_VALUES, BadPayload, check_value_count
from softsensor.payloads.values import Origin, PayloadRecord, PayloadRecords, split_topic, to_number

Path: TypeAlias = tuple[str, ...]
# The keys and nodes from a document's root, whose key is None, down to one place in it.
Trail: TypeAlias = tuple[tuple[str | int | None, Any], ...]

EACH = "*"
_ABSENT = object()
# Longer than any gateway's word for a quality.
_LONGEST_QUALITY = 100
_INDEX = re.compile(r"[0-9]{1,9}")
_UNESCAPED_DOT = re.compile(r"(?<!\\)\.")


class PathsParser:
    """Reads each document by the first of the layouts that finds something in it."""

    def __init__(self, layouts: Sequence[PathsConfig]) -> None:
        self._layouts = [_Extractor(paths) for paths in layouts]
        self._expected = " or ".join(paths.value for paths in layouts)

    def __call__(self, topic: str, payload: bytes) -> PayloadRecords:
        for document in read_documents(payload):
            for layout in self._layouts:
                records = layout.records(topic, document)
                if first := next(records, None):
                    yield first
                    yield from records
                    break
            else:
                if not any(layout.is_empty(document) for layout in self._layouts):
                    yield BadPayload("wrong shape", f"there is no value at {self._expected}")


class _Extractor:
    """A record is each place that the value's path reaches by its last `*`; the other paths are followed from there.

    Where that `*` ends the path and nothing else depends on it, the whole object around it is one record.
    """

    def __init__(self, paths: PathsConfig) -> None:
        value = _split(paths.value)
        per_field = any(_split(path).count(EACH) >= value.count(EACH) for path in _listed(paths.time, paths.quality))
        self._is_table = value[-1] == EACH and paths.name is None and not per_field
        if self._is_table:
            self._anchor = value[:-1]
        else:
            self._anchor = value[: max((depth for depth, key in enumerate(value, 1) if key == EACH), default=0)]
        self._value = value[len(self._anchor) :]
        self._stem = tuple(takewhile(lambda key: key != EACH, value))
        self._names = self._branches(paths.name)
        self._times = self._branches(paths.time)
        self._qualities = self._branches(paths.quality)
        self._failed = self._branches(paths.bad)
        self._origins = self._branches(paths.origin)
        self._good = [_fold(quality) for quality in paths.good]
        beside = [*self._times, *self._qualities, *self._failed, *self._origins]
        self._not_fields = {branch.rest[0] for branch in beside if branch.depth == len(self._anchor) and branch.rest}

    def records(self, topic: str, document: Any) -> Iterator[PayloadRecord]:
        for trail in _trails(document, self._anchor):
            found = self._table(topic, trail) if self._is_table else self._item(topic, trail)
            if found is None:
                continue
            origin, fields = found
            if not self._is_good(trail):
                fields = dict.fromkeys(fields)
            for branch in self._origins:
                origin += branch.labels(trail)
            yield origin, _first(self._times, trail), fields

    def is_empty(self, document: Any) -> bool:
        """Whether the place for values is there, with nothing in it."""
        return _follow(document, self._stem) in ([], {})

    def _table(self, topic: str, trail: Trail) -> tuple[Origin, dict[str, Any]] | None:
        table = trail[-1][1]
        if type(table) is not dict:
            return None
        fields = {field: value for field, value in table.items() if field not in self._not_fields}
        if type(failed := _first(self._failed, trail)) is dict:
            fields.update(dict.fromkeys(failed))
        return ((topic,), fields) if fields else None

    def _item(self, topic: str, trail: Trail) -> tuple[Origin, dict[str, Any]] | None:
        key, item = trail[-1]
        value = _follow(item, self._value)
        if value is _ABSENT and self._is_good(trail):
            return None
        origin: Origin = (topic,)
        if self._names:
            name = _first(self._names, trail)
        elif isinstance(key, str):
            name = key
        else:
            origin, name = split_topic(topic)
        return (origin, {str(name): value}) if type(name) in (str, int) else None

    def _is_good(self, trail: Trail) -> bool:
        quality = _first(self._qualities, trail)
        return quality is None or _fold(quality) in self._good

    def _branches(self, paths: str | Sequence[str] | None) -> "list[_Branch]":
        return [_Branch(_split(path), self._anchor) for path in _listed(paths)]


class _Branch:
    """A path that follows a record's trail for as long as the two agree, so that a shared `*` means the same item."""

    def __init__(self, path: Path, anchor: Path) -> None:
        self.depth = len(list(takewhile(lambda keys: keys[0] == keys[1], zip(path, anchor, strict=False))))
        self.rest = path[self.depth :]

    def find(self, trail: Trail) -> Any:
        """A path that ends on the trail gives the key there, such as a device's name."""
        key, node = trail[self.depth]
        if EACH in self.rest:  # a list or an object that runs parallel to the values
            return _follow(node, tuple(str(trail[-1][0]) if step == EACH else step for step in self.rest))
        return _follow(node, self.rest) if self.rest else key

    def labels(self, trail: Trail) -> Origin:
        if self.rest[-1:] == (EACH,):
            table = _follow(trail[self.depth][1], self.rest[:-1])
            return tuple(f"{key}={label}" for key, label in sorted(table.items())) if type(table) is dict else ()
        label = self.find(trail)
        return (str(label),) if type(label) in (str, int) else ()


def _listed(*settings: str | Sequence[str] | None) -> list[str]:
    return [path for setting in settings for path in ([setting] if isinstance(setting, str) else setting or ())]


def _split(path: str) -> Path:
    return tuple(key.replace("\\.", ".") for key in _UNESCAPED_DOT.split(path))


def _fold(quality: Any) -> Any:
    """Gateways with templates often write a code or a Boolean as text."""
    if not isinstance(quality, str):
        return quality
    text = quality[:_LONGEST_QUALITY].casefold()
    number = to_number(text)
    return text if number is None else number


def _first(branches: list[_Branch], trail: Trail) -> Any:
    for branch in branches:
        found = branch.find(trail)
        if found is not _ABSENT and found is not None:
            return found
    return None


def _follow(node: Any, path: Path) -> Any:
    for key in path:
        if type(node) is dict:
            node = node.get(key, _ABSENT)
        elif type(node) is list and _INDEX.fullmatch(key) and int(key) < len(node):
            node = node[int(key)]
        else:
            return _ABSENT
    return node


def _trails(document: Any, path: Path) -> list[Trail]:
    trails: list[Trail] = [((None, document),)]
    for key in path:
        longer = ((*trail, step) for trail in trails for step in _steps(trail[-1][1], key))
        trails = list(islice(longer, MAX_VALUES + 1))
        check_value_count(len(trails))
    return trails


def _steps(node: Any, key: str) -> Iterable[tuple[str | int, Any]]:
    if key != EACH:
        child = _follow(node, (key,))
        return () if child is _ABSENT else ((key, child),)
    if type(node) is dict:
        return node.items()
    return enumerate(node) if type(node) is list else ()
