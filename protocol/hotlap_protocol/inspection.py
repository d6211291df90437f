"""What `hotlap problem check` found out about a problem, on one hardware type."""

from typing import Literal

from hotlap_protocol.base import Model, Seconds, Text
from hotlap_protocol.report import Environment

CODE_FAILS = "code_fails"


class Finding(Model):
    """A reason not to publish."""

    key: Text
    """Such as `zeros_pass` or `starter:solve.cu`. It is the same in every run, so an override can name it."""
    message: Text


class Peak(Model):
    """What the hardware did at best, measured during the check."""

    bytes_per_second: float
    flops: float | None = None
    """In a matrix product of the problem's element type. None unless its cases count `FLOP`."""


class Inspection(Model):
    format: Literal[1] = 1
    findings: tuple[Finding, ...] = ()
    passed: tuple[Text, ...] = ()
    """One line for each thing that was tried and found sound."""
    skipped: tuple[Text, ...] = ()
    """What could not be tried here, with the reason."""
    reference_times: tuple[Seconds, ...] = ()
    """The reference's median for each benchmark case of this device, in order. Empty if it was not timed."""
    reference_score: Seconds | None = None
    peak: Peak | None = None
    environment: Environment = Environment()
    fault: Text | None = None
    """Why the check could not finish, through no fault of the problem."""

    def __add__(self, later: "Inspection") -> "Inspection":
        """Both parts of one check. A key keeps its first finding."""
        keys = {finding.key for finding in self.findings}
        joined = {
            "findings": (*self.findings, *(finding for finding in later.findings if finding.key not in keys)),
            "passed": (*self.passed, *later.passed),
            "skipped": (*self.skipped, *later.skipped),
        }
        given = {name: value for name, value in later if value != Inspection.model_fields[name].default}
        return self.model_copy(update=given | joined)

    @property
    def is_fit(self) -> bool:
        return self.fault is None and not self.findings
