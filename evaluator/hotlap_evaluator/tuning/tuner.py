"""Starts a tuning run, or says why there can be none."""

import threading
from collections.abc import Callable

from hotlap_evaluator.host.base_evaluator import BaseEvaluator
from hotlap_evaluator.sandbox import SandboxError
from hotlap_evaluator.sandbox.limits import EvaluationCancelledError
from hotlap_evaluator.tuning.budget import Budget
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.config import ConfigError, read_config
from hotlap_protocol.languages import detect_languages
from hotlap_protocol.problem import Problem
from hotlap_protocol.report import TIMING_METHODS, Environment, Progress, Report, Verdict


def tune(
    evaluator: BaseEvaluator,
    problem: Problem,
    submission: Bundle,
    *,
    on_progress: Callable[[Progress], None] | None = None,
    cancel: threading.Event | None = None,
) -> Report:
    """The report of the fastest configuration, or of the mistake that stopped the run, with `tuning`.

    Raises `EvaluationCancelledError` once `cancel` is set.
    """
    # These need numpy, which no other mode makes the host load.
    from hotlap_evaluator.tuning.run import Run
    from hotlap_evaluator.tuning.space import Space

    try:
        config = read_config(submission)
        with Budget(config.require_tune(), problem.manifest.limits, cancel) as budget:
            out_of_time = _out_of_time(evaluator, submission, budget)
            try:
                space = Space(config, budget.check)
            except EvaluationCancelledError:
                if budget.cancelled:
                    raise
                return out_of_time
            return Run(evaluator, problem, submission, space, budget, on_progress).report(out_of_time)
    except ConfigError as error:
        return _failure(evaluator, submission, Verdict.COMPILE_ERROR, str(error))
    except SandboxError as error:
        return _failure(evaluator, submission, Verdict.SYSTEM_ERROR, str(error))


def _out_of_time(evaluator: BaseEvaluator, submission: Bundle, budget: Budget) -> Report:
    advice = "" if budget.capped else " Raise tune.budget_seconds in hotlap.toml."
    message = f"The budget of {budget.seconds:g} s ran out before any configuration was timed.{advice}"
    return _failure(evaluator, submission, Verdict.TIMEOUT, message)


def _failure(evaluator: BaseEvaluator, submission: Bundle, verdict: Verdict, message: str) -> Report:
    device = evaluator.device
    environment = Environment(
        hardware=device.hardware, model=device.model, method=TIMING_METHODS[device.kind]
    )
    return Report(
        verdict=verdict, message=message, languages=detect_languages(submission), environment=environment
    )
