"""Judges submissions on one device, in every mode."""

import threading
from collections.abc import Callable

from hotlap_evaluator.host.base_evaluator import BaseEvaluator
from hotlap_evaluator.sandbox.limits import EvaluationCancelledError
from hotlap_evaluator.tuning import tune
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.problem import Problem
from hotlap_protocol.report import Progress, Report

__all__ = ["EvaluationCancelledError", "Evaluator"]


class Evaluator(BaseEvaluator):
    def _tune(
        self,
        problem: Problem,
        submission: Bundle,
        on_progress: Callable[[Progress], None] | None,
        cancel: threading.Event | None,
    ) -> Report:
        return tune(self, problem, submission, on_progress=on_progress, cancel=cancel)
