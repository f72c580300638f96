"""What is at each path, and how much of the processor it may take."""

import math
import threading
import time
from collections.abc import Callable
from functools import cache, partial
from http import HTTPStatus
from importlib.resources import files

import msgspec
from msgspec import Struct

from softsensor.assets import asset_text
from softsensor.daemon.web import api, metrics
from softsensor.daemon.web.status import LiveStatus
from softsensor.errors import UserError

PROBES = ("/healthz", "/readyz")

_SENSOR_PATH = "/api/sensors/"
_JSON = "application/json"
_MEDIA_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
_STATIC = files(__package__) / "static"
_OWN_FILES = frozenset(file.name for file in _STATIC.iterdir())
_SHARED_FILES = ("theme.css", "chart.js", "uplot/uPlot.iife.min.js", "uplot/uPlot.min.css")
# After making a document, its copy is served for this many times as long as that took.
_REST_PER_DOCUMENT = 30
# After reading a record, none is read for this many times as long. Someone is waiting, so the share is larger.
_REST_PER_READING = 2


class Response(Struct, frozen=True):
    status: HTTPStatus
    media_type: str
    body: bytes


def plain(status: HTTPStatus, text: str) -> Response:
    return Response(status, "text/plain; charset=utf-8", f"{text}\n".encode())


class Site:
    def __init__(self, live: LiveStatus) -> None:
        self._live = live
        self._documents = {
            "/metrics": _Document(metrics.MEDIA_TYPE, partial(metrics.exposition, live)),
            "/api/sensors": _Document(_JSON, partial(api.overview, live)),
        }
        self._reading = threading.Lock()
        self._may_read_at_s = -math.inf

    def answer(self, path: str, query: dict[str, str]) -> Response:
        live, file_name = self._live, path.removeprefix("/") or "index.html"
        if path == "/healthz":
            return _probe(not live.stalled)
        if path == "/readyz":
            return _probe(live.problem is None)
        if path in self._documents:
            return self._documents[path].response()
        if file_name in _OWN_FILES or file_name in _SHARED_FILES:
            return _file(file_name)
        sensor, _, part = path.removeprefix(_SENSOR_PATH).partition("/")
        if (status := live.sensors.get(sensor)) is None or part not in ("", "log", "trend"):
            return plain(HTTPStatus.NOT_FOUND, "not found")
        if part == "":
            return Response(HTTPStatus.OK, _JSON, api.detail(status))
        if part == "log":
            return self._read_record(partial(api.alarm_log, status))
        try:
            wanted = msgspec.convert(query, api.TrendQuery, strict=False)
        except msgspec.ValidationError as error:
            return plain(HTTPStatus.BAD_REQUEST, str(error))
        return self._read_record(partial(api.trend, status, wanted))

    def _read_record(self, read: Callable[[], bytes]) -> Response:
        """One at a time. The others are told to come again, since a thread that waited could serve no page."""
        if time.monotonic() < self._may_read_at_s or not self._reading.acquire(blocking=False):
            return plain(HTTPStatus.TOO_MANY_REQUESTS, "a record is being read: ask again")
        began_s = time.thread_time()
        try:
            return Response(HTTPStatus.OK, _JSON, read())
        except (OSError, UserError) as error:
            return plain(HTTPStatus.INTERNAL_SERVER_ERROR, f"the record cannot be read: {error}")
        finally:
            self._may_read_at_s = time.monotonic() + _REST_PER_READING * (time.thread_time() - began_s)
            self._reading.release()


class _Document:
    """Something that covers every sensor. However many clients ask, making it takes a small share of one core."""

    def __init__(self, media_type: str, make: Callable[[], bytes]) -> None:
        self._media_type, self._make = media_type, make
        self._body, self._good_until_s = b"", 0.0
        self._lock = threading.Lock()

    def response(self) -> Response:
        with self._lock:
            if time.monotonic() >= self._good_until_s:
                began_s = time.thread_time()
                self._body = self._make()
                self._good_until_s = time.monotonic() + _REST_PER_DOCUMENT * (time.thread_time() - began_s)
            return Response(HTTPStatus.OK, self._media_type, self._body)


def _probe(passed: bool) -> Response:
    # Probes answer under any host name, so they keep the details to themselves.
    return plain(HTTPStatus.OK, "ok") if passed else plain(HTTPStatus.SERVICE_UNAVAILABLE, "unavailable")


@cache
def _file(name: str) -> Response:
    text = asset_text(name) if name in _SHARED_FILES else (_STATIC / name).read_text("utf-8")
    return Response(HTTPStatus.OK, f"{_MEDIA_TYPES[name.rpartition('.')[2]]}; charset=utf-8", text.encode())
