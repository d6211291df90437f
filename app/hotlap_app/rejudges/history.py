"""A submission's results against each version. A rejudge adds one, and takes none away."""

from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from hotlap_app.accounts.models import User
from hotlap_app.errors import NotFoundError
from hotlap_app.jobs.models import Job, Purpose, Status
from hotlap_app.problems.models import ProblemVersion
from hotlap_app.problems.service import IS_RELEASED
from hotlap_protocol.replies.submissions import Result as Result


def against(db: Session, viewer: User, standing: Job, version: int | None) -> Job:
    """The submission's job for that version, or else the one that stands."""
    if version is None:
        return standing
    jobs = _jobs(db, viewer, standing)
    if version not in jobs:
        raise NotFoundError(f"Submission {standing.submission_id} has no result for that version.")
    return jobs[version]


def results(db: Session, viewer: User, job: Job) -> list[Result]:
    """Oldest version first."""
    return [
        Result(
            version=number,
            stands=other.stands,
            status=other.status,
            verdict=other.evaluation.verdict if other.evaluation else None,
            score=other.evaluation.score if other.evaluation else None,
        )
        for number, other in _jobs(db, viewer, job).items()
    ]


def _jobs(db: Session, viewer: User, job: Job) -> dict[int, Job]:
    """Only organizers see those of a rejudge that has not been applied."""
    jobs = (
        select(Job)
        .join(Job.version)
        .where(Job.submission_id == job.submission_id, Job.purpose != Purpose.FINAL)
        .where(Job.stands | (Job.status != Status.CANCELLED))
        .options(joinedload(Job.evaluation))
        .order_by(ProblemVersion.number, Job.stands, Job.id)
    )
    return {
        job.version.number: job
        for job in db.scalars(jobs if viewer.is_organizer else jobs.where(IS_RELEASED))
    }
