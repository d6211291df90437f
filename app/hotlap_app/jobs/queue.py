"""Jobs that wait, and the order in which workers get them."""

from collections import Counter
from datetime import timedelta

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    and_,
    any_,
    false,
    func,
    literal,
    literal_column,
    or_,
    select,
    update,
)
from sqlalchemy.orm import Session

from hotlap_app.bundles import load_bundle
from hotlap_app.errors import ConflictError
from hotlap_app.jobs import builds
from hotlap_app.jobs.fleet import Fleet
from hotlap_app.jobs.models import ENDED, Attempt, Job, Outcome, Purpose, Status, Task
from hotlap_app.jobs.needs import Needs
from hotlap_app.jobs.wakeups import wake_after_commit
from hotlap_app.problems import service as problems
from hotlap_app.problems.models import ProblemVersion
from hotlap_app.submissions.models import Submission
from hotlap_app.workers.models import Worker
from hotlap_protocol import job as protocol
from hotlap_protocol.build import Target

# A literal, since a prepared statement with a parameter here could not use the partial index.
_IS_QUEUED = Job.status == literal_column(f"'{Status.QUEUED}'")
_KINDS = select(Job.hardware, Job.needs, func.count()).where(_IS_QUEUED).group_by(Job.hardware, Job.needs)


def enqueue(db: Session, submission: Submission, version: ProblemVersion, needs: Needs | None = None) -> None:
    """Queue a new submission's own job."""
    needs = (needs or Needs()).model_copy(update={"features": problems.features(db, version)})
    add(
        db,
        Job(submission=submission, version=version, hardware=submission.hardware, needs=needs, stands=True),
    )


def add(db: Session, job: Job) -> None:
    db.add(job)
    db.flush()
    fleet = Fleet.read(db)
    builds.reuse(db, fleet, job)
    wake_after_commit(db, fleet.queues(job.hardware, job.needs))


def cancel(db: Session, *which: ColumnElement[bool]) -> None:
    """End these without a result. A worker that has one stops at its next heartbeat."""
    unleased = {"worker_id": None, "lease_expires_at": None, "progress": None}
    ended = update(Task).where(Task.status.not_in(ENDED), *which).values(status=Status.CANCELLED, **unleased)
    ids = db.scalars(ended.returning(Task.id)).all()
    attempts = update(Attempt).where(
        Attempt.job_id == any_(literal(ids, ARRAY(BigInteger))), Attempt.ended_at.is_(None)
    )
    db.execute(attempts.values(ended_at=func.now(), outcome=Outcome.CANCELLED))


def claim(db: Session, worker: Worker, lease_seconds: float) -> protocol.Job | None:
    """Lease to the worker the first waiting job that it may take, to build or to run."""
    if worker.hardware is None and worker.builder is None:
        raise ConflictError(
            "This worker has not said hello, so its hardware is unknown.", code="hello_needed"
        )
    fleet = Fleet.read(db)
    while found := _oldest(db, fleet, worker):
        job, builds_for = found
        if builds_for is None or not builds.reuse(db, fleet, job):
            return _lease(db, job, worker, builds_for, lease_seconds)
        wake_after_commit(db, fleet.queues(job.hardware, job.needs))  # its twin was built while it waited
    return None


def lengths(db: Session) -> dict[str, int]:
    """The number of waiting jobs for each Celery queue that should be woken."""
    fleet = Fleet.read(db)
    waiting: Counter[str] = Counter()
    for hardware, needs, jobs in db.execute(_KINDS):
        waiting.update(dict.fromkeys(fleet.queues(hardware, needs), jobs))
    return waiting


def _oldest(db: Session, fleet: Fleet, worker: Worker) -> tuple[Job, Target | None] | None:
    kinds = _KINDS if worker.hardware is None else _KINDS.where(Job.hardware == worker.hardware)
    mine: dict[tuple[str, Needs], Target | None] = {}
    for hardware, needs, _ in db.execute(kinds):
        for taker in fleet.takers(hardware, needs):
            if taker.worker is worker:
                mine.setdefault((hardware, needs), taker.builds_for)
    suits = or_(false(), *(and_(Job.hardware == hardware, Job.needs == needs) for hardware, needs in mine))
    waiting = select(Job).where(_IS_QUEUED, suits).order_by(Job.priority, Job.id)
    job = db.scalar(waiting.limit(1).with_for_update(skip_locked=True, key_share=True))
    return None if job is None else (job, mine[job.hardware, job.needs])


def _lease(db: Session, job: Job, worker: Worker, builds_for: Target | None, seconds: float) -> protocol.Job:
    job.status = Status.BUILDING if builds_for else Status.RUNNING
    job.attempt += 1
    job.worker_id = worker.id
    job.lease_expires_at = func.now() + timedelta(seconds=seconds)
    db.add(Attempt(job_id=job.id, number=job.attempt, worker_id=worker.id, builds_for=builds_for))
    return protocol.Job(
        id=job.id,
        attempt=job.attempt,
        submission_id=job.submission_id,
        lease_seconds=seconds,
        mode=job.submission.mode,
        hardware=job.hardware,
        problem=problems.for_run(db, job.version, held_out=job.purpose is Purpose.FINAL),
        submission=load_bundle(db, job.submission.bundle_digest),
        target=builds_for or worker.target,
        build=builds.load(db, job, worker.target),
    )
