"""Whether a call had to wait for a CPU core, by the kernel's scheduling statistics."""

import os
from contextlib import suppress
from functools import partial

_LEAST_SECONDS = 200e-6  # waking a thread takes less, and another program's time slice more
_LEAST_SHARE = 0.02
_JUDGE = "/proc/thread-self"


class CoreWaits:
    """Of the runner's threads and the judge's own. A kernel without such statistics shows no waits."""

    def __init__(self, runner_tasks_fd: int) -> None:
        self._tasks = runner_tasks_fd
        self._cores = len(os.sched_getaffinity(0))
        self._before: dict[str, tuple[int, int]] = {}
        self.left_a_core = False
        """Whether the last call ran undelayed, and on fewer threads than there are cores."""

    def start(self) -> None:
        self._before = self._read()

    def delayed(self, seconds: float) -> bool:
        """Whether the call since `start`, which took `seconds`, lost a noticeable part of them."""
        changes = [
            (ran - self._before.get(task, (0, 0))[0], waited - self._before.get(task, (0, 0))[1])
            for task, (ran, waited) in self._read().items()
        ]
        lost = sum(waited for _, waited in changes) / 1e9
        threads = sum(ran > 0 for ran, _ in changes[1:])
        if threads > self._cores:  # they wait for one another
            lost = min(lost, self._cores * seconds - sum(ran for ran, _ in changes) / 1e9)
        delayed = min(lost, seconds) > _LEAST_SECONDS + _LEAST_SHARE * seconds
        self.left_a_core = not delayed and max(threads, 1) < self._cores
        return delayed

    def _read(self) -> dict[str, tuple[int, int]]:
        """The nanoseconds for which each thread has run, and has been ready without a core."""
        found = {}
        with suppress(OSError):  # the runner has died
            for task in (_JUDGE, *os.listdir(self._tasks)):  # noqa: PTH208
                opener = partial(os.open, dir_fd=self._tasks)
                with suppress(OSError), open(f"{task}/schedstat", "rb", 0, opener=opener) as file:
                    ran, waited, _ = map(int, file.read(100).split())
                    found[task] = (ran, waited)
        return found
