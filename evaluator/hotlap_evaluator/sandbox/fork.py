"""The host's handle on a sandbox that a fork server forked."""

import os
import re
import select
import signal
import socket
from collections.abc import Sequence
from pathlib import Path

from hotlap_evaluator.sandbox.output import Output
from hotlap_evaluator.sandbox.process import Confined, await_exit


class Fork(Confined):
    def __init__(self, output: Output, news: socket.socket, reaper: int, init: int, python: int) -> None:
        """Takes over three pidfds, and the socket on which the reaper will send the exit status."""
        super().__init__(output, _pid_of(reaper), init)
        self._news = news
        self._pending = reaper
        self._python_pid = _pid_of(python)
        os.close(python)
        self._status: int | None = None

    def exit_status(self, wait: float = 0) -> int | None:
        if self._status is None:
            spoken = select.poll()
            spoken.register(self._news, select.POLLIN)
            if spoken.poll(wait * 1000):
                # A reaper that was killed says nothing, and takes the sandbox with it.
                said = self._news.recv(8)
                self.abandoned = not said
                self._status = int(said or 128 + signal.SIGKILL)
        return self._status

    def close(self) -> None:
        if self._news.fileno() >= 0:
            super().close()
            await_exit(self._pending)
            if self.exit_status() is None:
                self._status = 128 + signal.SIGKILL
            os.close(self._pending)
            self._news.close()

    def _python(self, pids: Sequence[int]) -> int:
        return self._python_pid


def _pid_of(pidfd: int) -> int:
    """As this process counts. -1 if it has ended."""
    return int(re.findall(r"^Pid:\s+(\S+)", Path(f"/proc/self/fdinfo/{pidfd}").read_text(), re.MULTILINE)[0])
