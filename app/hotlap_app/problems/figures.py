"""What a time amounts to: its speed-up over the reference, throughput, and share of the hardware's limit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from hotlap_app.models.jobs import Check, Status
from hotlap_app.models.problems import Content
from hotlap_protocol.hardware import device_kind
from hotlap_protocol.inspection import Inspection, Peak
from hotlap_protocol.problem import Case, Manifest
from hotlap_protocol.replies.submissions import Figures as Figures
from hotlap_protocol.report import CaseResult, Throughput
from hotlap_protocol.scores import RULES

_INSPECTIONS = (
    select(Check.inspection)
    .filter_by(subject=bindparam("subject"), hardware=bindparam("hardware"), status=Status.DONE)
    .order_by(Check.id.desc())
)


@dataclass(frozen=True)
class ReferenceFigures:
    """For one problem on one hardware type. Only `read` uses the database."""

    manifest: Manifest
    cases: Sequence[Case]
    """The benchmarks of that hardware."""
    measured: Inspection

    @classmethod
    def read(cls, db: Session, problem: Content, hardware: str, method: str | None = None) -> Self:
        """With `method`, a reference that was timed in another way is left out."""
        usable = (
            found
            for found in db.scalars(_INSPECTIONS, {"subject": problem.subject, "hardware": hardware})
            if found and found.reference_times and method in (None, found.environment.method)
        )
        return cls.given(problem.manifest, hardware, next(usable, Inspection()))

    @classmethod
    def given(cls, manifest: Manifest, hardware: str, measured: Inspection) -> Self:
        return cls(
            manifest, [case for case in manifest.benchmarks if case.runs_on(device_kind(hardware))], measured
        )

    def of(self, score: float) -> Figures:
        work, unit, least = self._whole
        return Figures(
            speedup=_ratio(self.measured.reference_score, score),
            throughput=Throughput(per_second=work / score, unit=unit) if work and score else None,
            share=_ratio(least, score),
        )

    @cached_property
    def token(self) -> str:
        """Equal for two that give a board's entries the same figures and cases."""
        names = [case.name for case in self.cases]
        return repr((self.measured.reference_score, self._whole, self.manifest.score, names))

    @cached_property
    def _whole(self) -> tuple[float | None, str, float | None]:
        """The cases' work, its unit, and their least times, combined by the rule that makes the score."""
        least = self._combined([_least_seconds(case, self.measured.peak) for case in self.cases])
        if operations := self._combined([case.operations for case in self.cases]):
            return operations, self.manifest.unit, least
        return self._combined([case.bytes for case in self.cases]), "B", least

    def of_cases(self, results: Sequence[CaseResult]) -> list[Figures]:
        """One for each of a report's results, which has the benchmarks in order."""
        benchmarks = enumerate(self.cases)
        figures = []
        for result in results:
            number, case = next(benchmarks, (0, None)) if result.kind == "benchmark" else (0, None)
            timing = result.timing if case is not None and case.name == result.name else None
            figures.append(self.of_case(number, timing.median) if timing else Figures())
        return figures

    def of_case(self, number: int, seconds: float) -> Figures:
        case, times = self.cases[number], self.measured.reference_times
        return Figures(
            speedup=_ratio(times[number], seconds) if len(times) == len(self.cases) else None,
            throughput=Throughput.of(case, self.manifest.unit, seconds),
            share=_ratio(_least_seconds(case, self.measured.peak), seconds),
        )

    def _combined(self, values: Sequence[float | None]) -> float | None:
        counted = values[-1:] if self.manifest.score == "last" else values
        known = [value for value in counted if value]
        return RULES[self.manifest.score](known) if known and len(known) == len(counted) else None


def _least_seconds(case: Case, peak: Peak | None) -> float | None:
    """Moving its bytes or doing its arithmetic, whichever takes longer."""
    if peak is None:
        return None
    return (
        max(_ratio(case.bytes, peak.bytes_per_second) or 0, _ratio(case.operations, peak.flops) or 0) or None
    )


def _ratio(above: float | None, below: float | None) -> float | None:
    return above / below if above and below else None
