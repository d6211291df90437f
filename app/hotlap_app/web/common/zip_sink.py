"""Where a zip is written while it is being sent."""

import io
from typing import Any


class ZipSink(io.RawIOBase):
    """It cannot seek, so zipfile writes each size after its file."""

    def __init__(self) -> None:
        self.held = bytearray()

    def write(self, data: Any) -> int:
        self.held += data
        return len(data)

    def take(self) -> bytes:
        taken, self.held = bytes(self.held), bytearray()
        return taken
