"""One running sandbox."""

import json
import os
import select
import signal
import subprocess
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress

import psutil

from hotlap_evaluator.sandbox.command import WRITABLE, Confinement
from hotlap_evaluator.sandbox.output import Output
from hotlap_evaluator.sandbox.usage import Usage, disk_bytes, memory_bytes
from hotlap_evaluator.sandbox.view import environment

__all__ = ["Confined", "Sandbox", "SandboxError", "Usage", "await_exit"]

_EXIT_SECONDS = 30


class SandboxError(Exception):
    """No sandbox can be had on this machine."""


class Confined(ABC):
    """The host's handle on a sandbox, however it was started."""

    def __init__(self, output: Output, ancestor: int, init: int | None) -> None:
        """All inside descend from the process `ancestor`, and die with that of the pidfd `init`."""
        self.output = output
        self.abandoned = False
        """It ended because a process of ours that it depends on did."""
        self._ancestor: psutil.Process | None = None
        with suppress(psutil.NoSuchProcess, ValueError):  # it has ended already
            self._ancestor = psutil.Process(ancestor)
        self._init = init
        self._init_lock = threading.Lock()  # one thread may kill while another closes
        self._scratch: list[int] = []
        self._scaffolding: set[int] = set()

    @abstractmethod
    def exit_status(self, wait: float = 0) -> int | None:
        """None while it runs. A death by signal reads 128 plus the signal."""

    def start_accounting(self) -> None:
        """Call while only our own code has run inside, which may later hide its folders from us."""
        pids = self.pids()
        python = self._python(pids)
        self._scaffolding = set(pids) - {python}
        self._scratch = [os.open(f"/proc/{python}/root{folder}", os.O_PATH) for folder in WRITABLE]

    def pids(self) -> list[int]:
        """The processes inside, parents before their children, without bubblewrap's own."""
        return [pid for pid in self._descendants() if pid not in self._scaffolding]

    def usage(self, exact_above: int) -> Usage:
        pids = self._descendants()
        return Usage(
            processes=len(set(pids) - self._scaffolding),
            memory_bytes=memory_bytes(pids, exact_above),  # a debugger could put memory in the scaffolding
            disk_bytes=sum(map(disk_bytes, self._scratch)),
            output_bytes=self.output.total_bytes,
        )

    def kill(self) -> None:
        with self._init_lock, suppress(ProcessLookupError):
            if self._init is not None:
                signal.pidfd_send_signal(self._init, signal.SIGKILL)

    def close(self) -> None:
        """Kill it and wait until every process inside is gone."""
        self.kill()
        with self._init_lock:
            init, self._init = self._init, None
        if init is not None:
            await_exit(init)
            os.close(init)
        while self._scratch:
            os.close(self._scratch.pop())

    def _python(self, pids: Sequence[int]) -> int:
        return pids[-1]

    def _descendants(self) -> list[int]:
        try:
            return [child.pid for child in self._ancestor.children(recursive=True)] if self._ancestor else []
        except psutil.NoSuchProcess:
            return []


class Sandbox(Confined):
    """Runs `python -m module`. It dies with the thread that made it."""

    def __init__(
        self,
        confinement: Confinement,
        module: str,
        arguments: Sequence[str],
        fds: Sequence[int],
        variables: Mapping[str, str],
    ) -> None:
        output_start, output_end = os.pipe()
        output = Output(output_start)
        info, info_end = os.pipe()
        with os.fdopen(info) as info_file:
            try:
                self._process = subprocess.Popen(
                    confinement.command([sys.executable, "-P", "-m", module, *arguments], info_end),
                    env={**environment(), **variables},
                    stdin=subprocess.DEVNULL,
                    stdout=output_end,
                    stderr=output_end,
                    pass_fds=(info_end, *fds),
                    start_new_session=True,
                )
            except OSError as error:
                raise SandboxError(
                    f"Cannot run bubblewrap at {confinement.bwrap}: {error.strerror}."
                ) from error
            finally:
                os.close(output_end)
                os.close(info_end)
            super().__init__(output, self._process.pid, _open_init(info_file.read()))

    def exit_status(self, wait: float = 0) -> int | None:
        try:
            return self._process.wait(wait)
        except subprocess.TimeoutExpired:
            return None

    def close(self) -> None:
        super().close()
        self._process.kill()
        self._process.wait()


def await_exit(pidfd: int) -> None:
    gone = select.poll()
    gone.register(pidfd, select.POLLIN)
    gone.poll(_EXIT_SECONDS * 1000)


def _open_init(info: str) -> int | None:
    """None if bubblewrap has failed already."""
    try:
        return os.pidfd_open(json.loads(info)["child-pid"])
    except (ValueError, ProcessLookupError):
        return None
