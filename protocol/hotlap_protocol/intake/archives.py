"""Reading zip and tar archives in memory, within bounds."""

import gzip
import io
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator

from hotlap_protocol.intake.limits import (
    MAX_ENTRIES,
    MAX_UNPACKED_BYTES,
    MIB,
    Budget,
    IntakeError,
    TooLargeError,
    quote,
)
from hotlap_protocol.intake.names import is_ignored
from hotlap_protocol.intake.tar_headers import CheckedTarInfo
from hotlap_protocol.intake.text import encoding_of

_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_ZIP_ENTRY = b"PK\x01\x02"
_ZIP_ENCRYPTED, _ZIP_UTF8_NAME = 0x1, 0x800
_GZIP_MAGIC = b"\x1f\x8b"
_TAR_MAGIC, _TAR_MAGIC_AT = (b"ustar\x00", b"ustar  \x00"), 257
_MAX_TAR_BYTES = 2 * MAX_UNPACKED_BYTES  # leaves room for headers, padding and ignored files
_READ_ERRORS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    struct.error,
    EOFError,
    OSError,
    ValueError,
    IndexError,
    OverflowError,
    NotImplementedError,
    RecursionError,
)


def is_archive(content: bytes) -> bool:
    return content.startswith((*_ZIP_MAGIC, _GZIP_MAGIC)) or content.startswith(_TAR_MAGIC, _TAR_MAGIC_AT)


def unpack(name: str, content: bytes, budget: Budget) -> list[tuple[str, bytes]]:
    """The archive's files without the ignored ones. Each is charged to `budget` before it is read."""
    read = _zip_files if content.startswith(_ZIP_MAGIC) else _tar_files
    try:
        return list(read(name, content, budget))
    except IntakeError:
        raise
    except _READ_ERRORS as error:
        raise IntakeError(f"{quote(name)} is damaged, or is not a zip or tar.gz archive.") from error


def _zip_files(name: str, content: bytes, budget: Budget) -> Iterator[tuple[str, bytes]]:
    if content.count(_ZIP_ENTRY) > MAX_ENTRIES:
        raise _too_many_entries(name)
    with zipfile.ZipFile(io.BytesIO(content), metadata_encoding=_encoding_of_names(content)) as archive:
        for member in archive.infolist():
            path = member.filename
            if path.endswith(("/", "\\")) or is_ignored(path):
                continue
            if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG):
                raise _not_a_file(name, path)
            if member.flag_bits & _ZIP_ENCRYPTED:
                raise IntakeError(f"{quote(name)} is encrypted. Pack it without a password.")
            # zipfile cannot bound what the other methods unpack at a time.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise IntakeError(f"{quote(name)} uses an unusual compression. Pack it with Deflate.")
            budget.spend(path, member.file_size)
            with archive.open(member) as file:
                yield path, file.read(member.file_size + 1)


def _encoding_of_names(content: bytes) -> str | None:
    """macOS and Info-ZIP write UTF-8 names without setting the flag that says so."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        unflagged = (member for member in archive.infolist() if not member.flag_bits & _ZIP_UTF8_NAME)
        names = "".join(f"./{member.orig_filename}\n" for member in unflagged)
    return encoding_of(names.encode("cp437"), ["cp437"])


def _tar_files(name: str, content: bytes, budget: Budget) -> Iterator[tuple[str, bytes]]:
    if content.startswith(_GZIP_MAGIC):
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as packed:
            content = packed.read(_MAX_TAR_BYTES + 1)
        if len(content) > _MAX_TAR_BYTES:
            raise TooLargeError(
                f"{quote(name)} is too large: the limit is {MAX_UNPACKED_BYTES // MIB} MiB unpacked."
            )
    with tarfile.open(
        fileobj=io.BytesIO(content), mode="r:", encoding="utf-8", tarinfo=CheckedTarInfo
    ) as archive:
        for count, member in enumerate(archive, start=1):
            if count > MAX_ENTRIES:
                raise _too_many_entries(name)
            if member.isdir() or is_ignored(member.name):
                continue
            if not member.isreg() or member.size < 0 or (file := archive.extractfile(member)) is None:
                raise _not_a_file(name, member.name)
            budget.spend(member.name, member.size)
            yield member.name, file.read(member.size)


def _too_many_entries(name: str) -> TooLargeError:
    return TooLargeError(f"Too many files: {quote(name)} has more than {MAX_ENTRIES:,} entries.")


def _not_a_file(name: str, path: str) -> IntakeError:
    return IntakeError(f"{quote(path)} in {quote(name)} is a link or a special file. Pack the file itself.")
