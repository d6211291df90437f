"""Checked calls of one case."""

from typing import Any

from hotlap_evaluator.judge.call_driver import CallDriver
from hotlap_evaluator.judge.inputs import InputSource
from hotlap_evaluator.judge.replay import reasons
from hotlap_evaluator.judge.replay.reasons import NotReplayableError
from hotlap_evaluator.judge.replay.replay import Replay
from hotlap_evaluator.judge.runner_link import RunnerLink
from hotlap_evaluator.judge.tasks import Task
from hotlap_evaluator.judge.verdicts import VerdictError, problem_fault
from hotlap_evaluator.timing.series import Reading
from hotlap_protocol.problem import Case
from hotlap_protocol.report import PhaseName


class CheckedCalls:
    """Every timed call gets inputs that nobody has seen, and every input is checked against an output."""

    def __init__(
        self, call_driver: CallDriver, runner: RunnerLink, task: Task, inputs: InputSource, case: Case
    ) -> None:
        self._call_driver = call_driver
        self._runner = runner
        self._task = task
        self._inputs = inputs
        self._case = case
        self._static = inputs.static(case)
        self._bound: bytes | None = None
        self._is_unanswered = False

    def begin(self, prepares: bool) -> None:
        """Prepare on decoys, then make the first call, in which code may compile."""
        if prepares:
            self.show_decoys()
        self.run(PhaseName.COMPILE)

    def run(self, phase: PhaseName, *, profiled: bool = False) -> Reading:
        self._hold_for_call(phase)
        self._runner.phase = phase
        output, reading = self._call_driver.call(timed=phase is PhaseName.BENCHMARK, profiled=profiled)
        self._task.check(self._call_driver.held(), output)
        return reading

    def replay(self, replay: Replay) -> Reading:
        """If it fails, the next call has the same inputs, so that no input goes without a right answer."""
        self._hold_fresh(PhaseName.BENCHMARK)
        self._is_unanswered = True
        if self._call_driver.layout != self._bound:
            raise NotReplayableError(reasons.CHANGING_LAYOUT)
        output, reading = replay.call()
        try:
            self._task.check(self._call_driver.held(), output)
        except VerdictError as error:
            raise reasons.wrong() from error
        self._is_unanswered = False
        return reading

    def show_decoys(self) -> None:
        self._hold_fresh(PhaseName.PREPARE)
        self._bind(reveal=True)

    def _hold_for_call(self, phase: PhaseName) -> None:
        data = self._hold_fresh(phase)
        if self._call_driver.layout == self._bound:
            return
        # Shapes or plain values depend on the seed, so there are no decoys that fit.
        if self._static is None:
            del data  # which leaves its memory to `prepare`
            self._bind(reveal=False)
        else:
            self._static.blank_others(self._call_driver.held())
            self._bind(reveal=True)
            self._call_driver.hold(data)

    def _hold_fresh(self, phase: PhaseName) -> Any:
        self._runner.phase = phase
        if self._is_unanswered:
            data = self._inputs.again(self._case)
        else:
            data = self._inputs.fresh(self._case, ahead=phase is PhaseName.BENCHMARK)
        self._is_unanswered = False
        self._call_driver.hold(data)
        return data

    def _bind(self, *, reveal: bool) -> None:
        if private := self._call_driver.modules & self._task.private_modules:
            file = min(private).replace(".", "/")
            raise problem_fault(f"The problem's inputs use a class from {file}.py. Move it to task.py.")
        self._runner.phase = PhaseName.PREPARE
        params = self._case.shown_params.items()
        self._call_driver.bind(
            {name: value for name, value in params if isinstance(value, int | float)}, reveal=reveal
        )
        self._bound = self._call_driver.layout
