"""Compiled files on disk. Only the host writes here, and no sandbox sees the folder."""

import hashlib
import logging
import os
import re
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError

logger = logging.getLogger(__name__)

MAX_CACHE_BYTES = 2 << 30
_OWN_FILE = re.compile(r"[0-9a-f]{64}\.(?:entry|\w+\.partial)")
_BLOCK_BYTES = 4096
Stored = TypeVar("Stored", bound=BaseModel)


class DiskCache(Generic[Stored]):
    """Threads and processes may share a folder. One that cannot be written only costs time."""

    def __init__(self, kind: type[Stored], folder: Path | None, max_bytes: int = MAX_CACHE_BYTES) -> None:
        """With no `folder`, entries are kept until `close`. A key is a SHA-256 in hex."""
        self._kind = kind
        self._cleanup = ExitStack()
        self.folder = folder or Path(
            self._cleanup.enter_context(tempfile.TemporaryDirectory("-hotlap-cache"))
        )
        self._max_bytes = max_bytes
        with suppress(OSError):  # it must exist for a sandbox to cover it
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def close(self) -> None:
        self._cleanup.close()

    def get(self, key: str) -> Stored | None:
        """None if it is missing or damaged."""
        path = self.folder / f"{key}.entry"
        try:
            checksum, _, body = path.read_bytes().partition(b"\n")
            value = self._kind.model_validate_json(body) if checksum == _checksum(key, body) else None
        except (OSError, ValidationError):
            return None
        with suppress(OSError):
            os.utime(path)
        return value

    def put(self, key: str, value: Stored) -> None:
        body = value.model_dump_json().encode()
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor, name = tempfile.mkstemp(".partial", f"{key}.", self.folder)
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.writelines((_checksum(key, body), b"\n", body))
                Path(name).replace(self.folder / f"{key}.entry")
            finally:
                Path(name).unlink(missing_ok=True)
                self._drop_least_used()
        except OSError as error:
            logger.warning("Cannot keep compiled files in %s: %s", self.folder, error)

    def _drop_least_used(self) -> None:
        entries = []
        for path in self.folder.iterdir():
            if _OWN_FILE.fullmatch(path.name):
                with suppress(FileNotFoundError):
                    entries.append((path.stat(), path))
        kept = 0
        for state, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
            kept += max(state.st_size, _BLOCK_BYTES)
            if kept > self._max_bytes:
                path.unlink(missing_ok=True)


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).hexdigest().encode()
