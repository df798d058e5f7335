"""The table files in a folder, with zips and gzips seen through. Nothing is unpacked onto the disk."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from medalist.competition.files.limits import MAX_ZIP_DEPTH, check_size
from medalist.runtime.errors import InputError

FORMATS = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".xlsx", ".xls")
_PIECE = 1 << 24


@dataclass(frozen=True)
class File:
    name: str
    """For messages: the path within the input folder, through any archives."""
    inner_name: str
    """The file's own name once unpacked."""
    size: int
    open: Callable[[], Any]
    on_disk: Path
    """The file itself, or the archive that holds it."""
    packed: bool = False

    @property
    def stem(self) -> str:
        return PurePosixPath(self.inner_name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.inner_name).suffix.lower()

    def read(self) -> bytes:
        """The size that an archive declares may be wrong, so the limit is checked along the way too."""
        check_size(self.name, self.size)
        whole = io.BytesIO()
        with readable(self.name), self.open() as stream:
            while piece := stream.read(_PIECE):
                whole.write(piece)
                check_size(self.name, whole.tell())
        return whole.getvalue()


@contextmanager
def readable(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(f"{name} cannot be read: {error}. Download or unpack it again.") from error


def list_files(path: Path) -> list[File]:
    """The tables in a folder and below, or in one file."""
    if path.is_file():
        return list(_unpack(_plain(path, path.name)))
    names = sorted(found.relative_to(path).as_posix() for found in path.rglob("*") if found.is_file())
    files = [file for name in names if not _is_hidden(name) for file in _unpack(_plain(path / name, name))]
    return [file for file in files if file.suffix in FORMATS]


def _plain(path: Path, name: str) -> File:
    return File(name, path.name, path.stat().st_size, partial(path.open, "rb"), path)


def _is_hidden(name: str) -> bool:
    return any(part.startswith((".", "__MACOSX", "~$")) for part in PurePosixPath(name).parts)


def _unpack(file: File, depth: int = 0) -> Iterator[File]:
    if file.suffix == ".gz":
        yield File(file.name, file.stem, _gzip_size(file), lambda: gzip.open(_seekable(file)), file.on_disk, True)  # noqa: SIM115
    elif file.suffix != ".zip":
        yield file
    elif depth == MAX_ZIP_DEPTH:
        raise InputError(f"{file.name} lies more than {MAX_ZIP_DEPTH} zips deep. Unpack it first.")
    else:
        with readable(file.name):
            archive = zipfile.ZipFile(_seekable(file))
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            inner = PurePosixPath(member.filename)
            if inner.suffix.lower() in (*FORMATS, ".zip", ".gz") and not _is_hidden(member.filename):
                opener = partial(archive.open, member)
                held = File(f"{file.name}/{inner}", inner.name, member.file_size, opener, file.on_disk, True)
                yield from _unpack(held, depth + 1)


def _seekable(file: File) -> Path | IO[bytes]:
    return io.BytesIO(file.read()) if file.packed else file.on_disk


def _gzip_size(file: File) -> int:
    """A gzip ends with its unpacked size modulo 4 GiB; a cut one with noise, which deflate's best ratio caps."""
    with readable(file.name), file.open() as stream:
        stream.seek(max(file.size - 4, 0))
        return min(int.from_bytes(stream.read(4), "little"), 1032 * file.size)
