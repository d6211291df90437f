"""The results of a tuning run so far, and the report that they make."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping

from hotlap_protocol.base import printable, shorten
from hotlap_protocol.config import Parameters, describe_parameters
from hotlap_protocol.report import Configuration, Phase, PhaseName, Report, Tuning, Verdict

_LONGEST_REASON = 400
_NOT_MISTAKES = (Verdict.RESOURCE_LIMIT, Verdict.TIMEOUT, Verdict.SUSPECT)
_SLOW_COMPILE = "To allow more, raise tune.compile_seconds in hotlap.toml."


def is_compile_timeout(report: Report) -> bool:
    return report.verdict is Verdict.TIMEOUT and report.failed_phase in (PhaseName.BUILD, PhaseName.COMPILE)


def reason_to_skip(report: Report) -> str | None:
    """None for a pass, and for a failure that must stop the run."""
    if report.shortage is not None:
        return f"Lacks {report.shortage}"
    if is_compile_timeout(report):
        return f"{report.message} {_SLOW_COMPILE}"
    return report.message if report.verdict in _NOT_MISTAKES else None


class TuningResults:
    """Keeps only the reports that the run's own can be made from."""

    def __init__(self, limits: Mapping[PhaseName, float]) -> None:
        self._limits = limits
        self._spent: defaultdict[PhaseName, float] = defaultdict(float)
        self._tried: list[Configuration] = []
        self._best: tuple[float, Parameters, Report] | None = None
        self._first_skipped: Report | None = None
        self._disturbed = 0
        self.stopped_by: Report | None = None

    def __len__(self) -> int:
        return len(self._tried)

    def charge(self, phase: PhaseName, seconds: float) -> None:
        if seconds:
            self._spent[phase] += seconds

    def add(self, parameters: Parameters, report: Report) -> None:
        label = describe_parameters(parameters)
        if report.score is not None:
            self._tried.append(
                Configuration(parameters=parameters, score=report.score, score_interval=report.score_interval)
            )
            self._disturbed += report.disturbance is not None
            if self._best is None or report.score < self._best[0]:
                self._best = (report.score, parameters, report)
        elif (reason := reason_to_skip(report)) is not None:
            self.skip(parameters, reason)
            message = f"No configuration could be timed. With {label}: {reason}"
            self._first_skipped = self._first_skipped or _with_message(report, message)
        else:
            self.skip(parameters, report.message)
            self.stopped_by = _with_message(report, f"Tuning stopped at {label}. {report.message}")

    def skip(self, parameters: Parameters, reason: str) -> None:
        self._tried.append(
            Configuration(parameters=parameters, reason=shorten(reason, _LONGEST_REASON).replace("\n", " "))
        )

    def tuning(self, space: int, search: str) -> Tuning:
        ranked = sorted(self._tried, key=lambda tried: tried.score or math.inf)
        return Tuning(space=space, search=search, configurations=tuple(ranked))

    def phases(self, running: Iterable[Phase] = ()) -> tuple[Phase, ...]:
        spent = self._spent.copy()
        for phase in running:
            spent[phase.name] += phase.seconds
        return tuple(
            Phase(name=name, seconds=spent[name], limit=self._limits[name])
            for name in PhaseName
            if name in spent
        )

    def report(self, tuning: Tuning, notes: Iterable[str], otherwise: Report) -> Report:
        """`otherwise` is the report if no configuration came to an end."""
        best = None
        if self._best is not None:
            _, parameters, passed = self._best
            timed = sum(tried.score is not None for tried in self._tried)
            best = _with_message(
                passed, f"The fastest of {timed:,} timed is {describe_parameters(parameters)}."
            )
        report = self.stopped_by or best or self._first_skipped or otherwise
        notes = [*report.notes, *notes]
        if self._disturbed:
            notes.append(f"Something else disturbed the times of {self._disturbed:,} of the configurations.")
        return report.model_copy(update={"tuning": tuning, "phases": self.phases(), "notes": tuple(notes)})


def _with_message(report: Report, message: str) -> Report:
    return report.model_copy(update={"message": printable(message)})
