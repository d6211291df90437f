"""Admitting users to a competition, by name or by its code."""

import secrets
from collections.abc import Iterable, Sequence

from sqlalchemy import delete, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from hotlap_app.accounts import audit, users
from hotlap_app.core.errors import NotFoundError
from hotlap_app.models.accounts import User
from hotlap_app.models.competitions import Competition, Invitation


def invite(db: Session, organizer: User, competition: Competition, names: Iterable[str]) -> None:
    if new := [
        user.name for user in [users.get(db, name) for name in names] if _admit(db, competition, user)
    ]:
        audit.record(db, organizer, "competition.invite", competition.subject, users=new)


def withdraw(db: Session, organizer: User, competition: Competition, name: str) -> None:
    """The user's entries stay. They can come back with the code, unless it is renewed."""
    user = users.get(db, name)
    invitation = delete(Invitation).filter_by(competition_id=competition.id, user_id=user.id)
    if db.scalar(invitation.returning(Invitation.user_id)) is None:
        raise NotFoundError(f"{user.name} is not invited to {competition.title}.")
    audit.record(db, organizer, "competition.uninvite", competition.subject, user=user.name)


def renew_code(db: Session, organizer: User, competition: Competition) -> None:
    competition.invitation_code = secrets.token_hex(12)
    audit.record(db, organizer, "competition.renew_code", competition.subject)


def invited(db: Session, competition: Competition) -> Sequence[str]:
    names = select(User.name).join(Invitation).where(Invitation.competition_id == competition.id)
    return db.scalars(names.order_by(User.name)).all()


def competition_for(db: Session, code: str) -> Competition:
    """`code` may be the whole link."""
    code = code.strip().rstrip("/").rpartition("/")[2].lower()
    if code.isalnum() and (found := db.scalar(select(Competition).filter_by(invitation_code=code))):
        return found
    raise NotFoundError("This invitation is unknown, or was replaced.", code="unknown_invitation")


def accept(db: Session, user: User, code: str) -> Competition:
    competition = competition_for(db, code)
    _admit(db, competition, user)
    return competition


def _admit(db: Session, competition: Competition, user: User) -> bool:
    """False if the user already was."""
    invitation = insert(Invitation).values(competition_id=competition.id, user_id=user.id)
    return db.scalar(invitation.on_conflict_do_nothing().returning(Invitation.user_id)) is not None
