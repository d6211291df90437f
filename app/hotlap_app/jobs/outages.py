"""Time in which the site was down, or kept workers waiting, counts against no lease and no worker."""

import logging
from datetime import timedelta

from sqlalchemy import func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from hotlap_app.jobs import leases
from hotlap_app.models.jobs import Sweep
from hotlap_app.models.workers import Worker

log = logging.getLogger(__name__)

_SWEEPS_COUNTED = 2
"""So much of every gap counts, so that leases still end where all sweeps are slow."""


def extend_leases(
    db: Session, sweep_seconds: float, lease_seconds: float, backlog_seconds: float = 0
) -> None:
    """Note this sweep, and move on what fell due in a gap or a backlog. Other sweeps wait for the commit."""
    db.execute(insert(Sweep).values(id=1, last_at=func.now()).on_conflict_do_nothing())
    last = db.scalars(select(Sweep.last_at).with_for_update()).one()
    now = db.scalars(update(Sweep).values(last_at=func.clock_timestamp()).returning(Sweep.last_at)).one()
    gap = now - last - timedelta(seconds=_SWEEPS_COUNTED * sweep_seconds)
    away = max(gap, timedelta(seconds=backlog_seconds))
    if away <= timedelta(0):
        return
    if gap.total_seconds() > lease_seconds / 2:
        log.warning("No sweep ran for %.0f s, so leases are extended", (now - last).total_seconds())
    elif backlog_seconds > sweep_seconds / 2:
        log.warning("Workers' calls were held up for %.1f s, so leases are extended", backlog_seconds)
    fresh = now + timedelta(seconds=lease_seconds)

    was_live = select(Worker.id).where(Worker.live_until > last, Worker.live_until < fresh)
    free = Worker.id.in_(was_live.with_for_update(skip_locked=True, key_share=True))  # the others are calling
    db.execute(update(Worker).where(free).values(live_until=func.least(Worker.live_until + away, fresh)))
    leases.postpone_all(db, away, now, at_most=fresh)
