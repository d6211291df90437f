"""Granting, renewing and ending leases. Only this module writes them, under the lock on the job's row."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import ARRAY, BigInteger, ColumnElement, any_, bindparam, func, literal, select, text, update
from sqlalchemy.orm import Session
from sqlalchemy.orm.attributes import set_committed_value

from hotlap_app.core import topics
from hotlap_app.core.database import MAX_ID, Document
from hotlap_app.core.errors import ConflictError
from hotlap_app.jobs import job_log, queue
from hotlap_app.jobs.quotas import gpu_admission, usage
from hotlap_app.models.jobs import ENDED, Attempt, Outcome, Status, Task
from hotlap_app.models.workers import Worker
from hotlap_protocol.build import Target

# By hand, since the session's flush would be a fifth of a claim's time.
_GRANT = text("""
    WITH leased AS (
        UPDATE jobs SET status = :status, attempt = :attempt, worker_id = :worker_id,
            reserved_seconds = :reserved_seconds, lease_expires_at = clock_timestamp() + :span
        WHERE id = :id
    )
    INSERT INTO job_attempts (job_id, number, worker_id, builds_for)
    VALUES (:id, :attempt, :worker_id, :builds_for)
""").bindparams(bindparam("builds_for", type_=Document(Target)))


def grant(db: Session, task: Task, worker: Worker, builds_for: Target | None, seconds: float) -> None:
    leased = {
        "status": Status.BUILDING if builds_for else Status.RUNNING,
        "attempt": task.attempt + 1,
        "worker_id": worker.id,
        "reserved_seconds": None if builds_for else gpu_admission.reservation(db, task),
    }
    db.execute(_GRANT, leased | {"id": task.id, "span": timedelta(seconds=seconds), "builds_for": builds_for})
    for name, value in leased.items():
        set_committed_value(task, name, value)
    db.expire(task, ["lease_expires_at"])
    queue.announce(db, task)
    job_log.claimed(db, task, worker.name)


def renew(task: Task, seconds: float) -> None:
    """From this moment, since the transaction may have waited long for a lock."""
    task.lease_expires_at = func.clock_timestamp() + timedelta(seconds=seconds)


def postpone_all(db: Session, by: timedelta, now: datetime, at_most: datetime) -> None:
    """Move every lease on, but one that is locked, which is being renewed or ended."""
    free = (
        select(Task.id).where(Task.worker_id.is_not(None)).with_for_update(skip_locked=True, key_share=True)
    )
    later = update(Task).values(lease_expires_at=func.least(Task.lease_expires_at + by, at_most))
    held = db.scalars(later.where(Task.id.in_(free)).returning(Task.id)).all()
    # A run that could not report has neither overrun its limits nor used anyone's GPU seconds.
    running = update(Attempt).where(Attempt.job_id.in_(held), Attempt.ended_at.is_(None))
    db.execute(running.values(started_at=func.least(Attempt.started_at + by, now)))


def end(db: Session, task: Task, outcome: Outcome, detail: str | None = None) -> None:
    attempt = latest_attempt(db, task)
    job_log.attempt_ended(db, task, attempt, outcome, detail)
    attempt.ended_at = func.now()
    attempt.outcome = outcome
    attempt.detail = detail
    task.worker_id = task.lease_expires_at = task.progress = None
    queue.announce(db, task)
    usage.charge_attempt(db, task, outcome)


def release(db: Session, *tasks: Task) -> None:
    """Queue them again without using up an attempt."""
    for task in tasks:
        end(db, task, Outcome.RELEASED)
        queue.offer(db, task)


def release_all(db: Session, worker: Worker) -> None:
    release(db, *held_by(db, worker))


def cancel(db: Session, *which: ColumnElement[bool]) -> None:
    """End these without a result. A worker that has one stops at its next heartbeat."""
    unleased = {"worker_id": None, "lease_expires_at": None, "progress": None}
    ended = update(Task).where(Task.status.not_in(ENDED), *which).values(status=Status.CANCELLED, **unleased)
    rows = db.execute(ended.returning(Task.id, Task.hardware, Task.__table__.c.submission_id)).all()
    ids = [row.id for row in rows]
    job_log.cancelled(db, [(row.id, row.submission_id) for row in rows])
    topics.announce(
        db, *{topic for row in rows for topic in queue.topics_of(row.hardware, row.submission_id)}
    )
    attempts = update(Attempt).where(
        Attempt.job_id == any_(literal(ids, ARRAY(BigInteger))), Attempt.ended_at.is_(None)
    )
    stopped = attempts.values(ended_at=func.now(), outcome=Outcome.CANCELLED).returning(Attempt.job_id)
    usage.charge_cancelled(db, db.scalars(stopped).all())


def require(db: Session, worker: Worker, job_id: int, attempt: int) -> Task:
    return checked(lock(db, job_id), worker, attempt)


def lock(db: Session, job_id: int) -> Task | None:
    return db.get(Task, job_id, with_for_update={"key_share": True}) if 0 < job_id <= MAX_ID else None


def checked(task: Task | None, worker: Worker, attempt: int) -> Task:
    if task is None or task.worker_id != worker.id or task.attempt != attempt:
        raise ConflictError("This worker does not hold the lease on that attempt.", code="lease_lost")
    return task


def held_by(db: Session, worker: Worker) -> Sequence[Task]:
    held = select(Task).where(Task.worker_id == worker.id).order_by(Task.id)
    return db.scalars(held.with_for_update(key_share=True)).all()


def unreceived(db: Session, worker: Worker, holds: str | None) -> list[Task]:
    """Those from a claim whose reply was lost. `holds` is None when a host speaks for a dead slot."""
    if holds is None:
        return []
    return [task for task in held_by(db, worker) if f"{task.id}.{task.attempt}" not in holds.split()]


def latest_attempt(db: Session, task: Task) -> Attempt:
    return db.get_one(Attempt, (task.id, task.attempt))
