"""Keeps a process that will run for a year from holding memory that it needed once."""

import ctypes
import mmap
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "malloc_trim")
_M_MMAP_THRESHOLD = -3  # from malloc.h
# Above a message or a tick, and below a checkpoint or a record.
_LARGE_BYTES = 2**20
# A read-only mapping of LLVM's library, with the size of the pages that differ from the file.
_LLVM_MAPPING = re.compile(r"^(\w+)-(\w+) r-.p .*libllvmlite.*\n(?:.*\n)*?Anonymous: +(\d+) kB", re.MULTILINE)


def release_freed_memory() -> None:
    """The allocator would keep the megabytes that a checkpoint passes through."""
    if _IS_GLIBC:
        _libc.malloc_trim(0)


def map_large_buffers() -> None:
    """By default glibc learns to keep large buffers on its heap, where growing one means holding two."""
    if _IS_GLIBC:
        _libc.mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)


def release_compiler() -> None:
    """A start maps 65 MB of LLVM that is not run again. A page that is comes back from its file."""
    with suppress(OSError):
        for start, end, changed_kb in _LLVM_MAPPING.findall(Path("/proc/self/smaps").read_text(errors="replace")):
            if changed_kb == "0":
                first, last = int(start, 16), int(end, 16)
                _libc.madvise(ctypes.c_void_p(first), ctypes.c_size_t(last - first), mmap.MADV_DONTNEED)


@contextmanager
def without_scipy() -> Iterator[None]:
    """At its first use numba loads SciPy's linear algebra, if that is installed. Nothing here calls it."""
    hidden = "scipy.linalg" not in sys.modules
    if hidden:
        sys.modules["scipy.linalg"] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        if hidden:
            del sys.modules["scipy.linalg"]
