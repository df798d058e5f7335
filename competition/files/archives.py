"""The files in a folder, including those inside archives. Nothing is unpacked onto the disk."""

import bz2
import copy
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, TypeAlias

from medalist.competition.files.limits import MAX_ARCHIVE_DEPTH, check_size
from medalist.runtime.errors import InputError

_CHUNK_BYTES = 1 << 24
_DEFLATE64 = 9
_DAMAGE = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError)
_COMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".tgz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_Members: TypeAlias = Iterator[tuple[str, int, Callable[[], Any]]]


@dataclass(frozen=True)
class File:
    """A file on the disk or in an archive, or one sheet of a workbook.

    Args:
        name: The path within the input folder, through any archives.
        inner_name: The file's own name once unpacked.
        size: Its bytes once unpacked, or None where only unpacking would tell.
        open: Opens it as a binary stream.
        on_disk: The file itself, or the archive that holds it.
        packed: Whether it is compressed or in an archive.
        sheet: The sheet to read, if it is a workbook with several.
    """

    name: str
    inner_name: str
    size: int | None
    open: Callable[[], Any]
    on_disk: Path
    packed: bool = False
    sheet: str | None = None

    @property
    def stem(self) -> str:
        """The unpacked name without its extension."""
        return PurePosixPath(self.inner_name).stem

    @property
    def suffix(self) -> str:
        """The unpacked name's extension, in lower case."""
        return PurePosixPath(self.inner_name).suffix.lower()

    def read(self) -> bytes:
        """Return the content. The size limit is checked along the way too, since an archive may misstate it."""
        check_size(self.name, self.size or 0)
        whole = io.BytesIO()
        with readable(self.name), self.open() as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                whole.write(chunk)
                check_size(self.name, whole.tell())
        return whole.getvalue()


@contextmanager
def readable(name: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn the errors of a damaged file into an `InputError`.

    Args:
        name: The file's name, for the message.
        errors: A library's own exceptions, to catch as well.
    """
    caught: tuple[type[BaseException], ...] = (*_DAMAGE, *errors)
    try:
        yield
    except InputError:
        raise
    except caught as error:
        raise InputError(f"{name} cannot be read: {str(error).rstrip('.')}. Download or save it again.") from error


def list_files(path: Path) -> list[File]:
    """List every file but the hidden ones, with each archive replaced by its members.

    Args:
        path: A folder, which is searched at any depth, or one file.
    """
    if path.is_file():
        return list(_unpack(_plain(path, path.name)))
    names = sorted(found.relative_to(path).as_posix() for found in path.rglob("*") if found.is_file())
    return [file for name in names if not _is_hidden(name) for file in _unpack(_plain(path / name, name))]


def _plain(path: Path, name: str) -> File:
    return File(name, path.name, path.stat().st_size, partial(path.open, "rb"), path)


def _is_hidden(name: str) -> bool:
    return any(part.startswith((".", "__MACOSX", "~$")) for part in PurePosixPath(name).parts)


def _unpack(file: File, depth: int = 0) -> Iterator[File]:
    if decompress := _COMPRESSORS.get(file.suffix):
        inner = file.stem + (".tar" if file.suffix == ".tgz" else "")
        opened = replace(file, inner_name=inner, size=None, open=lambda: decompress(_seekable(file)), packed=True)
        yield from _unpack(opened, depth)
    elif file.suffix not in _ARCHIVES:
        yield file
    elif depth == MAX_ARCHIVE_DEPTH:
        raise InputError(f"{file.name} lies more than {MAX_ARCHIVE_DEPTH} archives deep. Unpack it first.")
    else:
        with readable(file.name):
            members = sorted(_ARCHIVES[file.suffix](file), key=lambda member: member[0])
        for name, size, opener in members:
            if not _is_hidden(name):
                inner_path = PurePosixPath(name)
                held = File(f"{file.name}/{inner_path}", inner_path.name, size, opener, file.on_disk, True)
                yield from _unpack(held, depth + 1)


def _seekable(file: File) -> Any:
    return io.BytesIO(file.read()) if file.packed else file.on_disk


def _zip_members(file: File) -> _Members:
    archive = zipfile.ZipFile(_seekable(file))
    for member in archive.infolist():
        if not member.is_dir():
            opener = partial(_inflate64, archive) if member.compress_type == _DEFLATE64 else archive.open
            yield member.filename, member.file_size, partial(opener, member)


def _inflate64(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    """Windows packs large files with Deflate64, which `zipfile` lacks, so it is asked for the bytes as stored."""
    import inflate64

    stored = copy.copy(member)
    stored.compress_type, stored.file_size = zipfile.ZIP_STORED, member.compress_size
    del stored.CRC
    inflater, whole = inflate64.Inflater(), io.BytesIO()
    with readable(member.filename, ValueError), archive.open(stored) as stream:
        while whole.tell() <= member.file_size and (chunk := stream.read(4096)):
            whole.write(inflater.inflate(chunk))
    if (whole.tell(), zlib.crc32(whole.getbuffer())) != (member.file_size, member.CRC):
        raise zipfile.BadZipFile("its size or checksum is wrong")
    whole.seek(0)
    return whole


def _tar_members(file: File) -> _Members:
    archive = tarfile.TarFile(fileobj=_seekable(file)) if file.packed else tarfile.TarFile(file.on_disk)
    return ((member.name, member.size, partial(archive.extractfile, member)) for member in archive if member.isfile())


def _7z_members(file: File) -> _Members:
    import py7zr
    import py7zr.io

    errors = (py7zr.exceptions.ArchiveError, py7zr.PasswordRequired, ValueError)

    def extract(name: str, size: int) -> IO[bytes]:
        extracted = py7zr.io.BytesIOFactory(limit=size + 1)
        with readable(file.name, *errors), py7zr.SevenZipFile(_seekable(file)) as archive:
            archive.extract(targets=[name], factory=extracted)
        content = next(iter(extracted.products.values()), io.BytesIO())
        content.seek(0)
        return io.BytesIO(content.read())

    with readable(file.name, *errors), py7zr.SevenZipFile(_seekable(file)) as archive:
        sizes = {member.filename: member.uncompressed for member in archive.list() if not member.is_directory}
    return ((name, size, partial(extract, name, size)) for name, size in sizes.items())


_ARCHIVES = {".zip": _zip_members, ".tar": _tar_members, ".7z": _7z_members}
