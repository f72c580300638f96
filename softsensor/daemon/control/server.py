"""The control socket: one line of JSON in, one out. Whoever may enter the state folder may use it."""

import logging
import os
import queue
import socket
import socketserver
import struct
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from softsensor.daemon.control.commands import MAX_REQUEST_BYTES, ControlRequest, parse_request
from softsensor.errors import UserError
from softsensor.storage.folder import StateFolder

log = logging.getLogger(__name__)

# The kernel's limit for a socket's path is 107 bytes on Linux and 103 on macOS.
_LONGEST_ADDRESS = 100
# A caller sends its line at once. Its answer may wait behind a checkpoint on a slow disk.
_REQUEST_TIMEOUT_S = 5.0
_REPLY_TIMEOUT_S = 60.0


class NoDaemon(UserError):
    pass


class Call(NamedTuple):
    request: ControlRequest
    caller: str
    reply: Future[dict[str, Any]]


def call_daemon(path: Path, request: ControlRequest) -> dict[str, Any]:
    try:
        with socket.socket(socket.AF_UNIX) as connection, _address(path) as address:
            connection.settimeout(_REPLY_TIMEOUT_S)
            connection.connect(address)
            connection.sendall(msgspec.json.encode(request) + b"\n")
            line = connection.makefile("rb").readline()
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
        raise NoDaemon(f"no daemon is ready on {path.parent}: start `softsensor run`, or check --state") from None
    except PermissionError:
        raise UserError(f"no permission to use {path}: run this as the daemon's user") from None
    except (TimeoutError, ConnectionError):
        line = b""
    if not line:
        raise UserError("the daemon gave no answer: see its log for whether the command took effect")
    reply: dict[str, Any] = msgspec.json.decode(line)
    if "error" in reply:
        raise UserError(reply["error"])
    return reply


def flush_records(folder: StateFolder, sensor: str | None = None) -> None:
    """Call it before reading a record. A running daemon then writes the ticks that it holds in memory."""
    try:
        call_daemon(folder.control_socket, ControlRequest("flush", sensor))
    except NoDaemon:
        pass
    except (UserError, OSError) as error:
        log.warning("the record may lack its last 15 minutes: %s", error)


class ControlServer(socketserver.ThreadingUnixStreamServer):
    """Its threads only talk. The processing loop, roused by `wake`, has them `answer`ed."""

    daemon_threads = True

    def __init__(self, path: Path, wake: Callable[[], None]) -> None:
        self._path = path
        self._wake = wake
        self._calls: queue.SimpleQueue[Call] = queue.SimpleQueue()
        path.unlink(missing_ok=True)  # left by a killed daemon: we hold the folder's lock
        with _address(path) as address:
            super().__init__(address, _Handler, bind_and_activate=False)
            self.server_bind()
        path.chmod(0o600)
        self.server_activate()
        threading.Thread(target=self.serve_forever, name="control", daemon=True).start()

    def submit(self, request: ControlRequest, caller: str) -> dict[str, Any]:
        call = Call(request, caller, Future())
        self._calls.put(call)
        self._wake()
        return call.reply.result()

    def answer(self, handle: Callable[[ControlRequest, str], dict[str, Any]]) -> None:
        """`handle` takes each waiting request with its caller."""
        for call in self._waiting():
            try:
                call.reply.set_result(handle(call.request, call.caller))
            except UserError as error:
                call.reply.set_exception(error)
            finally:
                call.reply.cancel()  # frees the caller if the daemon is failing; otherwise it does nothing

    def _waiting(self) -> Iterator[Call]:
        while not self._calls.empty():
            yield self._calls.get()

    def close(self) -> None:
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)  # rouses the serving thread, which would sleep out its poll
        self.shutdown()
        self.server_close()
        self._path.unlink(missing_ok=True)
        for call in self._waiting():
            call.reply.cancel()


class _Handler(socketserver.StreamRequestHandler):
    server: ControlServer
    timeout = _REQUEST_TIMEOUT_S

    def handle(self) -> None:
        with suppress(OSError):  # the caller went away
            self.wfile.write(msgspec.json.encode(self._reply()) + b"\n")

    def _reply(self) -> dict[str, Any]:
        try:
            return self.server.submit(parse_request(self.rfile.readline(MAX_REQUEST_BYTES + 1)), self._caller())
        except UserError as error:
            return {"error": str(error)}
        except CancelledError:
            return {"error": "the daemon is stopping"}

    def _caller(self) -> str:
        if not hasattr(socket, "SO_PEERCRED"):
            return "the control socket"
        _, uid, _ = struct.unpack("iII", self.connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        return f"user {uid}"


@contextmanager
def _address(path: Path) -> Iterator[str]:
    """A name for the socket that fits, however long the folder's path is."""
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
        yield str(path)
        return
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)
