"""Whether a call had to wait for a CPU core, by the kernel's scheduling statistics."""

import os
from contextlib import suppress
from functools import partial

_LEAST_SECONDS = 200e-6  # waking a thread takes less, and another program's time slice more
_LEAST_SHARE = 0.02
_JUDGE = "/proc/thread-self"

_Times = dict[str, tuple[int, int]]


class CoreWaits:
    """Of the runner's threads and the judge's own. A kernel without such statistics shows no waits."""

    def __init__(self, runner_tasks_fd: int) -> None:
        self._tasks = runner_tasks_fd
        self._cores = len(os.sched_getaffinity(0))
        self._earlier: _Times = {}
        self._before: _Times = {}
        self.left_a_core = False
        """Whether the last call ran undelayed, and on fewer threads than there are cores."""

    def start(self) -> None:
        self._earlier, self._before = self._before, self._read()

    def delayed(self, seconds: float, judge_lost: float | None = None) -> bool:
        """Whether the call since `start`, which took `seconds`, lost a noticeable part of them.

        A judge that spins knows better what its own waits have cost: only one at the end does.
        """
        now = self._read()
        (judge_ran, judge_waited), *runner = _changes(self._before, now) or [(0, 0)]
        if judge_lost is None:  # the thread that it wakes may take its core before it sleeps
            judge_lost = max(judge_waited - max((ran for ran, _ in runner), default=0), 0)
        lost = judge_lost + sum(waited for _, waited in runner)
        if sum(ran > 0 for ran, _ in runner) > self._cores:  # its threads wait for one another
            lost = min(lost, self._cores * seconds - judge_ran - sum(ran for ran, _ in runner))
        delayed = min(lost, seconds) > _LEAST_SECONDS + _LEAST_SHARE * seconds
        # A running thread's time shows only at the next tick, so this looks back to the call before.
        threads = sum(ran > 0 for ran, _ in _changes(self._earlier, now)[1:])
        self.left_a_core = not delayed and max(threads, 1) < self._cores
        return delayed

    def _read(self) -> _Times:
        """The nanoseconds for which each thread has run, and has been ready without a core."""
        found = {}
        with suppress(OSError):  # the runner has died
            for task in (_JUDGE, *os.listdir(self._tasks)):  # noqa: PTH208
                opener = partial(os.open, dir_fd=self._tasks)
                with suppress(OSError), open(f"{task}/schedstat", "rb", 0, opener=opener) as file:
                    ran, waited, _ = map(int, file.read(100).split())
                    found[task] = (ran, waited)
        return found


def _changes(before: _Times, now: _Times) -> list[tuple[float, float]]:
    """In seconds, the judge's first."""
    pairs = ((times, before.get(task, (0, 0))) for task, times in now.items())
    return [
        ((ran - had_run) / 1e9, (waited - had_waited) / 1e9) for (ran, waited), (had_run, had_waited) in pairs
    ]
