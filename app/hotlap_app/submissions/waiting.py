"""What a queued submission is waiting for, and for how long."""

import statistics

from sqlalchemy import Float, cast, func, select, tuple_
from sqlalchemy.orm import Session

from hotlap_app.jobs.fleet import Fleet
from hotlap_app.jobs.models import Attempt, Job, Outcome, Priority, Status, Task
from hotlap_app.jobs.queue import IS_QUEUED
from hotlap_app.workers.hardware import staffed
from hotlap_protocol.replies.submissions import Place

_ATTEMPTS_SEARCHED, _RUNS_AVERAGED = 1000, 50
_OVERDUE_SHARE = 0.1
"""What is taken to be left of a run that has already had the usual time."""


def waiting_for(db: Session, job: Job) -> str | None:
    """None unless the job is queued."""
    if job.status is not Status.QUEUED:
        return None
    if job.hardware not in staffed(db):
        return (
            f"No {job.hardware} worker has joined this site. "
            "The submission is stored, and runs when one does."
        )
    fleet = Fleet.read(db)
    takers = fleet.takers(job.hardware, job.needs)
    if any(taker.builds_for for taker in takers):
        return "Waiting for a free builder."
    if takers:
        return f"{'Built. ' if job.needs.built_for else ''}Waiting for a free {job.hardware} worker."
    obstacle = fleet.obstacle(job.hardware, job.needs) or "No builder that can compile it is running."
    return f"{obstacle} The submission is stored, and goes on when that changes."


def place_of(db: Session, job: Job) -> Place | None:
    """None unless the job is queued. The wait is until its run begins, if all take as long as of late."""
    if job.status is not Status.QUEUED:
        return None
    ahead = db.scalars(
        select(func.count(Task.id))
        .where(IS_QUEUED, Task.hardware == job.hardware)
        .where(tuple_(Task.priority, Task.id) < (job.priority, job.id))
    ).one()
    fleet = Fleet.read(db)
    workers = [worker.id for worker in fleet.on(job.hardware) if fleet.is_live(worker)]
    usual, wait = _usual_seconds(db, job.hardware), None
    if usual is not None and workers and fleet.has_live_taker(job.hardware, job.needs):
        left = [max(usual - spent, usual * _OVERDUE_SHARE) for spent in _running_seconds(db, workers)]
        free_in = sorted(left + [0.0] * (len(workers) - len(left)))
        rounds, turn = divmod(ahead, len(workers))
        wait = round(free_in[turn] + rounds * usual, 1)
    return Place(
        position=ahead + 1,
        workers=len(workers),
        wait_seconds=wait,
        run_seconds=None if usual is None else round(usual, 1),
    )


def _usual_seconds(db: Session, hardware: str) -> float | None:
    latest = select(Attempt).order_by(Attempt.job_id.desc()).limit(_ATTEMPTS_SEARCHED).subquery()
    runs = db.scalars(
        select(cast(func.extract("epoch", latest.c.ended_at - latest.c.started_at), Float))
        .join_from(latest, Job, Job.id == latest.c.job_id)
        .where(Job.hardware == hardware, latest.c.outcome == Outcome.JUDGED, latest.c.builds_for.is_(None))
        .where(latest.c.ended_at.is_not(None))
        .order_by(Job.id.desc())
        .limit(_RUNS_AVERAGED)
    ).all()
    return statistics.fmean(runs) if runs else None


def _running_seconds(db: Session, workers: list[int]) -> list[float]:
    """How long each of those that are busy has been at its job."""
    spent = (
        select(cast(func.extract("epoch", func.now() - Attempt.started_at), Float))
        .join_from(Task, Attempt, (Attempt.job_id == Task.id) & (Attempt.number == Task.attempt))
        .where(Task.worker_id.in_(workers), Task.priority < Priority.IDLE)
    )
    return list(db.scalars(spent))
