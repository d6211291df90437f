"""Pausing and resuming. Every site process reads the pause from the database, so none needs a restart."""

from sqlalchemy import bindparam, delete, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from hotlap_app.accounts.models import User
from hotlap_app.audit import service as audit
from hotlap_app.errors import ConflictError, ForbiddenError
from hotlap_app.jobs import queue
from hotlap_app.pauses.models import Activity, Pause

_CURRENT = select(Pause).where(Pause.activity == bindparam("activity"))
_NOTICES = {
    Activity.INTAKE: "An organizer has paused submissions.",
    Activity.DISPATCH: "An organizer has paused judging.",
    Activity.SIGNUP: "Sign-up is closed. An organizer can make you an account.",
}
_REASON = select(Pause.reason).where(Pause.activity == bindparam("activity"))


def pause(db: Session, organizer: User, activity: Activity, reason: str = "") -> None:
    """Pausing again replaces the reason."""
    reason = audit.checked_reason(reason) if reason.strip() else ""
    new = insert(Pause).values(activity=activity, reason=reason)
    db.execute(new.on_conflict_do_update(index_elements=[Pause.activity], set_={"reason": reason}))
    audit.record(db, organizer, f"{activity}.pause", "site", reason=reason)
    if activity is Activity.DISPATCH:
        queue.stir(db)


def resume(db: Session, organizer: User, activity: Activity) -> None:
    if db.scalar(delete(Pause).where(Pause.activity == activity).returning(Pause.activity)):
        audit.record(db, organizer, f"{activity}.resume", "site")
        if activity is Activity.DISPATCH:
            queue.stir(db)


def current(db: Session, activity: Activity) -> Pause | None:
    return db.scalar(_CURRENT, {"activity": activity}, execution_options={"populate_existing": True})


def notice(db: Session, activity: Activity) -> str | None:
    """What to tell a competitor, if it is paused."""
    if (reason := db.scalar(_REASON, {"activity": activity})) is None:
        return None
    return _NOTICES[activity] + (f" The reason: {reason}" if reason else "")


def require_intake(db: Session, user: User) -> None:
    """Organizers may still submit, to try a repair before they resume."""
    if not user.is_organizer and (text := notice(db, Activity.INTAKE)):
        raise ConflictError(text, code="paused")


def require_signup(db: Session) -> None:
    if text := notice(db, Activity.SIGNUP):
        raise ForbiddenError(text, code="signup_closed")
