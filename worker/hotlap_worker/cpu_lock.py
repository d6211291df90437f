"""Keeps a host's builders from compiling while one of its workers times a job on the CPU."""

import fcntl
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, Literal, get_args

from hotlap_evaluator.evaluator import EvaluationCancelledError

Activity = Literal["building", "timing"]
_LOOK_SECONDS = 0.01


class CpuLock:
    """Shared by the processes that name one folder. The kernel frees the lock of one that dies."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def prepare(self) -> None:
        """Raises `OSError` if the lock could not be taken, as on a full disk."""
        for name in ("gate", *get_args(Activity)):
            self._open(name).close()

    @contextmanager
    def hold(self, activity: Activity, cancel: threading.Event) -> Iterator[None]:
        """Any number may do the same at once. One that waits holds the gate, so none can starve it."""
        other = "timing" if activity == "building" else "building"
        with ExitStack() as held:
            with self._lock("gate", fcntl.LOCK_EX, cancel), self._lock(other, fcntl.LOCK_EX, cancel):
                held.enter_context(self._lock(activity, fcntl.LOCK_SH, cancel))
            yield

    @contextmanager
    def _lock(self, name: str, kind: int, cancel: threading.Event) -> Iterator[None]:
        with self._open(name) as file:
            while True:
                try:
                    fcntl.flock(file, kind | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    if cancel.wait(_LOOK_SECONDS):
                        raise EvaluationCancelledError from None
            yield

    def _open(self, name: str) -> BinaryIO:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # a cache may be deleted at any time
        return (self._folder / f"{name}.lock").open("a+b")
