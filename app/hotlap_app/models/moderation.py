from enum import StrEnum

from sqlalchemy import ForeignKey, exists, literal_column
from sqlalchemy.orm import Mapped, mapped_column

from hotlap_app.core.database import Base, Now
from hotlap_app.models.jobs import Evaluation
from hotlap_protocol.report import Verdict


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


# Literals, since a prepared statement with a parameter here could not use the partial indexes.
IS_SUSPECT = Evaluation.verdict == literal_column(f"'{Verdict.SUSPECT}'")
IS_FAULT = Evaluation.verdict == literal_column(f"'{Verdict.SYSTEM_ERROR}'")
IS_UNREVIEWED = ~exists().where(Review.evaluation_id == Evaluation.id)
