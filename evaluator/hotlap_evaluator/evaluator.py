"""Judges submissions on one device."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from hotlap_evaluator.devices import Device
from hotlap_evaluator.exchange.host_messages import Assignment
from hotlap_evaluator.gpu_monitor import GpuMonitor
from hotlap_evaluator.languages import detect_languages
from hotlap_evaluator.plan import plan_cases
from hotlap_evaluator.pool import Pool
from hotlap_evaluator.problems import reference_folder
from hotlap_evaluator.record import Record
from hotlap_evaluator.sandbox import Confinement, SandboxError
from hotlap_evaluator.supervisor import EvaluationCancelledError, Supervisor
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.problem import Problem
from hotlap_protocol.report import TIMING_METHODS, Environment, Mode, Progress, Report, Verdict

__all__ = ["EvaluationCancelledError", "Evaluator"]

_TRIES_WHEN_DISTURBED = 3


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
        self._monitor = GpuMonitor(device.uuid) if device.uuid else None
        self._pool = Pool(device, self._confinement, keep_warm)

    def __enter__(self) -> Self:
        try:
            self.wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.close()

    def wait_until_ready(self) -> None:
        """Block until a job would start at once."""
        self._pool.wait_until_ready()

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
        assignment = Assignment(problem=problem, submission=submission, mode=mode, target=self.device.target)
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
            with self._pool.take() as pair:
                record = Record(manifest, plan, self._environment(pair.versions))
                supervisor = Supervisor(pair, record, self._monitor, on_progress, cancel)
                conclusion, printed = supervisor.run(assignment)
        except SandboxError as error:
            return self._fault(str(error))
        return record.report(conclusion, printed, detect_languages(assignment.submission))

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
