"""Judges submissions on one device."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Self

from hotlap_evaluator.devices import Device
from hotlap_evaluator.exchange.host_messages import Assignment
from hotlap_evaluator.gpu_monitor import GpuMonitor
from hotlap_evaluator.languages import detect_languages
from hotlap_evaluator.pair import Pair
from hotlap_evaluator.plan import plan_cases
from hotlap_evaluator.problems import reference_folder
from hotlap_evaluator.record import Record
from hotlap_evaluator.sandbox import Confinement, SandboxError
from hotlap_evaluator.supervisor import EvaluationCancelledError, Supervisor
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.problem import Problem
from hotlap_protocol.report import TIMING_METHODS, Environment, Mode, Progress, Report, Verdict

__all__ = ["EvaluationCancelledError", "Evaluator"]

_TRIES_WHEN_DISTURBED = 3
_GPU_SPARES = 2


class Evaluator:
    """A context manager. Entering it raises `SandboxError` if this machine cannot confine a submission.

    `hidden` are folders that no sandbox may see. With `keep_warm`, the processes for the next job are
    started as soon as the last one ends.
    """

    def __init__(
        self, device: Device, bwrap: Path, *, hidden: Sequence[Path] = (), keep_warm: bool = True
    ) -> None:
        self.device = device
        self._confinement = Confinement(bwrap, device.nodes, (*hidden, reference_folder()))
        self._keep_warm = keep_warm
        self._monitor = GpuMonitor(device.uuid) if device.uuid else None
        # One thread starts every sandbox, because a sandbox dies with the thread that started it.
        self._keeper = ThreadPoolExecutor(1, "sandbox-keeper")
        self._pairs: deque[Pair] = deque()
        self._next: Future[Pair] | None = None
        self._closed = False

    def __enter__(self) -> Self:
        try:
            self.wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        for pair in self._pairs.copy():
            pair.kill()
        self._keeper.submit(self._close_all)
        self._keeper.shutdown()

    def wait_until_ready(self) -> None:
        """Block until a job would start at once."""
        self._warm_pair()

    def evaluate(
        self,
        problem: Problem,
        submission: Bundle,
        mode: Mode,
        *,
        on_progress: Callable[[Progress], None] | None = None,
        cancel: threading.Event | None = None,
    ) -> Report:
        """Judge one submission. A run that something else disturbed is repeated, a few times at most."""
        assignment = Assignment(problem=problem, submission=submission, mode=mode)
        for _ in range(_TRIES_WHEN_DISTURBED):
            report = self._run(assignment, on_progress, cancel)
            if report.disturbance is None:
                break
        return report

    def _run(
        self,
        assignment: Assignment,
        on_progress: Callable[[Progress], None] | None,
        cancel: threading.Event | None,
    ) -> Report:
        manifest = assignment.problem.manifest
        plan = plan_cases(manifest, assignment.mode, self.device.kind)
        if not plan:
            return self._fault(
                f"The problem has no cases for {self.device.hardware} in {assignment.mode} mode."
            )
        try:
            pair = self._warm_pair()
        except SandboxError as error:
            return self._fault(str(error))
        self._next = None
        record = Record(manifest, plan, self._environment(pair.versions))
        try:
            conclusion, printed = Supervisor(pair, record, self._monitor, on_progress, cancel).run(assignment)
        finally:
            pair.kill()
            self._retire(pair)
        return record.report(conclusion, printed, detect_languages(assignment.submission))

    def _warm_pair(self) -> Pair:
        if self._next is not None and (self._next.exception() or not self._next.result().alive):
            self._next = None  # it failed or was killed while it waited: start another
        if self._next is None:
            self._next = self._keeper.submit(self._warm_up)
        return self._next.result()

    def _retire(self, pair: Pair) -> None:
        if not self._closed:
            self._keeper.submit(self._drop_dead, pair)
            if self._keep_warm:
                self._next = self._keeper.submit(self._warm_up)

    def _warm_up(self) -> Pair:
        """Spares import during a GPU job. On a CPU that would disturb the times."""
        for pair in [pair for pair in self._pairs if not pair.alive]:
            self._drop_dead(pair)
        spares = _GPU_SPARES if self._keep_warm and self.device.kind == "cuda" else 0
        while len(self._pairs) <= spares and not self._closed:
            self._pairs.append(Pair(self.device, self._confinement))
        if self._closed:
            raise SandboxError("The evaluator is closed.")
        self._pairs[0].warm_up()
        return self._pairs[0]

    def _drop_dead(self, pair: Pair) -> None:
        self._pairs.remove(pair)
        pair.close()

    def _close_all(self) -> None:
        while self._pairs:
            self._pairs.pop().close()

    def _environment(self, versions: dict[str, str]) -> Environment:
        return Environment(
            hardware=self.device.hardware,
            model=self.device.model,
            method=TIMING_METHODS[self.device.kind],
            driver=self._monitor.driver if self._monitor else None,
            versions=versions,
        )

    def _fault(self, message: str) -> Report:
        return Report(verdict=Verdict.SYSTEM_ERROR, message=message, environment=self._environment({}))
