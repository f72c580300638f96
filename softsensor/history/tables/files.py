"""The files that paths stand for: what folders hold, and what gzip and zip archives unpack to."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath
from tempfile import TemporaryFile
from typing import IO

from softsensor.errors import UserError

# Ten years of minutes for 60 tags. Each member is unpacked into a temporary file, and removed once it is read.
MAX_UNPACKED_BYTES = 4 * 2**30
MAX_FILES = 20_000  # two years of a file an hour
MAX_NESTING = 2  # a zip of gzipped days
_COPY_BYTES = 2**22
_GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
_OTHER_ARCHIVES = (b"7z\xbc\xaf", b"Rar!", b"\xfd7zX", b"\x28\xb5\x2f\xfd", b"BZh9")
_TAR_MARK = slice(257, 262)
# A zip with one of these members is a workbook: Excel's, or OpenDocument's.
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype"}
# zipfile raises RuntimeError for a password and for a method that it lacks.
_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError)

File = tuple[str, IO[bytes]]


def files_of(paths: Sequence[Path]) -> Iterator[File]:
    """Each file's name and seekable content, which is closed when the next is taken."""
    unpacker = _Unpacker()
    for path in dict.fromkeys(file for given in paths for file in _listed(given)):
        try:
            with path.open("rb") as stream:
                if not stream.seekable():
                    raise UserError(f"{path}: a pipe cannot be read twice: save the history as a file")
                yield from unpacker.files(str(path), stream, depth=0)
        except OSError as error:
            raise UserError(f"{path}: {error.strerror or error}") from error


def beginning(stream: IO[bytes]) -> bytes:
    """Enough to tell the kind of a file. The stream is left at its start."""
    stream.seek(0)
    first = stream.read(_TAR_MARK.stop)
    stream.seek(0)
    return first


def _listed(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.rglob("*") if file.is_file() and not _is_hidden(file.relative_to(path)))
    if not files:
        raise UserError(f"{path}: the folder has no files")
    return files


def _is_hidden(path: PurePath) -> bool:
    """What desktops and spreadsheets leave beside the user's files."""
    return any(part.startswith((".", "~$", "__MACOSX")) and part != ".." for part in path.parts)


class _Unpacker:
    """Holds all the files of one history to the limits."""

    def __init__(self) -> None:
        self._files = self._bytes = 0

    def files(self, name: str, stream: IO[bytes], depth: int) -> Iterator[File]:
        first = beginning(stream)
        if first.startswith(_OTHER_ARCHIVES) or first[_TAR_MARK] == b"ustar":
            raise UserError(f"{name}: of archives, only gzip and zip are read: unpack it first")
        try:
            if first.startswith(_GZIP):
                with gzip.GzipFile(fileobj=stream, mode="rb") as packed:
                    yield from self._unpack(name, packed, depth)
            elif first.startswith(ZIP) and not _WORKBOOK_MEMBERS & set((archive := zipfile.ZipFile(stream)).namelist()):
                yield from self._members(name, archive, depth)
            else:
                self._files += 1
                if self._files > MAX_FILES:
                    raise UserError(f"{name}: the history is over the limit of {MAX_FILES:,} files: give fewer")
                stream.seek(0)
                yield name, stream
        except _DAMAGE as error:
            raise UserError(
                f"{name}: the file cannot be unpacked ({error}): copy or save it again, without a password"
            ) from error

    def _members(self, name: str, archive: zipfile.ZipFile, depth: int) -> Iterator[File]:
        members = [one for one in archive.infolist() if not one.is_dir() and not _is_hidden(PurePath(one.filename))]
        if not members:
            raise UserError(f"{name}: the archive has no files")
        self._check_size(name, sum(member.file_size for member in members))
        for member in sorted(members, key=lambda member: member.filename):
            with archive.open(member) as packed:
                yield from self._unpack(f"{name}/{member.filename}", packed, depth)

    def _unpack(self, name: str, packed: IO[bytes] | gzip.GzipFile, depth: int) -> Iterator[File]:
        if depth == MAX_NESTING:
            raise UserError(f"{name}: archives may be {MAX_NESTING} deep, and this one is deeper: unpack it first")
        with TemporaryFile() as unpacked:
            while data := packed.read(_COPY_BYTES):
                self._check_size(name, len(data))
                self._bytes += unpacked.write(data)
            yield from self.files(name, unpacked, depth + 1)

    def _check_size(self, name: str, more_bytes: int) -> None:
        if self._bytes + more_bytes > MAX_UNPACKED_BYTES:
            raise UserError(
                f"{name}: the history unpacks to over the limit of {MAX_UNPACKED_BYTES / 2**30:g} GB: "
                "unpack it first, or export fewer tags or a shorter time"
            )
