"""The hardware of a competition that names none: every GPU, or the CPU where that is all there is."""

from collections.abc import Collection

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from hotlap_app.models.competitions import CompetitionProblem
from hotlap_app.models.problems import PublishedProblem
from hotlap_app.models.submissions import Submission
from hotlap_app.problems import lookup
from hotlap_protocol.hardware import ANY_GPU, CPU
from hotlap_protocol.report import Mode


def choose(db: Session, slug: str, staffed: Collection[str]) -> list[str]:
    """`staffed` are the hardware types that have a worker."""
    version = lookup.find(db, slug)
    usable = {name for name in staffed if version is None or version.manifest.allows(name)}
    listed = {name.lower() for name in version.manifest.hardware} if version else set()
    return [CPU] if {CPU} in (usable, listed) else [ANY_GPU]


def refresh(db: Session, staffed: Collection[str], slug: str | None = None) -> None:
    """Choose again for this problem, or for all. One that competitors have entered keeps what it has."""
    chosen = select(CompetitionProblem).where(
        CompetitionProblem.default_hardware != [], CompetitionProblem.settled_at.is_(None)
    )
    if slug is not None:
        chosen = chosen.where(CompetitionProblem.slug == slug)
    for problem in db.scalars(chosen.order_by(CompetitionProblem.slug)).all():
        wanted = problem.default_hardware if problem.named_hardware else choose(db, problem.slug, staffed)
        if wanted != problem.default_hardware and not _is_entered(db, problem):
            problem.default_hardware = wanted


def _is_entered(db: Session, problem: CompetitionProblem) -> bool:
    entered = exists().where(
        PublishedProblem.slug == problem.slug,
        Submission.problem_id == PublishedProblem.id,
        Submission.competition_id == problem.competition_id,
        Submission.mode == Mode.RANKED,
        ~Submission.by_organizer,
    )
    return bool(db.scalar(select(entered)))
