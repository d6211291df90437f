"""Judges submissions on one device."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from hotlap_evaluator.build import Builder, language_versions
from hotlap_evaluator.devices import Device
from hotlap_evaluator.exchange.host_messages import Assignment
from hotlap_evaluator.gpu_monitor import GpuMonitor
from hotlap_evaluator.languages import detect_languages
from hotlap_evaluator.plan import plan_cases
from hotlap_evaluator.pool import Pool
from hotlap_evaluator.record import Record
from hotlap_evaluator.sandbox import Confinement, SandboxError
from hotlap_evaluator.supervisor import EvaluationCancelledError, Supervisor
from hotlap_protocol.build import Build
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.languages import needs_build
from hotlap_protocol.problem import Problem
from hotlap_protocol.report import TIMING_METHODS, Environment, Mode, PhaseName, Progress, Report, Verdict

__all__ = ["EvaluationCancelledError", "Evaluator"]

_TRIES_WHEN_DISTURBED = 3


class Evaluator:
    """A context manager. Entering it raises `SandboxError` if this machine cannot confine a submission.

    `hidden` are folders that no sandbox may see. With `keep_warm`, the processes for the next job are
    started as soon as the last one ends. `cache` is the folder for what `builder` compiles.
    """

    def __init__(
        self,
        device: Device,
        bwrap: Path,
        *,
        hidden: Sequence[Path] = (),
        keep_warm: bool = True,
        cache: Path | None = None,
    ) -> None:
        self.device = device
        self.builder = Builder(bwrap, hidden=hidden, cache=cache)
        self._confinement = Confinement(bwrap, device.nodes, self.builder.hidden)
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
        self.builder.close()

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
        build: Build | None = None,
    ) -> Report:
        """Judge one submission, which is built here unless `build` is given.

        A run that something else disturbed is repeated, a few times at most.
        """
        if not plan_cases(problem.manifest, mode, self.device.kind):
            return self._fault(f"The problem has no cases for {self.device.hardware} in {mode} mode.")
        target = self.device.target
        try:
            if build is None:
                if on_progress is not None and needs_build(submission):
                    on_progress(Progress(phase=PhaseName.BUILD))
                build = self.builder.build(problem, submission, target, cancel=cancel)
            if build.failure is not None:
                environment = self._environment(build.failure.environment.versions)
                return build.failure.model_copy(update={"environment": environment})
            assignment = Assignment(
                problem=problem, submission=submission, mode=mode, target=target, artifact=build.artifact
            )
            for _ in range(_TRIES_WHEN_DISTURBED):
                report = self._run(assignment, build, on_progress, cancel)
                if report.disturbance is None:
                    break
        except SandboxError as error:
            return self._fault(str(error))
        return report

    def _run(
        self,
        assignment: Assignment,
        build: Build,
        on_progress: Callable[[Progress], None] | None,
        cancel: threading.Event | None,
    ) -> Report:
        manifest = assignment.problem.manifest
        plan = plan_cases(manifest, assignment.mode, self.device.kind)
        languages = detect_languages(assignment.submission)
        versions = language_versions(languages)
        with self._pool.take() as pair:
            record = Record(manifest, plan, self._environment(versions | pair.versions), build)
            supervisor = Supervisor(pair, record, self._monitor, on_progress, cancel)
            conclusion, printed = supervisor.run(assignment)
        return record.report(conclusion, printed, languages)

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
