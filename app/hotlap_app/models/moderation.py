from enum import StrEnum

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from hotlap_app.core.database import Base, Now


class Disqualification(Base):
    """Restoring deletes it. The audit log keeps the history."""

    __tablename__ = "disqualifications"

    submission_id: Mapped[int] = mapped_column(ForeignKey("submissions.id"), primary_key=True)
    reason: Mapped[str]
    created_at: Mapped[Now]


class Decision(StrEnum):
    RERUN = "rerun"
    DISMISS = "dismiss"
    DISQUALIFY = "disqualify"


class Review(Base):
    """What an organizer made of a `suspect` result."""

    __tablename__ = "reviews"

    evaluation_id: Mapped[int] = mapped_column(ForeignKey("evaluations.id"), primary_key=True)
    decision: Mapped[Decision]
    reason: Mapped[str]
    created_at: Mapped[Now]
