from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel
from sqlalchemy import ForeignKey, Index, bindparam, select, text
from sqlalchemy.orm import Mapped, Session, mapped_column, relationship

from hotlap_app.core.database import Base, Document, Id, Now
from hotlap_app.models.accounts import User
from hotlap_app.models.problems import ProblemVersion
from hotlap_protocol.report import Verdict


class RejudgeState(StrEnum):
    OPEN = "open"
    APPLIED = "applied"
    CANCELLED = "cancelled"


class Place(BaseModel):
    rank: int
    score: float
    submission_id: int


class Move(BaseModel):
    """A place is null where the entrant is not on the board. If `awaited`, `after` may still change."""

    name: str
    before: Place | None
    after: Place | None
    awaited: bool = False


class BoardChange(BaseModel):
    hardware: str
    board: str
    moves: list[Move]


class VerdictChange(BaseModel):
    submission_id: int
    name: str
    before: Verdict
    after: Verdict


class Changes(BaseModel):
    """What applying does, on each hardware type whose submissions have all been judged again."""

    boards: list[BoardChange]
    verdicts: list[VerdictChange]


class Rejudge(Base):
    """Its jobs are those of its version with the purpose `rejudge`. They fill that version's own boards."""

    __tablename__ = "rejudges"
    __table_args__ = (
        Index("rejudges_open_key", "problem_id", unique=True, postgresql_where=text("state = 'open'")),
    )

    id: Mapped[Id]
    problem_id: Mapped[int] = mapped_column(ForeignKey("problems.id"))
    from_version_id: Mapped[int] = mapped_column(ForeignKey("problem_versions.id"))
    version_id: Mapped[int] = mapped_column(ForeignKey("problem_versions.id"), unique=True)
    state: Mapped[RejudgeState] = mapped_column(default=RejudgeState.OPEN)
    reason: Mapped[str]
    author_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    """None for the operator."""
    last_submission_id: Mapped[int]
    """Applying waits for the submissions up to this one, and not for those that arrive meanwhile."""
    changes: Mapped[Changes | None] = mapped_column(Document(Changes), deferred=True)
    """As they were once it was applied and all its jobs had ended."""
    has_partial_changes: Mapped[bool] = mapped_column(server_default="false")
    created_at: Mapped[Now]
    ended_at: Mapped[datetime | None]

    from_version: Mapped[ProblemVersion] = relationship(foreign_keys=[from_version_id])
    version: Mapped[ProblemVersion] = relationship(foreign_keys=[version_id])
    author: Mapped[User | None] = relationship()


_OPEN = select(Rejudge).filter_by(problem_id=bindparam("problem"), state=RejudgeState.OPEN)


def open_for(db: Session, problem_id: int) -> Rejudge | None:
    """The problem's rejudge that is neither applied nor cancelled."""
    return db.scalar(_OPEN, {"problem": problem_id})
