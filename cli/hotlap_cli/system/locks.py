"""File locks. The kernel drops one with its last holder, so a crash leaves none behind."""

import fcntl
import os
import time
from pathlib import Path
from typing import BinaryIO


def acquire(path: Path, *, wait: float = 0) -> BinaryIO | None:
    """Lock `path` and return the file to close, or None if it is still taken after `wait` seconds.

    A child process that inherits the file holds the lock too.
    """
    file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0)
    deadline = time.monotonic() + wait
    while True:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                file.close()
                return None
            time.sleep(0.05)
        else:
            return file
