"""A submission's results against each version and by each timing method. A new one takes none away."""

from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from hotlap_app.core.errors import NotFoundError
from hotlap_app.core.timing_methods import current_method
from hotlap_app.models.accounts import User
from hotlap_app.models.jobs import Job, Purpose, Status
from hotlap_app.models.problems import ProblemVersion, PublishedProblem
from hotlap_app.problems import access
from hotlap_app.problems.lookup import IS_RELEASED
from hotlap_protocol.replies.submissions import Result as Result


def against(db: Session, viewer: User, standing: Job, version: int | None, method: str | None = None) -> Job:
    """The submission's job for that version and timing method, or else the current one."""
    if version is None and method is None:
        return standing
    number = standing.version.number if version is None else version
    jobs = [job for job in _jobs(db, viewer, standing).values() if job.version.number == number]
    if not jobs:
        raise NotFoundError(f"Submission {standing.submission_id} has no result for that version.")
    if not (jobs := [job for job in jobs if method in (None, method_of(job))]):
        raise NotFoundError(f"Submission {standing.submission_id} has no result by that timing method.")
    return standing if standing in jobs else jobs[-1]


def shown_to(db: Session, viewer: User, standing: Job) -> Job:
    """A report names its version's cases. So after a rejudge against a hidden one, it is an earlier job."""
    if _may_see(db, viewer, standing):
        return standing
    if earlier := list(_jobs(db, viewer, standing).values()):
        return earlier[-1]
    return db.scalars(
        select(Job).filter_by(submission_id=standing.submission_id).order_by(Job.id).limit(1)
    ).one()


def method_of(job: Job) -> str:
    return (job.evaluation and job.evaluation.method) or current_method(job.hardware)


def results(db: Session, viewer: User, job: Job) -> list[Result]:
    """Oldest version first."""
    return [
        Result(
            version=number,
            stands=other.is_current,
            status=other.status,
            verdict=other.evaluation.verdict if other.evaluation else None,
            score=other.evaluation.score if other.evaluation else None,
            method=method,
        )
        for (number, method), other in _jobs(db, viewer, job).items()
    ]


def _may_see(db: Session, viewer: User, job: Job) -> bool:
    if viewer.is_organizer or (job.purpose is Purpose.SUBMISSION and job.user_id is not None):
        return True
    version = job.version
    published = db.get_one(PublishedProblem, version.problem_id)
    is_current = version.number == published.current_version
    return version.number in published.shown_versions or (
        is_current and access.can_see(db, viewer, published.slug)
    )


def _jobs(db: Session, viewer: User, job: Job) -> dict[tuple[int, str | None], Job]:
    """Only organizers see those of a rejudge that has not been applied, or of a hidden version."""
    jobs = (
        select(Job)
        .join(Job.version)
        .where(Job.submission_id == job.submission_id, Job.purpose != Purpose.FINAL)
        .where(Job.is_current | (Job.status != Status.CANCELLED))
        .options(joinedload(Job.evaluation))
        .order_by(ProblemVersion.number, Job.id)
    )
    found = db.scalars(jobs if viewer.is_organizer else jobs.where(IS_RELEASED)).all()
    found = [one for one in found if _may_see(db, viewer, one)]
    retimed = {job.version.number for job in found if job.purpose is Purpose.RETIME}
    latest: dict[tuple[int, str | None], Job] = {}
    for job in found:
        key = job.version.number, method_of(job) if job.version.number in retimed else None
        if key not in latest or not latest[key].is_current:
            latest[key] = job
    return latest
