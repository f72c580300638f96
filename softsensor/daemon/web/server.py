"""HTTP, by Waitress: listening, the bounds on clients, and the headers that keep browsers safe."""

import errno
import logging
import math
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from http import HTTPStatus
from typing import Any, cast
from urllib.parse import parse_qsl, urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from waitress import wasyncore
from waitress.server import create_server
from waitress.task import ThreadedTaskDispatcher

from softsensor.config.web import WebConfig, is_address
from softsensor.daemon.web.site import PROBES, Response, Site, plain
from softsensor.daemon.web.status import LiveStatus

log = logging.getLogger(__name__)
# It warns of every request that has to wait for a thread, which is how a flood is meant to be slowed.
logging.getLogger("waitress.queue").setLevel(logging.ERROR)

# Daemons that share a machine take these in turn, and after them any free port.
DEFAULT_PORTS = range(9570, 9602)
# A quarter of the files that a process may usually open.
MOST_CONNECTIONS = 250
LIMITS: dict[str, Any] = {
    "threads": 3,  # one may be reading a record and one making the metrics, and a page is still answered
    "connection_limit": 2 * MOST_CONNECTIONS,  # never reached, since Waitress would then accept no probe
    "channel_timeout": 5,  # seconds, after which a silent connection is closed
    "max_request_header_size": 32 * 1024,  # a browser sends about 1 kB, and cookies of other programs on this host
    "max_request_body_size": 1,  # nothing here takes a body
    "outbuf_high_watermark": 1024 * 1024,  # more than any one answer, so a slow reader holds no thread
}
# A thread rests this long after each answer, which holds a flood to 100 requests a second. A page makes two or three.
_REST_S = LIMITS["threads"] / 100
# After a probe, or making room for a connection. A probe behind the most connections then waits half a second.
_SHORT_REST_S = 0.002
# The serving thread looks this often whether it should stop.
_STOP_WITHIN_S = 0.1

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class HttpServer:
    """Waitress, such that no crowd locks out a probe: probes have a thread, and a new connection always has room."""

    def __init__(self, application: WSGIApplication, listener: socket.socket) -> None:
        self._sockets: dict[int, Any] = {}
        options = {"ident": "softsensor", "log_socket_errors": False, **LIMITS}
        self._server = cast(Any, create_server(application, self._sockets, sockets=[listener], **options))
        self._server.add_task = self._dispatch
        # Waitress would close silent connections in the middle of a poll. One that it accepts in the same poll gets a
        # closed one's descriptor, with the error that the poll found on that, and is reset.
        self._server.next_channel_cleanup = math.inf
        self._probes = ThreadedTaskDispatcher()
        self._probes.set_thread_count(1)

    def poll(self, timeout_s: float) -> None:
        self._server.maintenance(time.time())
        channels = self._server.active_channels.values()
        if len(channels) > MOST_CONNECTIONS:
            min(channels, key=lambda channel: channel.last_activity).handle_close()
            time.sleep(_SHORT_REST_S)
        wasyncore.loop(timeout_s, use_poll=True, map=self._sockets, count=1)

    def close(self) -> None:
        self._probes.shutdown()
        self._server.task_dispatcher.shutdown()
        wasyncore.close_all(self._sockets)

    def _dispatch(self, channel: Any) -> None:
        is_probe = getattr(channel.requests[0], "path", None) in PROBES  # a malformed request has none
        (self._probes if is_probe else self._server.task_dispatcher).add_task(channel)


class WebServer:
    """Serves the live status from background threads. `url` is None while nothing is being served."""

    def __init__(self, config: WebConfig, live: LiveStatus) -> None:
        self.url: str | None = None
        self._config, self._site = config, Site(live)
        self._host_names = {"localhost", *(name.lower().rstrip(".") for name in config.allowed_hosts)}
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        """A port that cannot be had is logged, not raised: predictions matter more than the page."""
        config = self._config
        if not config.enabled:
            return
        try:
            listener = _listen(config.host, [*DEFAULT_PORTS, 0] if config.port is None else [config.port])
        except OSError as error:
            log.error(
                "no live page, metrics or probes: cannot listen on %s port %s (%s); change [web] host or port",
                config.host,
                DEFAULT_PORTS[0] if config.port is None else config.port,
                error.strerror,
            )
            return
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(config.host, config.host)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        self._thread = threading.Thread(target=self._serve, args=(listener,), name="web", daemon=True)
        self._thread.start()
        log.info("live page at %s", self.url)

    def stop(self) -> None:
        self._stopping.set()
        if self._thread is not None:
            self._thread.join()
        self._thread = self.url = None

    def _serve(self, listener: socket.socket) -> None:
        with closing(HttpServer(self._application, listener)) as server:
            while not self._stopping.is_set():
                server.poll(_STOP_WITHIN_S)

    def _application(self, request: WSGIEnvironment, start_response: StartResponse) -> Iterator[bytes]:
        response = self._answer(request)
        headers = {"Content-Type": response.media_type, "Content-Length": str(len(response.body)), **_HEADERS}
        start_response(f"{response.status.value} {response.status.phrase}", list(headers.items()))
        yield b"" if request["REQUEST_METHOD"] == "HEAD" else response.body
        time.sleep(_SHORT_REST_S if request["PATH_INFO"] in PROBES else _REST_S)

    def _answer(self, request: WSGIEnvironment) -> Response:
        path = request["PATH_INFO"].encode("latin-1").decode(errors="replace")
        if request["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return plain(HTTPStatus.NOT_IMPLEMENTED, "nothing can be changed here")
        if path not in PROBES and not self._is_known(request.get("HTTP_HOST", "")):
            return plain(HTTPStatus.MISDIRECTED_REQUEST, "unknown host name: add it to allowed_hosts under [web]")
        return self._site.answer(path, dict(parse_qsl(request["QUERY_STRING"])))

    def _is_known(self, host_header: str) -> bool:
        """A web site can point a name of its own at this machine to read the page, but never a bare address."""
        try:
            host = urlsplit("//" + host_header).hostname or ""
        except ValueError:
            return False
        return is_address(host) or host.rstrip(".") in self._host_names


def _listen(host: str, ports: list[int]) -> socket.socket:
    """On the first of the ports that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, ports[0]), family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        if error.errno != errno.EADDRINUSE or len(ports) == 1:
            raise
    return _listen(host, ports[1:])
