"""The one stored form of a snapshot, for commissioned models, checkpoints and recordings.

A header of magic bytes, format version and CRC-32 is followed by MessagePack. An array is extension type 1,
holding its dtype, shape and raw bytes. Nothing is pickled, so opening a file runs no code from it.
"""

import os
import struct
import tempfile
import zlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from softsensor.config import SensorConfig
from softsensor.errors import UserError
from softsensor.state import State

FORMAT_VERSION = 2

_MAGIC = b"softsensor state"
_HEADER = struct.Struct("<16sII")
_ARRAY = 1


class DamagedState(UserError):
    """The bytes are not what was written."""


class NewerFormat(UserError):
    """Intact, but from a later release: it must be left as it is."""


def encode_state(state: State) -> bytearray:
    # Encoded in place behind the header: a second copy of a large state would set the daemon's peak memory.
    data = bytearray(_HEADER.size)
    msgspec.msgpack.Encoder(enc_hook=_to_plain).encode_into(state, data, _HEADER.size)
    _HEADER.pack_into(data, 0, _MAGIC, FORMAT_VERSION, _checksum(FORMAT_VERSION, memoryview(data)[_HEADER.size :]))
    return data


def decode_state(data: bytes | bytearray) -> State:
    if len(data) < _HEADER.size or not data.startswith(_MAGIC):
        raise DamagedState("not a softsensor state, or its start is damaged")
    _, version, checksum = _HEADER.unpack_from(data)
    body = memoryview(data)[_HEADER.size :]
    if _checksum(version, body) != checksum:
        raise DamagedState("its checksum does not match: it is damaged or cut short")
    if version > FORMAT_VERSION:
        raise NewerFormat(f"it has format {version}, and this release reads up to {FORMAT_VERSION}: upgrade softsensor")
    state: State = msgspec.msgpack.decode(body, ext_hook=_to_array)
    if version == 1:
        from softsensor.storage import format1  # it brings numba, which a reader of records need not load

        return format1.convert(state)
    return state


def write_state(path: Path, state: State) -> None:
    write_whole(path, encode_state(state))


def write_whole(path: Path, data: bytes | bytearray) -> None:
    """After a power cut the file is the old one or the new one, whole."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Make a rename durable. Windows cannot open a folder, and journals the rename itself."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def is_state_file(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def read_state(path: Path) -> State:
    try:
        return decode_state(path.read_bytes())
    except (DamagedState, NewerFormat) as error:
        raise type(error)(f"{path}: {error}") from error


def read_commissioned(config: SensorConfig) -> State | None:
    """The model that the configuration names, if it names one."""
    if config.commissioned is None:
        return None
    path = Path(config.commissioned)
    if not path.is_file():
        raise UserError(
            f"sensor {config.name!r}: the commissioned model {path} is missing. "
            "Copy it with the configuration, or remove `commissioned` to learn from a cold start"
        )
    return read_state(path)


def _checksum(version: int, body: memoryview) -> int:
    # Seeding with the version tells a damaged version field from a later release.
    return zlib.crc32(body, version)


def _to_plain(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return msgspec.msgpack.Ext(_ARRAY, msgspec.msgpack.encode((value.dtype.str, value.shape, value.tobytes())))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, int):  # a Duration
        return int(value)
    raise NotImplementedError(f"a snapshot cannot hold {type(value)}")


def _to_array(_code: int, data: memoryview) -> Any:
    dtype, shape, raw = msgspec.msgpack.decode(data)
    return np.frombuffer(raw, dtype).reshape(shape).copy()
