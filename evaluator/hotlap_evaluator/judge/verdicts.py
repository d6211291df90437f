"""The ways in which judging ends early."""

from hotlap_evaluator.exchange.host_messages import Concluded
from hotlap_protocol.base import shorten
from hotlap_protocol.report import Mismatch, Verdict


class VerdictError(Exception):
    def __init__(
        self,
        verdict: Verdict,
        message: str,
        *,
        mismatch: Mismatch | None = None,
        traceback: str = "",
        shortage: str | None = None,
    ) -> None:
        super().__init__(message)
        self.conclusion = Concluded(
            verdict=verdict,
            message=shorten(message, 4_000),
            mismatch=mismatch,
            traceback=traceback,
            shortage=shortage,
        )


class RunnerLostError(Exception):
    """The runner died or closed its channel."""


def problem_fault(message: str) -> VerdictError:
    return VerdictError(Verdict.SYSTEM_ERROR, message)


def broke_protocol(how: str) -> VerdictError:
    return VerdictError(
        Verdict.RULE_VIOLATION, f"The submission interfered with the harness: the judge got {how}."
    )
