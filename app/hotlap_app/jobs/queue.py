"""Jobs that wait, and the order in which workers get them."""

from datetime import timedelta

from sqlalchemy import func, literal_column, select
from sqlalchemy.orm import Session

from hotlap_app.bundles import load_bundle
from hotlap_app.errors import ConflictError
from hotlap_app.jobs.models import Attempt, Job, Status
from hotlap_app.jobs.wakeups import wake_after_commit
from hotlap_app.problems import service as problems
from hotlap_app.problems.models import ProblemVersion
from hotlap_app.submissions.models import Submission
from hotlap_app.workers.models import Worker
from hotlap_protocol import job as protocol

# A literal, since a prepared statement with a parameter here could not use the partial index.
_IS_QUEUED = Job.status == literal_column(f"'{Status.QUEUED}'")


def enqueue(db: Session, submission: Submission, version: ProblemVersion) -> None:
    db.add(Job(submission=submission, version=version, hardware=submission.hardware))
    wake_after_commit(db, submission.hardware)


def claim(db: Session, worker: Worker, lease_seconds: float) -> protocol.Job | None:
    """Lease the oldest waiting job of the worker's hardware type to it."""
    if worker.hardware is None:
        raise ConflictError(
            "This worker has not said hello, so its hardware is unknown.", code="hello_needed"
        )
    waiting = select(Job).where(_IS_QUEUED, Job.hardware == worker.hardware).order_by(Job.id)
    job = db.scalar(waiting.limit(1).with_for_update(skip_locked=True, key_share=True))
    if job is None:
        return None
    job.status = Status.RUNNING
    job.attempt += 1
    job.worker_id = worker.id
    job.lease_expires_at = func.now() + timedelta(seconds=lease_seconds)
    db.add(Attempt(job_id=job.id, number=job.attempt, worker_id=worker.id))
    return protocol.Job(
        id=job.id,
        attempt=job.attempt,
        submission_id=job.submission_id,
        lease_seconds=lease_seconds,
        mode=job.submission.mode,
        hardware=job.hardware,
        problem=problems.load(db, job.version),
        submission=load_bundle(db, job.submission.bundle_digest),
    )


def lengths(db: Session) -> dict[str, int]:
    """The number of waiting jobs for each hardware type that has any."""
    rows = db.execute(
        select(Job.hardware, func.count().label("jobs")).where(_IS_QUEUED).group_by(Job.hardware)
    )
    return {row.hardware: row.jobs for row in rows}
