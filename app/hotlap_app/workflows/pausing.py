"""Pausing and resuming. Every site process reads the pause from the database, so none needs a restart."""

from sqlalchemy import delete
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from hotlap_app.accounts import audit
from hotlap_app.jobs import queue
from hotlap_app.models.accounts import User
from hotlap_app.models.pauses import Activity, Pause


def pause(db: Session, organizer: User, activity: Activity, reason: str = "") -> None:
    """Pausing again replaces the reason."""
    reason = audit.checked_reason(reason) if reason.strip() else ""
    new = insert(Pause).values(activity=activity, reason=reason)
    db.execute(new.on_conflict_do_update(index_elements=[Pause.activity], set_={"reason": reason}))
    audit.record(db, organizer, f"{activity}.pause", "site", reason=reason)
    if activity is Activity.DISPATCH:
        queue.wake_workers(db)


def resume(db: Session, organizer: User, activity: Activity) -> None:
    if db.scalar(delete(Pause).where(Pause.activity == activity).returning(Pause.activity)):
        audit.record(db, organizer, f"{activity}.resume", "site")
        if activity is Activity.DISPATCH:
            queue.wake_workers(db)
