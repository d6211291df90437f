"""Whether a problem is fit to publish. Its code runs only in sandboxes."""

import threading
from collections.abc import Callable

from hotlap_evaluator.evaluator import Evaluator
from hotlap_evaluator.inspection.probing import examine
from hotlap_evaluator.inspection.reference import time_reference
from hotlap_evaluator.inspection.solutions import try_signature, try_solutions
from hotlap_evaluator.sandbox import SandboxError
from hotlap_evaluator.timing.plan import plan_cases
from hotlap_protocol.inspection import CODE_FAILS, Finding, Inspection
from hotlap_protocol.problem import Problem
from hotlap_protocol.report import Mode

__all__ = ["inspect"]

_FAILED_REFERENCE = {"reference_fails", "reference_varies"}


def inspect(
    evaluator: Evaluator,
    problem: Problem,
    *,
    on_progress: Callable[[str], None] | None = None,
    cancel: threading.Event | None = None,
    measure_only: bool = False,
) -> Inspection:
    """Check the problem on the evaluator's device. Raises `EvaluationCancelledError` once `cancel` is set.

    With `measure_only`, only time the reference and measure the hardware's limit.
    """
    tell = on_progress or (lambda _: None)
    if not plan_cases(problem.manifest, Mode.BENCHMARK, evaluator.device.kind):
        message = (
            f"No benchmark case runs on {evaluator.device.hardware}. Add one with `device: "
            f"{evaluator.device.kind}`, or take that hardware off the manifest's list."
        )
        return Inspection(findings=(Finding(key="no_cases", message=message),))
    result = Inspection()
    try:
        result = examine(evaluator, problem, tell, cancel, probes=not measure_only)
        found = {finding.key for finding in result.findings}
        if CODE_FAILS in found:
            return result + Inspection(skipped=("All else: the problem's code must run first.",))
        if found & _FAILED_REFERENCE:
            result += Inspection(skipped=("Timing the reference: it must pass first.",))
        else:
            tell("timing the reference")
            result += time_reference(evaluator, problem, cancel, baseline=not measure_only)
        if not measure_only:
            result += try_signature(evaluator, problem, cancel)
            result += try_solutions(evaluator, problem, tell, cancel)
    except SandboxError as error:
        return result + Inspection(fault=str(error))
    return result
