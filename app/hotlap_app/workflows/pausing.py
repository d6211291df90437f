"""Pausing and resuming. Every site process reads the pause from the database, so none needs a restart."""

from sqlalchemy import ColumnElement, delete, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from hotlap_app.accounts import audit
from hotlap_app.core.errors import HotlapError
from hotlap_app.core.time_words import read_end, written
from hotlap_app.jobs import queue
from hotlap_app.models.accounts import User
from hotlap_app.models.pauses import IS_IN_FORCE, Activity, Pause


def pause(db: Session, organizer: User, activity: Activity, reason: str = "", until: str = "") -> None:
    """Pausing again replaces the reason and the end. An end with no offset is in UTC."""
    reason, end = audit.checked_reason(reason) if reason.strip() else "", read_end(until, "UTC", "until")
    if end and end <= db.scalars(select(func.now())).one():
        raise HotlapError(f"{written(end)} has passed.", field="until")
    end_expired(db)
    terms = {"reason": reason, "until": end}
    new = insert(Pause).values(activity=activity, **terms)
    db.execute(new.on_conflict_do_update(index_elements=[Pause.activity], set_=terms))
    audit.record(db, organizer, f"{activity}.pause", "site", reason=reason, **({"until": end} if end else {}))
    if activity is Activity.DISPATCH:
        queue.wake_workers(db)


def resume(db: Session, organizer: User, activity: Activity) -> None:
    _end(db, organizer, Pause.activity == activity)


def end_expired(db: Session) -> None:
    _end(db, None, ~IS_IN_FORCE)


def _end(db: Session, organizer: User | None, which: ColumnElement[bool]) -> None:
    for activity in db.scalars(delete(Pause).where(which).returning(Pause.activity)).all():
        audit.record(db, organizer, f"{activity}.resume", "site")
        if activity is Activity.DISPATCH:
            queue.wake_workers(db)
