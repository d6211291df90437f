"""The backup file, a stored format: a zip of `pg_dump`'s archive and a manifest.

A zip has a checksum for each member and its directory at its end, so damage and a cut both show.
"""

import contextlib
import fcntl
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, BinaryIO

import click
from pydantic import AwareDatetime, BaseModel, ValidationError

FORMAT = 1
DUMP = "hotlap.dump"
MANIFEST = "hotlap.json"
_PARTIAL = ".hotlap-partial"
_ZIP_HEADER_BYTES = 30
_MAX_MANIFEST_BYTES = 1 << 16
_READ_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError, ValidationError)


class BackupError(click.ClickException):
    """A backup cannot be made or restored."""


class _Versioned(BaseModel):
    format: int = FORMAT


class Manifest(_Versioned):
    hotlap: str
    revision: str
    """The last migration that the database had."""
    taken_at: AwareDatetime


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A private file that gets its name once the block has ended well, and is on the disk by then."""
    _remove_abandoned(path.parent)
    descriptor, name = tempfile.mkstemp(_PARTIAL, ".", path.parent)
    try:
        with os.fdopen(descriptor, "w+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file
            file.flush()
            os.fsync(file.fileno())
            Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # not every folder can be read or synced
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _remove_abandoned(folder: Path) -> None:
    """What a killed backup left. An empty file may belong to one that is about to lock it."""
    for path in folder.glob(f".*{_PARTIAL}"):
        with contextlib.suppress(OSError), path.open("r+b") as file:
            if file.read(1):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()


@contextlib.contextmanager
def writing(file: BinaryIO, manifest: Manifest) -> Iterator[IO[bytes]]:
    """Yields the place for the dump, which is compressed already."""

    def member(name: str) -> zipfile.ZipInfo:
        info = zipfile.ZipInfo(name, manifest.taken_at.timetuple()[:6])
        info.external_attr = 0o100600 << 16
        return info

    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(member(MANIFEST), manifest.model_dump_json())
        with archive.open(member(DUMP), "w", force_zip64=True) as dump:
            yield dump


def checked(file: BinaryIO, name: Path) -> Manifest:
    """Read all of it. Raises `BackupError` unless it is a whole backup."""
    file.seek(_ZIP_HEADER_BYTES)
    begins_as_ours = file.read(len(MANIFEST)) == MANIFEST.encode()
    try:
        with zipfile.ZipFile(file) as archive, archive.open(MANIFEST) as member:
            text = member.read(_MAX_MANIFEST_BYTES)
            if _Versioned.model_validate_json(text).format > FORMAT:
                raise BackupError(f"{name} was made by a newer Hotlap. Upgrade this one first.")
            manifest = Manifest.model_validate_json(text)
            archive.getinfo(DUMP)
            if archive.testzip() is None:
                return manifest
    except _READ_ERRORS:
        if not begins_as_ours:
            raise BackupError(f"{name} is not a file that `hotlap backup` made.") from None
    raise BackupError(f"{name} is cut off or damaged. Copy it again, or use another backup.")


@contextlib.contextmanager
def reading(file: BinaryIO) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(file) as archive, archive.open(DUMP) as dump:
        yield dump
