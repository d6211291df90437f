"""Jobs that wait, and handing them to workers. `turns` has their order."""

from collections import Counter
from datetime import timedelta
from typing import Any

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Text,
    any_,
    bindparam,
    cast,
    exists,
    func,
    insert,
    literal,
    literal_column,
    select,
    text,
    update,
)
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Session
from sqlalchemy.orm.attributes import set_committed_value

from hotlap_app.core import topics
from hotlap_app.core.database import Document
from hotlap_app.core.errors import ConflictError
from hotlap_app.jobs import builds, crash_isolation, fair_order, job_log
from hotlap_app.jobs.eligibility import Fleet
from hotlap_app.jobs.fair_order import Head
from hotlap_app.jobs.quotas import budget, gpu_admission, usage
from hotlap_app.jobs.quotas.headroom import Account
from hotlap_app.jobs.wakeups import wake_after_commit
from hotlap_app.models.bundles import load_bundle
from hotlap_app.models.job_requirements import Needs
from hotlap_app.models.jobs import (
    ENDED,
    Attempt,
    Check,
    Evaluation,
    Job,
    Outcome,
    Priority,
    Purpose,
    Status,
    Task,
)
from hotlap_app.models.pauses import Activity, Pause
from hotlap_app.models.problems import ProblemVersion, PublishedProblem
from hotlap_app.models.rejudges import Rejudge, RejudgeState, open_for
from hotlap_app.models.submissions import Submission
from hotlap_app.models.workers import Worker
from hotlap_app.problems import content
from hotlap_app.problems import lookup as problems
from hotlap_protocol import job as protocol
from hotlap_protocol.build import Target
from hotlap_protocol.hardware import CPU
from hotlap_protocol.report import Mode

# A literal, since a prepared statement with a parameter here could not use the partial index.
IS_QUEUED = Task.status == literal_column(f"'{Status.QUEUED}'")
_LENGTHS = (
    select(Task.hardware, Task.needs, func.count())
    .where(IS_QUEUED, text(gpu_admission.IS_NOT_HELD))
    .group_by(Task.hardware, Task.needs)
)
_IS_PAUSED = select(exists().where(Pause.activity == Activity.DISPATCH))
_PROBLEM = select(
    PublishedProblem.current_version,
    exists().where(Rejudge.problem_id == PublishedProblem.id, Rejudge.state == RejudgeState.OPEN),
).where(PublishedProblem.id == bindparam("problem"))
# By hand, since the session's flush would be a fifth of a claim's time.
_LEASE = text("""
    WITH leased AS (
        UPDATE jobs SET status = :status, attempt = :attempt, worker_id = :worker_id,
            reserved_seconds = :reserved_seconds, lease_expires_at = now() + :span
        WHERE id = :id
    )
    INSERT INTO job_attempts (job_id, number, worker_id, builds_for)
    VALUES (:id, :attempt, :worker_id, :builds_for)
""").bindparams(bindparam("builds_for", type_=Document(Target)))
_HOLDS_PER_CLAIM = 25
"""So that no claim keeps the others waiting for long."""


def enqueue(
    db: Session,
    submission: Submission,
    version: ProblemVersion,
    needs: Needs,
    fleet: Fleet | None = None,
) -> None:
    """Queue a new submission's own job, and another for a rejudge that is open. Its quotas may refuse it."""
    problems.lock(db, version.manifest.slug, shared=True)
    current, is_rejudged = db.connection().execute(_PROBLEM, {"problem": version.problem_id}).one()
    if current != version.number:  # it has changed while we waited
        version = problems.get(db, version.manifest.slug)
    rejudge = open_for(db, version.problem_id) if is_rejudged and submission.mode is Mode.RANKED else None

    competition_id = None if submission.by_organizer else submission.competition_id
    account = Account.read(db, submission.user_id, competition_id)
    account.lock(db)
    if not submission.by_organizer:
        account.require_room(db, submission.hardware)
    usage.count_submission(db, account.user_id, competition_id)
    alike = {"submission": submission, "hardware": submission.hardware}
    turn = fair_order.next_turn(db, submission.hardware, account)

    def job(against: ProblemVersion, **role: object) -> Job:
        return Job(version=against, needs=needs, turn=turn, **alike, **role)

    add(db, job(version, stands=True, user_id=account.user_id, competition_id=competition_id), fleet)
    if rejudge is not None and rejudge.version.manifest.allows(submission.hardware):
        add(db, job(rejudge.version, purpose=Purpose.REJUDGE, priority=Priority.LOW), fleet)


def add(db: Session, job: Job, fleet: Fleet | None = None) -> None:
    db.add(job)
    db.flush()
    job_log.queued(db, job)
    fleet = fleet or Fleet.read(db)
    builds.reuse(db, fleet, job)
    wake_after_commit(db, fleet.queues(job.hardware, job.needs))


def add_again(
    db: Session,
    *which: ColumnElement[bool],
    purpose: Purpose,
    against: ProblemVersion | None = None,
    retimes: bool = False,
) -> None:
    """A job like each of these, in one statement, since they may be very many. The leaders go first.

    They give way to submissions, and use nobody's turn or quota.
    """
    kept = Job.needs.op("-")(literal(["built_for", "retimes"], ARRAY(Text)))
    columns = {
        "submission_id": Job.submission_id,
        "hardware": Job.hardware,
        "needs": kept.op("||")(cast({"retimes": True} if retimes else {}, JSONB)),
        "problem_version_id": literal(against.id) if against else Job.problem_version_id,
        "purpose": literal(purpose.value),
        "priority": literal(Priority.LOW.value),
    }
    like = (
        select(*columns.values()).outerjoin(Job.evaluation).where(*which).order_by(Evaluation.score, Job.id)
    )
    db.flush()
    if db.scalars(insert(Job).from_select(list(columns), like).returning(Job.id)).first():
        wake_after_commit(db, lengths(db))


def cancel(db: Session, *which: ColumnElement[bool]) -> None:
    """End these without a result. A worker that has one stops at its next heartbeat."""
    unleased = {"worker_id": None, "lease_expires_at": None, "progress": None}
    ended = update(Task).where(Task.status.not_in(ENDED), *which).values(status=Status.CANCELLED, **unleased)
    rows = db.execute(ended.returning(Task.id, Task.hardware, Task.__table__.c.submission_id)).all()
    ids = [row.id for row in rows]
    job_log.cancelled(db, [(row.id, row.submission_id) for row in rows])
    topics.announce(db, *{topic for row in rows for topic in _topics(row.hardware, row.submission_id)})
    attempts = update(Attempt).where(
        Attempt.job_id == any_(literal(ids, ARRAY(BigInteger))), Attempt.ended_at.is_(None)
    )
    stopped = attempts.values(ended_at=func.now(), outcome=Outcome.CANCELLED).returning(Attempt.job_id)
    usage.charge_cancelled(db, db.scalars(stopped).all())


def hand_over(db: Session, *successors: ColumnElement[bool]) -> None:
    """These take the place of their submissions' unfinished jobs, and so use the same turns and quotas."""
    old = Task.__table__.alias("replaced").c
    replaces = (old.submission_id == Job.submission_id, old.stands, old.status.not_in(ENDED))
    owed = {name: old[name] for name in ("user_id", "competition_id", "turn")}
    heirs = update(Job).where(*successors, Job.status.not_in(ENDED), *replaces).values(owed)
    db.execute(heirs, execution_options={"synchronize_session": False})


def announce(db: Session, task: Task) -> None:
    """Its status has changed, and with that the place of those behind it."""
    topics.announce(db, *_topics(task.hardware, task.submission_id if isinstance(task, Job) else None))


def claim(db: Session, worker: Worker, lease_seconds: float) -> protocol.Claim | None:
    """Lease to the worker the first waiting job that it may take, to build or to run, or a check."""
    if worker.runner is None and worker.builder is None:
        raise ConflictError(
            "This worker has not said hello, so its hardware is unknown.", code="hello_needed"
        )
    if db.scalar(_IS_PAUSED):
        return None
    fleet, holds = Fleet.read(db), 0
    while holds < _HOLDS_PER_CLAIM:
        heads = _affordable(db, fair_order.heads(db, worker.hardware))
        mine = _kinds_for(fleet, worker, heads)
        if any(head.needs.avoid for head in mine) and not crash_isolation.has_room(db, worker):
            mine = {head: target for head, target in mine.items() if not head.needs.avoid}
        if (task := fair_order.lock_first(db, list(mine))) is None:
            return None
        builds_for = next(
            mine[head] for head in mine if (head.hardware, head.needs) == (task.hardware, task.needs)
        )
        if builds_for is not None:
            if not (isinstance(task, Job) and builds.reuse(db, fleet, task)):
                return _lease(db, task, worker, builds_for, lease_seconds)
            # Its twin was built while it waited.
            wake_after_commit(db, fleet.queues(task.hardware, task.needs))
            continue
        if (room := gpu_admission.room_for(db, task, claiming=True)).is_shut:
            return None
        if room.full:
            gpu_admission.hold(db, task, room.full)
            holds += 1
            continue
        fair_order.start(db, task, _able(fleet, heads))
        return _lease(db, task, worker, None, lease_seconds)
    wake_after_commit(db, filter(None, [worker.queue]))
    return None


def has_better_use(db: Session, worker: Worker) -> bool:
    """Whether real work waits for this worker, or is being built."""
    mine = _kinds_for(Fleet.read(db), worker, _affordable(db, fair_order.heads(db, worker.hardware)))
    building = exists().where(Task.worker_id.is_not(None), Task.status == Status.BUILDING)
    return any(head.priority < Priority.IDLE for head in mine) or db.scalars(select(building)).one()


def lengths(db: Session) -> dict[str, int]:
    """For each Celery queue that should be woken, the number of jobs that could start."""
    waiting: Counter[str] = Counter()
    if not db.scalar(_IS_PAUSED):
        fleet, left = Fleet.read(db), budget.read(db)
        for hardware, needs, jobs in db.execute(_LENGTHS):
            if needs.retimes and hardware != CPU and not budget.has_spare(left):
                continue
            is_free = hardware == CPU or any(one.builds_for for one in fleet.takers(hardware, needs))
            if is_free or not left.is_promised:
                waiting.update(dict.fromkeys(fleet.queues(hardware, needs), jobs))
    return waiting


def stir(db: Session) -> None:
    """What holds jobs back has changed. Wake the workers, and have those who wait read their state again."""
    fleet, waiting = Fleet.read(db), lengths(db)
    listening = Counter(worker.queue for worker in fleet.live())
    wake_after_commit(db, (name for name, jobs in waiting.items() for _ in range(min(jobs, listening[name]))))
    topics.announce(db, *map(topics.queue, fleet.hardware_types()))


def even_out(db: Session) -> None:
    fair_order.even_out(db, _able(Fleet.read(db), _affordable(db, fair_order.heads(db))))


def _topics(hardware: str, submission_id: int | None) -> list[str]:
    return [topics.queue(hardware), *([topics.submission(submission_id)] if submission_id else [])]


def _kinds_for(fleet: Fleet, worker: Worker, heads: list[Head]) -> dict[Head, Target | None]:
    """Those that it may take, and for each, what it would build for."""
    mine: dict[Head, Target | None] = {}
    for head in heads:
        for taker in fleet.takers(head.hardware, head.needs):
            if taker.worker.id == worker.id:
                mine.setdefault(head, taker.builds_for)
    return mine


def _affordable(db: Session, heads: list[Head]) -> list[Head]:
    always = [head for head in heads if not head.needs.retimes or head.hardware == CPU]
    return heads if len(always) == len(heads) or budget.has_spare(budget.read(db)) else always


def _able(fleet: Fleet, heads: list[Head]) -> list[Head]:
    return [head for head in heads if fleet.has_live_taker(head.hardware, head.needs)]


def _lease(
    db: Session, task: Task, worker: Worker, builds_for: Target | None, seconds: float
) -> protocol.Claim:
    leased = {
        "status": Status.BUILDING if builds_for else Status.RUNNING,
        "attempt": task.attempt + 1,
        "worker_id": worker.id,
        "reserved_seconds": None if builds_for else gpu_admission.reservation(db, task),
    }
    db.execute(_LEASE, leased | {"id": task.id, "span": timedelta(seconds=seconds), "builds_for": builds_for})
    for name, value in leased.items():
        set_committed_value(task, name, value)
    db.expire(task, ["lease_expires_at"])
    announce(db, task)
    job_log.claimed(db, task, worker.name)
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
