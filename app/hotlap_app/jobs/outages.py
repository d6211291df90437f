"""Time in which no site process could use the database counts against no lease and no worker."""

import logging
from datetime import timedelta

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import InstrumentedAttribute, Session

from hotlap_app.models.jobs import Attempt, Sweep, Task
from hotlap_app.models.workers import Worker

log = logging.getLogger(__name__)

_SWEEPS_COUNTED = 2
"""So much of every gap counts, so that leases still end where all sweeps are slow."""


def discount(db: Session, sweep_seconds: float, lease_seconds: float) -> None:
    """Note this sweep, and move on what fell due in a gap before it. Other sweeps wait for the commit."""
    db.execute(insert(Sweep).values(id=1, last_at=func.now()).on_conflict_do_nothing())
    last = db.scalars(select(Sweep.last_at).with_for_update()).one()
    now = db.scalars(update(Sweep).values(last_at=func.clock_timestamp()).returning(Sweep.last_at)).one()
    away = now - last - timedelta(seconds=_SWEEPS_COUNTED * sweep_seconds)
    if away <= timedelta(0):
        return
    if away.total_seconds() > lease_seconds / 2:
        log.warning("No sweep ran for %.0f s, so leases are extended", (now - last).total_seconds())
    fresh = now + timedelta(seconds=lease_seconds)

    was_live = _unlocked(Worker.id, Worker.live_until > last, Worker.live_until < fresh)
    db.execute(update(Worker).where(was_live).values(live_until=func.least(Worker.live_until + away, fresh)))
    leased = update(Task).where(_unlocked(Task.id, Task.worker_id.is_not(None)))
    leased = leased.values(lease_expires_at=func.least(Task.lease_expires_at + away, fresh))
    held = db.scalars(leased.returning(Task.id)).all()
    # A run that could not report has neither overrun its limits nor used anyone's GPU seconds.
    running = update(Attempt).where(Attempt.job_id.in_(held), Attempt.ended_at.is_(None))
    db.execute(running.values(started_at=func.least(Attempt.started_at + away, now)))


def _unlocked(key: InstrumentedAttribute[int], *which: ColumnElement[bool]) -> ColumnElement[bool]:
    """A row that is locked is being renewed or ended."""
    return key.in_(select(key).where(*which).with_for_update(skip_locked=True, key_share=True))
