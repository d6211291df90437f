"""How long a tuning run, and each of its compilations, may take."""

import threading
import time
from typing import Self

from hotlap_evaluator.sandbox.limits import EvaluationCancelledError
from hotlap_protocol.config import TuneConfig
from hotlap_protocol.problem import Limits, Problem

_WATCH_SECONDS = 0.05
_COMPILE_SHARE = 1 / 3


class Budget:
    """A context manager. `stop` is set when the time is up, the caller cancels, or the block is left."""

    def __init__(self, settings: TuneConfig, limits: Limits, cancel: threading.Event | None) -> None:
        # Tuning holds a device for no longer than one ranked run may.
        cap = limits.compile_seconds + limits.prepare_seconds + limits.test_seconds + limits.benchmark_seconds
        self.seconds = min(settings.budget_seconds, cap)
        self.capped = settings.budget_seconds > cap
        self.compile_seconds = settings.compile_seconds or self.seconds * _COMPILE_SHARE
        self.stop = threading.Event()
        self._cancel = cancel
        self._began = time.monotonic()
        self._watcher = threading.Thread(target=self._watch, name="tuning-budget")

    def __enter__(self) -> Self:
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop.set()
        self._watcher.join()

    @property
    def spent(self) -> float:
        return time.monotonic() - self._began

    @property
    def cancelled(self) -> bool:
        return self._cancel is not None and self._cancel.is_set()

    def check(self) -> None:
        if self.stop.is_set() or self.cancelled:
            raise EvaluationCancelledError

    def for_one_configuration(self, problem: Problem) -> Problem:
        limits = problem.manifest.limits
        lowered = {
            "build_seconds": min(limits.build_seconds, self.compile_seconds),
            "compile_seconds": min(limits.compile_seconds, self.compile_seconds),
        }
        manifest = problem.manifest.model_copy(update={"limits": limits.model_copy(update=lowered)})
        return problem.model_copy(update={"manifest": manifest})

    def _watch(self) -> None:
        while not self.stop.wait(_WATCH_SECONDS):
            if self.cancelled or self.spent >= self.seconds:
                self.stop.set()
