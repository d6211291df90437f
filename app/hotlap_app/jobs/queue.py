"""Jobs that wait, and the order in which workers get them."""

from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    and_,
    any_,
    exists,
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
from hotlap_app.events import topics
from hotlap_app.jobs import builds
from hotlap_app.jobs.fleet import Fleet
from hotlap_app.jobs.models import ENDED, Attempt, Check, Job, Outcome, Priority, Purpose, Status, Task
from hotlap_app.jobs.needs import Needs
from hotlap_app.jobs.wakeups import wake_after_commit
from hotlap_app.problems import content
from hotlap_app.problems import service as problems
from hotlap_app.problems.models import ProblemVersion
from hotlap_app.rejudges.models import open_for
from hotlap_app.submissions.models import Submission
from hotlap_app.workers.models import Worker
from hotlap_protocol import job as protocol
from hotlap_protocol.build import Target
from hotlap_protocol.report import Mode

# A literal, since a prepared statement with a parameter here could not use the partial index.
IS_QUEUED = Task.status == literal_column(f"'{Status.QUEUED}'")
_KINDS = select(Task.hardware, Task.needs, func.count()).where(IS_QUEUED).group_by(Task.hardware, Task.needs)


def enqueue(db: Session, submission: Submission, version: ProblemVersion, needs: Needs | None = None) -> None:
    """Queue a new submission's own job, and another for a rejudge that is open."""
    problems.lock(db, version.manifest.slug, shared=True)
    version = problems.get(db, version.manifest.slug)  # it may have changed while we waited

    def job(against: ProblemVersion, **role: object) -> Job:
        wanted = (needs or Needs()).model_copy(update={"features": content.features(db, against)})
        return Job(submission=submission, version=against, hardware=submission.hardware, needs=wanted, **role)

    add(db, job(version, stands=True))
    rejudge = open_for(db, version.problem_id) if submission.mode is Mode.RANKED else None
    if rejudge is not None and rejudge.version.manifest.allows(submission.hardware):
        add(db, job(rejudge.version, purpose=Purpose.REJUDGE, priority=Priority.LOW))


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
    rows = db.execute(ended.returning(Task.id, Task.hardware, Task.__table__.c.submission_id)).all()
    ids = [row.id for row in rows]
    topics.announce(db, *{topic for row in rows for topic in _topics(row.hardware, row.submission_id)})
    attempts = update(Attempt).where(
        Attempt.job_id == any_(literal(ids, ARRAY(BigInteger))), Attempt.ended_at.is_(None)
    )
    db.execute(attempts.values(ended_at=func.now(), outcome=Outcome.CANCELLED))


def announce(db: Session, task: Task) -> None:
    """Its status has changed, and with that the place of those behind it."""
    topics.announce(db, *_topics(task.hardware, task.submission_id if isinstance(task, Job) else None))


def claim(db: Session, worker: Worker, lease_seconds: float) -> protocol.Claim | None:
    """Lease to the worker the first waiting job that it may take, to build or to run, or a check."""
    if worker.hardware is None and worker.builder is None:
        raise ConflictError(
            "This worker has not said hello, so its hardware is unknown.", code="hello_needed"
        )
    fleet = Fleet.read(db)
    while found := _first(db, fleet, worker):
        task, builds_for = found
        if builds_for is None or not (isinstance(task, Job) and builds.reuse(db, fleet, task)):
            return _lease(db, task, worker, builds_for, lease_seconds)
        wake_after_commit(db, fleet.queues(task.hardware, task.needs))  # its twin was built while it waited
    return None


def has_better_use(db: Session, worker: Worker) -> bool:
    """Whether real work waits for this worker, or is being built."""
    waiting = exists().where(
        IS_QUEUED, _suits(_kinds_for(db, Fleet.read(db), worker)), Task.priority < Priority.IDLE
    )
    building = exists().where(Task.worker_id.is_not(None), Task.status == Status.BUILDING)
    return db.scalars(select(waiting | building)).one()


def lengths(db: Session) -> dict[str, int]:
    """The number of waiting jobs for each Celery queue that should be woken."""
    fleet = Fleet.read(db)
    waiting: Counter[str] = Counter()
    for hardware, needs, jobs in db.execute(_KINDS):
        waiting.update(dict.fromkeys(fleet.queues(hardware, needs), jobs))
    return waiting


def _topics(hardware: str, submission_id: int | None) -> list[str]:
    return [topics.queue(hardware), *([topics.submission(submission_id)] if submission_id else [])]


def _kinds_for(db: Session, fleet: Fleet, worker: Worker) -> dict[tuple[str, Needs], Target | None]:
    kinds = _KINDS if worker.hardware is None else _KINDS.where(Task.hardware == worker.hardware)
    mine: dict[tuple[str, Needs], Target | None] = {}
    for hardware, needs, _ in db.execute(kinds):
        for taker in fleet.takers(hardware, needs):
            if taker.worker is worker:
                mine.setdefault((hardware, needs), taker.builds_for)
    return mine


def _suits(kinds: Iterable[tuple[str, Needs]]) -> ColumnElement[bool]:
    return or_(false(), *(and_(Task.hardware == hardware, Task.needs == needs) for hardware, needs in kinds))


def _first(db: Session, fleet: Fleet, worker: Worker) -> tuple[Task, Target | None] | None:
    mine = _kinds_for(db, fleet, worker)
    waiting = select(Task).where(IS_QUEUED, _suits(mine)).order_by(Task.priority, Task.id)
    task = db.scalar(waiting.limit(1).with_for_update(skip_locked=True, key_share=True))
    return None if task is None else (task, mine[task.hardware, task.needs])


def _lease(
    db: Session, task: Task, worker: Worker, builds_for: Target | None, seconds: float
) -> protocol.Claim:
    task.status = Status.BUILDING if builds_for else Status.RUNNING
    task.attempt += 1
    task.worker_id = worker.id
    task.lease_expires_at = func.now() + timedelta(seconds=seconds)
    db.add(Attempt(job_id=task.id, number=task.attempt, worker_id=worker.id, builds_for=builds_for))
    announce(db, task)
    return describe(db, task, worker, builds_for, seconds)


def describe(
    db: Session, task: Task, worker: Worker, builds_for: Target | None, seconds: float
) -> protocol.Claim:
    """All that the worker needs for a task that it holds."""
    lease: dict[str, Any] = {
        "id": task.id,
        "attempt": task.attempt,
        "lease_seconds": seconds,
        "hardware": task.hardware,
    }
    if isinstance(task, Check):
        return protocol.CheckJob(
            **lease,
            problem=content.load(db, task.content, solutions=not task.measures_only),
            measure_only=task.measures_only,
            gives_way=task.priority == Priority.IDLE,
        )
    assert isinstance(task, Job)
    return protocol.Job(
        **lease,
        submission_id=task.submission_id,
        mode=task.submission.mode,
        problem=content.for_run(db, task.version, held_out=task.purpose is Purpose.FINAL),
        submission=load_bundle(db, task.submission.bundle_digest),
        target=builds_for or worker.target,
        build=builds.load(db, task, worker.target),
    )
