"""One running sandbox."""

import json
import os
import re
import select
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from hotlap_evaluator.sandbox.command import WRITABLE, Confinement
from hotlap_evaluator.sandbox.output import Output
from hotlap_evaluator.sandbox.view import environment

_RESIDENT = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+) kB", re.MULTILINE)
_PROPORTIONAL = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+) kB", re.MULTILINE)
_INODE_BYTES = 1024  # kernel memory for each file of a tmpfs
_EXIT_SECONDS = 30


class SandboxError(Exception):
    """No sandbox can be had on this machine."""


@dataclass(frozen=True)
class Usage:
    processes: int
    memory_bytes: int
    disk_bytes: int
    output_bytes: int


class Sandbox:
    """Runs `python -m module`. It dies with the thread that made it."""

    def __init__(
        self,
        confinement: Confinement,
        module: str,
        arguments: Sequence[str],
        fds: Sequence[int],
        variables: Mapping[str, str],
    ) -> None:
        output, output_end = os.pipe()
        self.output = Output(output)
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
            self._init = _open_init(info_file.read())
        self._scratch: list[int] = []
        self._scaffolding: set[int] = set()

    def start_accounting(self) -> None:
        """Call while only our own code has run inside, which may later hide its folders from us."""
        *scaffolding, python = self.pids()
        self._scaffolding = set(scaffolding)
        self._scratch = [os.open(f"/proc/{python}/root{folder}", os.O_PATH) for folder in WRITABLE]

    def pids(self) -> list[int]:
        """The processes inside, parents before their children, without bubblewrap's own."""
        try:
            children = psutil.Process(self._process.pid).children(recursive=True)
        except psutil.NoSuchProcess:
            return []
        return [child.pid for child in children if child.pid not in self._scaffolding]

    def usage(self, exact_above: int) -> Usage:
        """The quick count of memory takes a page once for each fork, so above that size we count slowly."""
        pids = self.pids()
        memory = sum(map(_resident_bytes, pids))
        return Usage(
            processes=len(pids),
            memory_bytes=sum(map(_proportional_bytes, pids)) if memory > exact_above else memory,
            disk_bytes=sum(map(_used_bytes, self._scratch)),
            output_bytes=self.output.total_bytes,
        )

    def exit_status(self, wait: float = 0) -> int | None:
        """None while it runs. A death by signal reads 128 plus the signal."""
        try:
            return self._process.wait(wait)
        except subprocess.TimeoutExpired:
            return None

    def kill(self) -> None:
        if self._init is not None:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(self._init, signal.SIGKILL)

    def close(self) -> None:
        """Kill it and wait until every process inside is gone."""
        self.kill()
        if self._init is not None:
            gone = select.poll()
            gone.register(self._init, select.POLLIN)
            gone.poll(_EXIT_SECONDS * 1000)
            os.close(self._init)
            self._init = None
        self._process.kill()
        self._process.wait()
        while self._scratch:
            os.close(self._scratch.pop())


def _open_init(info: str) -> int | None:
    """None if bubblewrap has failed already."""
    try:
        return os.pidfd_open(json.loads(info)["child-pid"])
    except (ValueError, ProcessLookupError):
        return None


def _resident_bytes(pid: int) -> int:
    try:
        return 1024 * sum(map(int, _RESIDENT.findall(Path(f"/proc/{pid}/status").read_bytes())))
    except OSError:  # it has just ended
        return 0


def _proportional_bytes(pid: int) -> int:
    try:
        return 1024 * sum(map(int, _PROPORTIONAL.findall(Path(f"/proc/{pid}/smaps_rollup").read_bytes())))
    except OSError:  # a process can make this file unreadable
        return _resident_bytes(pid)


def _used_bytes(folder: int) -> int:
    state = os.fstatvfs(folder)
    return (state.f_blocks - state.f_bfree) * state.f_frsize + (state.f_files - state.f_ffree) * _INODE_BYTES
