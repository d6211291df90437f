"""Takes a submission through the cases of a problem."""

from collections.abc import Callable

from hotlap_evaluator.exchange.host_messages import (
    Assignment,
    CaseFinished,
    CaseStarted,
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


def judge(
    assignment: Assignment,
    stage: Stage,
    runner: RunnerLink,
    monitor: GpuMonitor | None,
    tell_host: Callable[[ToHost], None],
) -> None:
    """Return if every case passes; raise at the first that does not."""
    manifest = assignment.problem.manifest
    plan = plan_cases(manifest, assignment.mode, stage.device)
    baselines = calibrate_all(stage)
    task = load_task(assignment.problem, stage.device)
    inputs = InputSource(task, stage.device)
    inputs.fit_seeds_to(plan[0].case)

    runner.phase = PhaseName.COMPILE
    loaded = runner.order(
        Load(
            submission=assignment.submission,
            problem_code=task.public_code,
            limits=manifest.limits,
            target=assignment.target,
            artifact=assignment.artifact,
            solve=manifest.solve,
        )
    )

    for index, step in enumerate(plan):
        tell_host(CaseStarted(index=index))
        trials = Trials(stage, runner, task, inputs, step.case)
        trials.begin(loaded.prepares)
        if step.kind != "benchmark":
            trials.run(PhaseName.TEST)
            tell_host(CaseFinished())
            continue
        finished = Sampler(stage, trials, baselines, manifest.sampling, monitor).measure(step.case)
        tell_host(finished)
        if finished.doubt:
            raise VerdictError(Verdict.SUSPECT, finished.doubt)
