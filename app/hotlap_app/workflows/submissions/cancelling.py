"""Withdrawing a submission before it has a result. Its files and its row stay."""

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from hotlap_app.accounts import audit
from hotlap_app.core.errors import ConflictError, ForbiddenError, HotlapError
from hotlap_app.jobs import fair_order, leases
from hotlap_app.models.accounts import User
from hotlap_app.models.jobs import Evaluation, Job, Status
from hotlap_app.problems import lookup as problems
from hotlap_app.workflows.submissions.accepting import job_of
from hotlap_protocol.report import Mode


def cancel(db: Session, user: User, submission_id: int) -> Job:
    """Its copy in an open rejudge goes with it. A repeat changes nothing."""
    job = job_of(db, user, submission_id)
    problems.lock(db, job.version.manifest.slug, shared=True)
    its_jobs = select(Job.id).where(Job.submission_id == submission_id).order_by(Job.id)
    db.execute(its_jobs.with_for_update(key_share=True))
    db.flush()
    db.expire_all()  # a worker may have reported while we waited
    job = job_of(db, user, submission_id)
    if refusal := _refusal(db, user, job):
        raise refusal
    if job.status is not Status.CANCELLED:
        if job.status is not Status.RUNNING:
            fair_order.release_turn(db, job)
        leases.cancel(db, Job.submission_id == submission_id)
        db.refresh(job)
        if job.submission.user_id != user.id:
            details = {"user": job.submission.user.name, "problem": job.version.manifest.slug}
            audit.record(db, user, "submission.cancel", f"submission {submission_id}", **details)
    return job


def can_cancel(db: Session, user: User, job: Job) -> bool:
    return job.is_current and not job.has_ended and _refusal(db, user, job) is None


def _refusal(db: Session, user: User, job: Job) -> HotlapError | None:
    submission = job.submission
    if submission.user_id != user.id and not user.is_organizer:
        return ForbiddenError("Only its owner or an organizer can cancel a submission.")
    if job.status is Status.CANCELLED:
        return None
    # So no rejudge, review or close can be called off by the one whom it measures.
    judged = exists().where(Job.submission_id == submission.id, Evaluation.job_id == Job.id)
    if db.scalar(select(judged)):
        return ConflictError(
            f"Submission {submission.id} has been judged, so it cannot be cancelled.", code="already_judged"
        )
    has_times = job.progress is not None and any(case.timing for case in job.progress.cases)
    if submission.mode is Mode.RANKED and has_times and not user.is_organizer:
        return ConflictError(
            f"Submission {submission.id} has shown its first time, so it runs to its end. "
            "A board pools all ranked runs of the same code, the slow ones too.",
            code="times_shown",
        )
    return None
