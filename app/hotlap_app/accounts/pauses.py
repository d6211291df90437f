"""What an organizer has paused: uploads, the start of jobs, or sign-up."""

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from hotlap_app.core.errors import ConflictError, ForbiddenError
from hotlap_app.models.accounts import User
from hotlap_app.models.pauses import Activity, Pause

_CURRENT = select(Pause).where(Pause.activity == bindparam("activity"))
_NOTICES = {
    Activity.INTAKE: "An organizer has paused submissions.",
    Activity.DISPATCH: "An organizer has paused judging.",
    Activity.SIGNUP: "Sign-up is closed. An organizer can make you an account.",
}
_REASON = select(Pause.reason).where(Pause.activity == bindparam("activity"))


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
