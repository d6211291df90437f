"""Checked calls of one case."""

from collections.abc import Callable

from hotlap_evaluator.judge.inputs import InputSource
from hotlap_evaluator.judge.stage import Reading, Stage
from hotlap_evaluator.judge.tasks import Task
from hotlap_protocol.problem import Case
from hotlap_protocol.report import PhaseName


class Trials:
    """Every call gets inputs that nobody has seen, and has its output checked."""

    def __init__(
        self,
        stage: Stage,
        task: Task,
        inputs: InputSource,
        enter: Callable[[PhaseName], None],
        prepares: bool,
    ) -> None:
        self._stage = stage
        self._task = task
        self._inputs = inputs
        self._enter = enter
        self._prepares = prepares
        self._bound: bytes | None = None

    def begin(self, case: Case, phase: PhaseName) -> None:
        """Prepare on decoys, then make the first call, in which code may compile."""
        self._case, self._phase, self._bound = case, phase, None
        self._enter(phase)
        if self._prepares:
            self._stage.hold(self._inputs.fresh(case))
            self._bind(decoy=True)
        self.run(patience=None, charge_to=PhaseName.COMPILE)

    def run(self, patience: float | None, charge_to: PhaseName | None = None) -> Reading:
        outcome = None
        while outcome is None:
            self._stage.hold(self._inputs.fresh(self._case))
            if self._stage.layout != self._bound:  # shapes or plain values depend on the seed
                self._bind(decoy=False)
            self._enter(charge_to or self._phase)
            outcome = self._stage.call(patience)
            self._enter(self._phase)
        output, reading = outcome
        self._task.check(self._stage.held(), output)
        return reading

    def _bind(self, *, decoy: bool) -> None:
        self._enter(PhaseName.PREPARE)
        self._stage.bind(reveal=decoy)
        self._bound = self._stage.layout
        self._enter(self._phase)
