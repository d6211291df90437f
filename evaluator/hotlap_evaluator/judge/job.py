"""Takes a submission through the cases of a problem."""

from collections.abc import Callable

from hotlap_evaluator.exchange.host_messages import (
    Assignment,
    CaseFinished,
    CaseStarted,
    PhaseEntered,
    ToHost,
)
from hotlap_evaluator.exchange.runner_messages import Load
from hotlap_evaluator.gpu_monitor import GpuMonitor
from hotlap_evaluator.judge.inputs import InputSource
from hotlap_evaluator.judge.link import RunnerLink
from hotlap_evaluator.judge.plausibility import Baseline, calibrate
from hotlap_evaluator.judge.sampling import Sampler
from hotlap_evaluator.judge.stage import Stage
from hotlap_evaluator.judge.tasks import load_task
from hotlap_evaluator.judge.trials import Trials
from hotlap_evaluator.judge.verdicts import VerdictError
from hotlap_evaluator.plan import plan_cases
from hotlap_protocol.report import PhaseName, Verdict


def calibrate_all(stage: Stage) -> dict[bool, Baseline]:
    return {gated: calibrate(stage, gated) for gated in {False, stage.device == "cuda"}}


class Job:
    def __init__(
        self,
        stage: Stage,
        runner: RunnerLink,
        monitor: GpuMonitor | None,
        tell_host: Callable[[ToHost], None],
    ) -> None:
        self._stage = stage
        self._runner = runner
        self._monitor = monitor
        self._tell_host = tell_host
        self._phase: PhaseName | None = None

    def judge(self, assignment: Assignment) -> None:
        """Return if every case passes; raise at the first that does not."""
        manifest, stage = assignment.problem.manifest, self._stage
        plan = plan_cases(manifest, assignment.mode, stage.device)
        baselines = calibrate_all(stage)
        task = load_task(assignment.problem, stage.device)
        inputs = InputSource(task, stage.device)
        inputs.fit_seeds_to(plan[0].case)

        self._enter(PhaseName.COMPILE)
        load = Load(submission=assignment.submission, problem_code=task.public_code, limits=manifest.limits)
        trials = Trials(stage, task, inputs, self._enter, self._runner.order(load).prepares)
        throttled = self._monitor.throttled if self._monitor else lambda: False
        sampler = Sampler(stage, trials, baselines, manifest.sampling, throttled)

        for index, step in enumerate(plan):
            self._tell_host(CaseStarted(index=index))
            if step.kind != "benchmark":
                trials.begin(step.case, PhaseName.TEST)
                trials.run(patience=None)
                self._tell_host(CaseFinished())
                continue
            trials.begin(step.case, PhaseName.BENCHMARK)
            measurement = sampler.measure(step.case)
            self._tell_host(
                CaseFinished(
                    timing=measurement.timing,
                    doubt=measurement.doubt,
                    disturbance=measurement.disturbance,
                    clocks_mhz=self._monitor.clocks_mhz() if self._monitor else {},
                )
            )
            if measurement.doubt:
                raise VerdictError(Verdict.SUSPECT, measurement.doubt)

    def _enter(self, phase: PhaseName) -> None:
        if phase != self._phase:
            self._phase = phase
            self._tell_host(PhaseEntered(phase=phase))
