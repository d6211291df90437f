"""What an organizer has paused: uploads, the start of jobs, or sign-up."""

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from hotlap_app.core.errors import ConflictError, ForbiddenError
from hotlap_app.core.time_words import written
from hotlap_app.models.accounts import User
from hotlap_app.models.pauses import IS_IN_FORCE, Activity, Pause

_CURRENT = select(Pause).where(Pause.activity == bindparam("activity"), IS_IN_FORCE)
_NOTICES = {
    Activity.INTAKE: "An organizer has paused submissions.",
    Activity.DISPATCH: "An organizer has paused judging.",
    Activity.SIGNUP: "Sign-up is closed. An organizer can make you an account.",
}
_TERMS = _CURRENT.with_only_columns(Pause.reason, Pause.until)


def current(db: Session, activity: Activity) -> Pause | None:
    return db.scalar(_CURRENT, {"activity": activity}, execution_options={"populate_existing": True})


def notice(db: Session, activity: Activity) -> str | None:
    """What to tell a competitor, if it is paused."""
    if (pause := db.execute(_TERMS, {"activity": activity}).first()) is None:
        return None
    end = f" That ends at {written(pause.until)}." if pause.until else ""
    return _NOTICES[activity] + end + (f" The reason: {pause.reason}" if pause.reason else "")


def require_intake(db: Session, user: User) -> None:
    """Organizers may still submit, to try a repair before they resume."""
    if not user.is_organizer and (text := notice(db, Activity.INTAKE)):
        raise ConflictError(text, code="paused")


def require_signup(db: Session) -> None:
    if text := notice(db, Activity.SIGNUP):
        raise ForbiddenError(text, code="signup_closed")
