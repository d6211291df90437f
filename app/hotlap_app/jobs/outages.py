"""Time in which no site process could use the database counts against no lease and no worker."""

import logging
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import InstrumentedAttribute, Mapped, Session, mapped_column

from hotlap_app.database import Base
from hotlap_app.jobs.models import Task
from hotlap_app.workers.models import Worker

log = logging.getLogger(__name__)

_SWEEPS_COUNTED = 2
"""So much of every gap counts, so that leases still end where all sweeps are slow."""


class Sweep(Base):
    """One row: when any site process last swept."""

    __tablename__ = "sweeps"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    last_at: Mapped[datetime]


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

    def move_on(key: InstrumentedAttribute[int], due: InstrumentedAttribute[Any], *which: Any) -> None:
        # A locked row is being renewed or ended.
        rows = select(key).where(due < fresh, *which).with_for_update(skip_locked=True, key_share=True)
        later: ColumnElement[datetime] = func.least(due + away, fresh)
        db.execute(update(key.class_).where(key.in_(rows)).values({due: later}))

    move_on(Worker.id, Worker.live_until, Worker.live_until > last)
    move_on(Task.id, Task.lease_expires_at, Task.worker_id.is_not(None))
