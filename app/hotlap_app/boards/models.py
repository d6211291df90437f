from sqlalchemy import Double, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from hotlap_app.database import Base, Id, Now


class Board(Base):
    """Scores that can be compared. It is created with its first entry."""

    __tablename__ = "boards"
    __table_args__ = (UniqueConstraint("problem_version_id", "hardware", "method"),)

    id: Mapped[Id]
    problem_version_id: Mapped[int] = mapped_column(ForeignKey("problem_versions.id"))
    hardware: Mapped[str] = mapped_column(ForeignKey("hardware_types.name"))
    method: Mapped[str]
    created_at: Mapped[Now]


class BoardEntry(Base):
    """A competitor's best result, kept up to date so that reading a board never scans submissions."""

    __tablename__ = "board_entries"
    __table_args__ = (Index(None, "board_id", "score", "submission_id"),)

    board_id: Mapped[int] = mapped_column(ForeignKey("boards.id"), primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), primary_key=True)
    score: Mapped[float] = mapped_column(Double)
    submission_id: Mapped[int] = mapped_column(ForeignKey("submissions.id"))
    evaluation_id: Mapped[int] = mapped_column(ForeignKey("evaluations.id"))
