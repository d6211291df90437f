"""Collects what a sandbox prints, in bounded memory."""

import os
import select
import threading

from hotlap_protocol.base import printable

_KEPT_BYTES = 32 << 10
_READ_BYTES = 1 << 20  # all that a pipe can hold


class Output:
    """Reads a pipe to its end, keeping the first and the last 32 KiB."""

    def __init__(self, pipe: int) -> None:
        os.set_blocking(pipe, False)
        self.total_bytes = 0
        self._pipe: int | None = pipe
        self._head = b""
        self._tail = b""
        self._lock = threading.Lock()
        threading.Thread(target=self._follow, args=(pipe,), daemon=True).start()

    def text(self) -> str:
        """All that has been printed so far."""
        with self._lock:
            self._read()
            cut = self.total_bytes - len(self._head) - len(self._tail)
            notice = f"\n[... {cut:,} bytes cut ...]\n".encode() if cut else b""
            return printable((self._head + notice + self._tail).decode(errors="replace"))

    def _follow(self, pipe: int) -> None:
        waiting = select.poll()
        waiting.register(pipe, select.POLLIN)
        while self._pipe is not None:
            waiting.poll()
            with self._lock:
                if not self._read():
                    os.close(pipe)
                    self._pipe = None

    def _read(self) -> bool:
        """False at the end of the pipe."""
        try:
            chunk = b"" if self._pipe is None else os.read(self._pipe, _READ_BYTES)
        except BlockingIOError:
            return True
        room = _KEPT_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:])[-_KEPT_BYTES:]
        self.total_bytes += len(chunk)
        return bool(chunk)
