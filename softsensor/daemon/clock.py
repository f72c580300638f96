"""The wall clock, and waiting: for a socket, a time limit or another thread."""

import select
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from softsensor.times import SECOND_MS


def wall_ms() -> int:
    return time.time_ns() // 1_000_000


def wait_readable(sources: Sequence[Any], timeout: float, writable: Any = None) -> None:
    watch = select.poll()
    for source in sources:
        watch.register(source, select.POLLIN)
    if writable is not None:
        watch.register(writable, select.POLLIN | select.POLLOUT)
    watch.poll(max(timeout, 0) * SECOND_MS)


class Waker:
    """Lets another thread, or a signal handler, end the loop's wait."""

    def __init__(self) -> None:
        self._writer, self._reader = socket.socketpair()
        self._writer.setblocking(False)
        self._reader.setblocking(False)
        self._woken = False

    def fileno(self) -> int:
        return self._reader.fileno()

    def wake(self) -> None:
        with suppress(OSError):  # already woken, or closed
            self._writer.send(b".")
        self._woken = True

    def reset(self) -> None:
        if self._woken:
            self._woken = False
            with suppress(BlockingIOError):
                self._reader.recv(4096)

    def close(self) -> None:
        self._writer.close()
        self._reader.close()
