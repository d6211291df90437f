"""A job from its claim to its end. Every change is made under the lock on the job's row."""

import logging
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from hotlap_app.boards import reading as boards
from hotlap_app.core import topics
from hotlap_app.core.database import MAX_ID
from hotlap_app.core.errors import ConflictError, HotlapError
from hotlap_app.core.timing_methods import current_method
from hotlap_app.jobs import builds, downloads, job_log, queue, series
from hotlap_app.jobs.eligibility import Fleet
from hotlap_app.jobs.quotas import usage
from hotlap_app.jobs.wakeups import wake_after_commit
from hotlap_app.models.jobs import Attempt, Check, Evaluation, Job, Outcome, Priority, Status, Task
from hotlap_app.models.workers import Worker
from hotlap_protocol.base import shorten
from hotlap_protocol.inspection import Inspection
from hotlap_protocol.job import BuildResult, CheckResult, Claim, Heartbeat, JobResult
from hotlap_protocol.log_fields import fields
from hotlap_protocol.report import Environment, Report, Verdict

log = logging.getLogger(__name__)

_MAX_DETAIL = 20_000
_EXPIRED_PER_SWEEP = 500


def claim(db: Session, worker: Worker, holds: str | None, lease_seconds: float) -> Claim | None:
    """A worker that says which leases it `holds` gets the same job when it repeats a claim."""
    if not (unreceived := _unreceived(db, worker, holds)):
        return queue.claim(db, worker, lease_seconds)
    job = unreceived[0]
    job.lease_expires_at = func.now() + timedelta(seconds=lease_seconds)
    builds_for = db.get_one(Attempt, (job.id, job.attempt)).builds_for
    return queue.describe(db, job, worker, builds_for, lease_seconds)


def heartbeat(db: Session, worker: Worker, job_id: int, beat: Heartbeat, lease_seconds: float) -> bool:
    """Whether the worker is to go on. Idle work is given up when any other comes, and queued again later."""
    job = _leased(_lock(db, job_id), worker, beat.attempt)
    if job.priority == Priority.IDLE and queue.has_better_use(db, worker):
        queue.cancel(db, Task.id == job.id)
        queue.cancel(db, Task.id.in_(_idle_queue(job.hardware)))
        return False
    job.lease_expires_at = func.now() + timedelta(seconds=lease_seconds)
    if beat.progress not in (None, job.progress):
        job.progress = beat.progress
        if isinstance(job, Job):
            topics.announce(db, topics.submission(job.submission_id))
    return True


def report(db: Session, worker: Worker, job_id: int, result: JobResult, max_attempts: int) -> None:
    """Take a worker's result. A repeat of one that was taken changes nothing."""
    job = _lock(db, job_id)
    if job is not None and _has_reported(db, job, worker, result.attempt):
        return
    if job is not None and job.attempt > result.attempt:
        about = fields(submission_id=job.submission_id if isinstance(job, Job) else None, job_id=job.id)
        log.warning("Refusing the late report of %s on attempt %d", worker.name, result.attempt, extra=about)
    job = _leased(job, worker, result.attempt)
    if job.status is Status.BUILDING and result.report.verdict is Verdict.PASSED:
        raise HotlapError("A builder runs nothing, so it cannot report a pass.")
    if result.report.verdict is Verdict.SYSTEM_ERROR:
        _fail(db, job, Outcome.FAULT, f"{result.report.message}\n{result.report.log}".strip(), max_attempts)
    elif isinstance(job, Job):
        _end_attempt(db, job, Outcome.JUDGED)
        _finish(db, job, result.report)
    else:
        raise HotlapError("A check ends with an inspection, and not with a verdict.")


def inspected(db: Session, worker: Worker, job_id: int, result: CheckResult, max_attempts: int) -> None:
    """Take the result of a check. A repeat of one that was taken changes nothing."""
    check = _lock(db, job_id)
    if check is not None and _has_reported(db, check, worker, result.attempt):
        return
    check = _leased(check, worker, result.attempt)
    if not isinstance(check, Check):
        raise HotlapError("This route takes only the result of a check.")
    if result.inspection.fault is not None:
        _fail(db, check, Outcome.FAULT, result.inspection.fault, max_attempts)
    else:
        _end_attempt(db, check, Outcome.JUDGED)
        check.status, check.inspection = Status.DONE, result.inspection
        check.method = current_method(check.hardware)


def built(db: Session, worker: Worker, job_id: int, result: BuildResult) -> None:
    """Take a builder's artifact, and queue the run. A repeat of one that was taken changes nothing."""
    job = _lock(db, job_id)
    if job is not None and _has_reported(db, job, worker, result.attempt):
        return
    job = _leased(job, worker, result.attempt)
    target = db.get_one(Attempt, (job.id, job.attempt)).builds_for
    if (
        not isinstance(job, Job)
        or target is None
        or worker.builder is None
        or result.build.failure is not None
    ):
        raise HotlapError("This route takes only a builder's artifact. Send any other result as a report.")
    builds.keep(db, Fleet.read(db), job, target, worker.builder.toolchain, result.build)
    _end_attempt(db, job, Outcome.BUILT)
    job.failures, job.needs = 0, job.needs.avoiding()
    _requeue(db, job)


def release(db: Session, worker: Worker, job_id: int, attempt: int) -> None:
    _give_back(db, _leased(_lock(db, job_id), worker, attempt))


def release_all(db: Session, worker: Worker) -> None:
    for job in _held_by(db, worker):
        _give_back(db, job)


def release_unreceived(db: Session, worker: Worker, holds: str | None) -> None:
    for job in _unreceived(db, worker, holds):
        _give_back(db, job)


def recover_after_restart(db: Session, worker: Worker, max_attempts: int) -> None:
    """This uses up a try, since the job itself may be what killed the worker."""
    for job in _held_by(db, worker):
        _fail(db, job, Outcome.LOST, "The worker restarted during the job.", max_attempts)


def recover_expired(db: Session, max_attempts: int) -> None:
    expired = select(Task).where(Task.worker_id.is_not(None), Task.lease_expires_at < func.now())
    for job in db.scalars(
        expired.limit(_EXPIRED_PER_SWEEP).with_for_update(skip_locked=True, key_share=True)
    ).all():
        _fail(db, job, Outcome.LOST, "The worker stopped sending heartbeats.", max_attempts)


def stop_overruns(db: Session, max_attempts: int) -> None:
    """The bound on GPU seconds must not rest on a worker's keeping its own limits."""
    latest = (Attempt.job_id == Task.id) & (Attempt.number == Task.attempt)
    seconds = select(func.extract("epoch", func.now() - Attempt.started_at)).where(latest).scalar_subquery()
    overrun = select(Task).where(Task.worker_id.is_not(None), seconds > Task.reserved_seconds)
    for job in db.scalars(overrun.with_for_update(skip_locked=True, key_share=True)).all():
        detail = f"It held the GPU for more than the {job.reserved_seconds:,.0f} s that its limits allow."
        _fail(db, job, Outcome.LOST, detail, max_attempts)


def _lock(db: Session, job_id: int) -> Task | None:
    return db.get(Task, job_id, with_for_update={"key_share": True}) if 0 < job_id <= MAX_ID else None


def _idle_queue(hardware: str) -> Select[int]:
    idle = select(Task.id).filter_by(hardware=hardware, priority=Priority.IDLE, status=Status.QUEUED)
    return idle.with_for_update(skip_locked=True, key_share=True)


def _held_by(db: Session, worker: Worker) -> Sequence[Task]:
    held = select(Task).where(Task.worker_id == worker.id).order_by(Task.id)
    return db.scalars(held.with_for_update(key_share=True)).all()


def _unreceived(db: Session, worker: Worker, holds: str | None) -> list[Task]:
    if holds is None:  # it cannot know, as when a host speaks for a dead slot
        return []
    return [job for job in _held_by(db, worker) if f"{job.id}.{job.attempt}" not in holds.split()]


def _leased(job: Task | None, worker: Worker, attempt: int) -> Task:
    if job is None or job.worker_id != worker.id or job.attempt != attempt:
        raise ConflictError("This worker does not hold the lease on that attempt.", code="lease_lost")
    return job


def _has_reported(db: Session, job: Task, worker: Worker, number: int) -> bool:
    attempt = db.get(Attempt, (job.id, number)) if 0 < number <= job.attempt else None
    return (
        attempt is not None
        and attempt.worker_id == worker.id
        and attempt.outcome in (Outcome.BUILT, Outcome.JUDGED, Outcome.FAULT)
    )


def _end_attempt(db: Session, job: Task, outcome: Outcome, detail: str | None = None) -> None:
    attempt = db.get_one(Attempt, (job.id, job.attempt))
    job_log.attempt_ended(db, job, attempt, outcome, detail)
    attempt.ended_at = func.now()
    attempt.outcome = outcome
    attempt.detail = detail
    job.worker_id = job.lease_expires_at = job.progress = None
    queue.announce(db, job)
    usage.charge_attempt(db, job, outcome)


def _requeue(db: Session, job: Task) -> None:
    job.status = Status.QUEUED
    wake_after_commit(db, Fleet.read(db).queues(job.hardware, job.needs))


def _give_back(db: Session, job: Task) -> None:
    _end_attempt(db, job, Outcome.RELEASED)
    _requeue(db, job)


def _fail(db: Session, job: Task, outcome: Outcome, detail: str, max_attempts: int) -> None:
    detail = shorten(detail, _MAX_DETAIL)
    assert job.worker_id is not None
    job.needs = job.needs.avoiding(*job.needs.avoid, job.worker_id)
    _end_attempt(db, job, outcome, detail)
    job.failures += 1
    if job.failures < max_attempts:
        _requeue(db, job)
    elif isinstance(job, Check):
        job.status, job.inspection = Status.DONE, Inspection(fault=detail)
        job.method = current_method(job.hardware)
    elif isinstance(job, Job):
        _give_up(db, job)


def _give_up(db: Session, job: Job) -> None:
    tries = "1 try" if job.failures == 1 else f"{job.failures} tries"
    message = (
        f"Hotlap could not judge this submission in {tries}. "
        "This does not count against you. Submit it again, or ask an organizer, who can see the cause."
    )
    environment = Environment(hardware=job.hardware)
    _finish(db, job, Report(verdict=Verdict.SYSTEM_ERROR, message=message, environment=environment))


def _finish(db: Session, job: Job, result: Report) -> None:
    job.status, job.needs = Status.DONE, job.needs.avoiding()
    usage.charge_result(db, job, result)
    job_log.judged(db, job, result.verdict, result.score)
    result = downloads.set_apart(db, job, result)
    job.evaluation = evaluation = Evaluation(
        verdict=result.verdict, score=result.score, method=result.environment.method, report=result
    )
    db.flush()
    if job.series is None:
        boards.enter(db, job, evaluation)
    else:
        series.advance(db, job.series)
