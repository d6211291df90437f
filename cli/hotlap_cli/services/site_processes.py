"""Several site processes on one socket. They count their metrics in files, which any of them adds up.

uvicorn's own workers would outlive a parent that is killed, and a dead one's gauges would go on counting.
"""

import contextlib
import fcntl
import os
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from prometheus_client.multiprocess import mark_process_dead

from hotlap_cli.services.service import Service
from hotlap_cli.services.supervisor import Supervisor
from hotlap_cli.system.processes import python_module

_PREFIX = "hotlap-metrics-"
_MEMORY = "/dev/shm"
"""The files are mapped, and on a full disk a write to one would kill the process."""
_GRACE_SECONDS = 10
"""A folder this new may not have been locked yet."""


def supervise(listener: socket.socket, count: int) -> NoReturn:
    with _metrics_folder() as folder, Supervisor() as supervisor:
        supervisor.launch(*(_SiteProcess(number, listener, folder) for number in range(1, count + 1)))
        supervisor.watch()


class _SiteProcess(Service):
    def __init__(self, number: int, listener: socket.socket, metrics: str) -> None:
        super().__init__(f"site process {number}")
        self._descriptor = listener.fileno()
        self._metrics = metrics

    def launch(self) -> None:
        command = python_module("hotlap_cli.operate.serve", str(self._descriptor))
        environment = os.environ | {"PROMETHEUS_MULTIPROC_DIR": self._metrics}
        self._spawn(command, env=environment, pass_fds=[self._descriptor])

    def stop(self) -> None:
        process = self._process
        super().stop()
        if process is not None:
            mark_process_dead(process.pid, self._metrics)  # type: ignore[no-untyped-call]


@contextlib.contextmanager
def _metrics_folder() -> Iterator[str]:
    parent = _MEMORY if os.access(_MEMORY, os.W_OK) else tempfile.gettempdir()
    for left in Path(parent).glob(f"{_PREFIX}*"):  # by a site that was killed
        with contextlib.suppress(OSError):
            if left.stat().st_mtime < time.time() - _GRACE_SECONDS:
                with _locked(left):
                    shutil.rmtree(left)
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent) as folder, _locked(Path(folder)):
        yield folder


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
