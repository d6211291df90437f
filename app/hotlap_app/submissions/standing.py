"""Whether a finished submission ranked, and if not, why."""

from pydantic import BaseModel
from sqlalchemy.orm import Session

from hotlap_app.boards import service as boards
from hotlap_app.jobs.models import Job, Purpose
from hotlap_app.problems import service as problems
from hotlap_protocol.report import Mode, Verdict
from hotlap_protocol.units import format_seconds

_FAILURES = {
    Verdict.COMPILE_ERROR: "it did not compile or load",
    Verdict.RUNTIME_ERROR: "it stopped with an error",
    Verdict.WRONG_ANSWER: "it gave a wrong answer",
    Verdict.TIMEOUT: "it ran past a time limit",
    Verdict.RESOURCE_LIMIT: "it went over a resource limit",
    Verdict.RULE_VIOLATION: "it broke a rule",
    Verdict.SUSPECT: "its times could not be confirmed",
    Verdict.SYSTEM_ERROR: "Hotlap failed to judge it",
}


class Standing(BaseModel):
    """`rank` is null unless this is the submission that holds its owner's place on the board."""

    rank: int | None = None
    reason: str


def standing_of(db: Session, job: Job) -> Standing | None:
    """None until the job has a result."""
    evaluation, submission = job.evaluation, job.submission
    if evaluation is None:
        return None
    if job.purpose is Purpose.REJUDGE and job.version.number not in problems.released_numbers(
        db, job.version
    ):
        return Standing(reason="Not ranked: this is the result of a rejudge that has not been applied.")
    if evaluation.verdict is not Verdict.PASSED:
        return Standing(reason=f"Not ranked: {_FAILURES[evaluation.verdict]}.")
    if submission.mode is not Mode.RANKED:
        return Standing(
            reason=f"Not ranked: this was a {submission.mode} run. Submit in ranked mode to rank."
        )
    best = boards.best_of(db, submission.user, job.version, job.hardware, evaluation.method)
    if evaluation.score is None or best is None:
        return Standing(reason=f"Not ranked: the problem has no timed case on {job.hardware}.")
    board = f"the {job.hardware} board"
    if not problems.has_current_boards(db, job.version):
        board += f" of version {job.version.number}, which a newer version has replaced"
    if best.submission_id == submission.id:
        return Standing(rank=best.rank, reason=f"Ranked #{best.rank} on {board}.")
    return Standing(
        reason=f"Not ranked: only a competitor's best counts, and submission {best.submission_id} "
        f"({format_seconds(best.score)}) holds #{best.rank} on {board}."
    )
