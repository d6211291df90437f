"""Which user a browser's cookie stands for."""

from datetime import timedelta

from sqlalchemy import bindparam, delete, func, select
from sqlalchemy.orm import Session

from hotlap_app.core.tokens import new_token, token_hash
from hotlap_app.models.accounts import BrowserSession, User

_USER = (
    select(User)
    .join(BrowserSession)
    .where(BrowserSession.token_hash == bindparam("hash"), BrowserSession.expires_at > func.now())
    .where(User.ban_reason.is_(None))
)


def start(db: Session, user: User, lifetime: timedelta) -> str:
    token = new_token("hls")
    db.add(BrowserSession(token_hash=token_hash(token), user_id=user.id, expires_at=func.now() + lifetime))
    return token


def user_of(db: Session, token: str) -> User | None:
    return db.scalar(_USER, {"hash": token_hash(token)})


def end(db: Session, token: str) -> None:
    db.execute(delete(BrowserSession).where(BrowserSession.token_hash == token_hash(token)))


def end_all(db: Session, user: User) -> None:
    db.execute(delete(BrowserSession).where(BrowserSession.user_id == user.id))


def delete_expired(db: Session) -> None:
    db.execute(delete(BrowserSession).where(BrowserSession.expires_at <= func.now()))
