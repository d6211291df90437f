"""Accounts, bans and roles."""

from collections.abc import Sequence

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from hotlap_app.accounts import audit, passwords, sessions, users
from hotlap_app.boards import entries
from hotlap_app.core.errors import ConflictError
from hotlap_app.models.accounts import Identity, Role, User
from hotlap_app.models.competitions import CompetitionProblem, TeamMember
from hotlap_app.models.problems import PublishedProblem
from hotlap_app.models.submissions import Submission
from hotlap_protocol.base import printable


def search(db: Session, text: str, *, offset: int = 0, limit: int) -> Sequence[User]:
    """Those whose name holds the text. Organizers come first, and then the banned."""
    found = select(User).where(User.name.icontains(printable(text).strip(), autoescape=True))
    order = (User.role != Role.ORGANIZER, User.ban_reason.is_(None), func.lower(User.name))
    return db.scalars(found.order_by(*order).offset(offset).limit(limit)).all()


def add(db: Session, organizer: User, name: str) -> tuple[User, str]:
    """Return the new user with their password. Sign-up may be closed."""
    password = passwords.generate()
    user = users.create(db, name, password)
    audit.record(db, organizer, "user.add", f"user {user.name}")
    return user, password


def reset_password(
    db: Session, organizer: User | None, name: str, *, revoke: bool = False
) -> tuple[User, str]:
    """`revoke` is for a stolen account: it also takes away every other way in."""
    user, password = _locked(db, name), passwords.generate()
    users.set_password(db, user, password)
    if revoke and user.ban_reason is None:  # a freed identity could sign up anew
        db.execute(delete(Identity).where(Identity.user_id == user.id))
    audit.record(db, organizer, "user.reset_password", f"user {user.name}", revoke=revoke)
    return user, password


def ban(db: Session, organizer: User, name: str, reason: str) -> User:
    """The user is locked out, and their results leave every board."""
    reason, user = audit.checked_reason(reason), _locked(db, name)
    if user.is_organizer:
        raise ConflictError(f"{user.name} is an organizer. Take that role away first.", code="is_organizer")
    if user.ban_reason is not None:
        raise ConflictError(f"{user.name} is banned already.", code="banned")
    user.ban_reason = reason
    sessions.end_all(db, user)
    return _changed(db, organizer, "user.ban", user, reason)


def unban(db: Session, organizer: User, name: str, reason: str) -> User:
    reason, user = audit.checked_reason(reason), _locked(db, name)
    if user.ban_reason is None:
        raise ConflictError(f"{user.name} is not banned.", code="not_banned")
    user.ban_reason = None
    return _changed(db, organizer, "user.unban", user, reason)


def set_role(db: Session, organizer: User, name: str, role: Role) -> User:
    db.execute(select(func.pg_advisory_xact_lock(func.hashtext("hotlap.roles"))))
    user = _locked(db, name)
    if user.role is role:
        return user
    if user.ban_reason is not None:
        raise ConflictError(f"{user.name} is banned. Lift the ban first.", code="banned")
    if user.is_organizer and db.scalar(select(func.count()).where(User.role == Role.ORGANIZER)) == 1:
        raise ConflictError(f"{user.name} is the only organizer. Name another first.", code="last_organizer")
    user.role = role
    audit.record(db, organizer, "user.role", f"user {user.name}", role=role)
    return user


def _locked(db: Session, name: str) -> User:
    return users.lock(db, users.get(db, name))


def _changed(db: Session, organizer: User, action: str, user: User, reason: str) -> User:
    entered = select(Submission.problem_id).where(Submission.user_id == user.id)
    # A team's entry names its members, also those who have uploaded nothing.
    in_team = select(TeamMember.competition_id).where(TeamMember.user_id == user.id)
    shared = select(CompetitionProblem.slug).where(CompetitionProblem.competition_id.in_(in_team))
    slugs = db.scalars(
        shared.union(select(PublishedProblem.slug).where(PublishedProblem.id.in_(entered)))
    ).all()
    entries.lock(db, *slugs)
    for slug in slugs:
        entries.recompute(db, slug, [user.id])
    audit.record(db, organizer, action, f"user {user.name}", reason=reason)
    return user
