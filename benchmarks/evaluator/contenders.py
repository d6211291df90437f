"""The two evaluators behind one interface."""

import contextlib
import io
import os
import sys
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from hotlap_evaluator.evaluator import Evaluator
from hotlap_evaluator.problems import load_problem
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.problem import Problem
from hotlap_protocol.report import Mode, Report, Verdict

_ALL = slice(None)


@dataclass(frozen=True)
class Run:
    seconds: float
    """From handing over the job to the verdict."""
    times: list[float]
    """Each case's time, by the evaluator's own statistic."""


class Hotlap:
    def __init__(self, evaluator: Evaluator, folder: Path) -> None:
        self.evaluator = evaluator
        self._problem = load_problem(folder)

    def report(self, problem: Problem, source: str) -> Report:
        return self.evaluator.evaluate(problem, Bundle.of({"submission.py": source.encode()}), Mode.RANKED)

    def run(
        self, source: str, shapes: slice = _ALL, problem: Problem | None = None, tests: slice = _ALL
    ) -> Run:
        problem = problem or self._problem
        cases = {"tests": problem.manifest.tests[tests], "benchmarks": problem.manifest.benchmarks[shapes]}
        manifest = problem.manifest.model_copy(update=cases)
        started = time.perf_counter()
        uncached = f"{source}\n# {uuid.uuid4()}"
        report = self.report(problem.model_copy(update={"manifest": manifest}), uncached)
        if report.verdict is not Verdict.PASSED or report.disturbance:
            raise RuntimeError(f"{report.message} {report.disturbance or ''}\n{report.log}")
        return Run(
            time.perf_counter() - started, [case.timing.median for case in report.cases if case.timing]
        )

    def run_when_idle(self, source: str) -> Run:
        self.evaluator.wait_until_ready()
        return self.run(source)


class Peer:
    """kernelbot's runner, from a checkout of it. Only its public run is made, not its secret one."""

    def __init__(self, checkout: Path, folder: Path) -> None:
        sys.path.insert(0, str(checkout.resolve() / "src"))
        self._folder = folder.resolve()

    def run(self, source: str, shapes: slice = _ALL, mode: str = "leaderboard", tests: slice = _ALL) -> Run:
        from libkernelbot.consts import SubmissionMode
        from libkernelbot.run_eval import run_config
        from libkernelbot.task import build_task_config, make_task_definition

        task = make_task_definition(self._folder).task
        config = build_task_config(task, source, None, SubmissionMode(mode))
        config.update(tests=task.tests[tests], benchmarks=task.benchmarks[shapes])
        config["ranking_by"] = "geom"  # `last` would skip the other shapes
        search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # it starts `python3`
        with (
            tempfile.TemporaryDirectory() as scratch,
            contextlib.chdir(scratch),
            contextlib.redirect_stdout(io.StringIO()),
            mock.patch.dict(os.environ, TRITON_CACHE_DIR=scratch, PATH=search_path),
        ):
            started = time.perf_counter()
            runs = run_config(config).runs
            seconds = time.perf_counter() - started
        if mode not in runs or not runs[mode].run.passed:
            raise RuntimeError(f"The peer did not pass the submission: {runs}")
        result = runs[mode].run.result
        return Run(
            seconds, [float(result[f"benchmark.{i}.mean"]) / 1e9 for i in range(len(config["benchmarks"]))]
        )
