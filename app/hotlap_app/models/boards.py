from collections.abc import Sequence
from datetime import datetime
from typing import Annotated
from uuid import UUID

from sqlalchemy import ARRAY, BigInteger, Double, ForeignKey, Index, Text, UniqueConstraint, func, text
from sqlalchemy.orm import Mapped, mapped_column

from hotlap_app.core.database import Base, Document, Id, Now
from hotlap_app.core.timing_methods import method_of
from hotlap_protocol.replies.boards import Kind as Kind
from hotlap_protocol.replies.boards import Retiming
from hotlap_protocol.report import Verdict

Languages = Annotated[Sequence[str], mapped_column(ARRAY(Text), server_default="{}")]
Cases = Annotated[Sequence[float], mapped_column(ARRAY(Double), server_default="{}")]
"""Each benchmark's time, in the problem's order."""


class Board(Base):
    """Scores that can be compared. It is created with its first entry, or a final one at the close."""

    __tablename__ = "boards"
    __table_args__ = (
        UniqueConstraint(
            "problem_version_id", "hardware", "method", "competition_id", "kind", name="boards_key"
        ),
        Index(
            "boards_open_key",
            "problem_version_id",
            "hardware",
            "method",
            unique=True,
            postgresql_where=text("competition_id IS NULL"),
        ),
    )

    id: Mapped[Id]
    problem_version_id: Mapped[int] = mapped_column(ForeignKey("problem_versions.id"))
    hardware: Mapped[str] = mapped_column(ForeignKey("hardware_types.name"))
    method: Mapped[str]
    created_at: Mapped[Now]
    competition_id: Mapped[int | None] = mapped_column(ForeignKey("competitions.id"))
    kind: Mapped[Kind] = mapped_column(server_default="open")
    series_id: Mapped[int | None] = mapped_column(ForeignKey("series.id"))
    """The latest measurement of a final board's leaders."""
    is_decided: Mapped[bool] = mapped_column(server_default="false")
    """Whether the times of that series stand in place of the earlier ones."""
    finalists_lead: Mapped[bool] = mapped_column(server_default="false")
    """Some stored final boards rank those who were measured above all others, and never change."""
    stamp: Mapped[UUID] = mapped_column(server_default=text("gen_random_uuid()"))
    """New whenever the results that count for it may have changed."""
    is_empty: Mapped[bool] = mapped_column(server_default="false")
    """Whether it has no entry. It is written with the stamp."""
    is_replaced: Mapped[bool] = mapped_column(server_default="false")
    """Whether the board of a later timing method is in view in its place."""
    queued_for: Mapped[str | None]
    """The timing method for which each submission that counts has a result or a job. None if unknown."""
    retiming: Mapped[Retiming | None] = mapped_column(Document(Retiming))
    """Set while its submissions are measured again."""


class ContextStamp(Base):
    """One row. Triggers give it a new stamp with each commit that changes what `board_context` reads."""

    __tablename__ = "context_stamps"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    stamp: Mapped[UUID]


IS_OUTDATED = (Board.method != method_of(Board.hardware)) & (
    ~Board.is_replaced | Board.queued_for.is_distinct_from(method_of(Board.hardware))
)
"""Some of its submissions may still have to be measured by the current timing method."""


class BoardEntry(Base):
    """An entrant's best, kept up to date so that reading a board never scans submissions."""

    __tablename__ = "board_entries"
    __table_args__ = (Index("board_entries_order_idx", "board_id", "tier", "score", "submission_id"),)

    board_id: Mapped[int] = mapped_column(ForeignKey("boards.id", ondelete="CASCADE"), primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), primary_key=True)
    """For a team, the member who uploaded it."""
    score: Mapped[float] = mapped_column(Double)
    submission_id: Mapped[int] = mapped_column(ForeignKey("submissions.id"))
    evaluation_id: Mapped[int] = mapped_column(ForeignKey("evaluations.id"))
    team_id: Mapped[int | None] = mapped_column(ForeignKey("teams.id", ondelete="SET NULL"))
    tier: Mapped[int] = mapped_column(server_default="1")
    """0 for one who was measured again, on a board where `finalists_lead`."""
    is_remeasured: Mapped[bool] = mapped_column(server_default="false")
    """Whether its time is from the close."""
    runs: Mapped[int] = mapped_column(server_default="1")
    low: Mapped[float | None] = mapped_column(Double)
    high: Mapped[float | None] = mapped_column(Double)
    languages: Mapped[Languages]
    cases: Mapped[Cases]


ORDER = (BoardEntry.tier, BoardEntry.score, BoardEntry.submission_id)


class BoardChange(Base):
    """One of a board's latest changes. They let a site process bring its copy up to date."""

    __tablename__ = "board_changes"
    __table_args__ = (Index(None, "board_id", "id"),)

    id: Mapped[Id]
    board_id: Mapped[int] = mapped_column(ForeignKey("boards.id", ondelete="CASCADE"))
    stamp: Mapped[UUID] = mapped_column(unique=True)
    """The board's, before the change."""
    user_ids: Mapped[list[int]] = mapped_column(ARRAY(BigInteger))


class PersonalBest(Base):
    """A time that beat all of its entrant's earlier uploads. Only such a time can be a record."""

    __tablename__ = "personal_bests"
    __table_args__ = (
        Index(None, "board_id", "score"),
        Index("personal_bests_records_idx", "board_id", postgresql_where=text("is_record")),
    )

    board_id: Mapped[int] = mapped_column(ForeignKey("boards.id", ondelete="CASCADE"), primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), primary_key=True)
    submission_id: Mapped[int] = mapped_column(ForeignKey("submissions.id"), primary_key=True)
    """For pooled code, its first upload."""
    team_id: Mapped[int | None]
    """No foreign key, since deleting a team would search this table. Its members are recomputed anyway."""
    score: Mapped[float] = mapped_column(Double)
    is_record: Mapped[bool] = mapped_column(server_default="false")


class Result(Base):
    """A ranked run that passed, without its report. Entries are worked out from these."""

    __tablename__ = "board_results"

    evaluation_id: Mapped[int] = mapped_column(ForeignKey("evaluations.id"), primary_key=True)
    submission_id: Mapped[int] = mapped_column(ForeignKey("submissions.id"), index=True)
    problem_version_id: Mapped[int] = mapped_column(ForeignKey("problem_versions.id"), index=True)
    """The version that its boards are filed under."""
    method: Mapped[str]
    score: Mapped[float] = mapped_column(Double)
    low: Mapped[float] = mapped_column(Double)
    high: Mapped[float] = mapped_column(Double)
    entered_at: Mapped[datetime] = mapped_column(server_default=func.clock_timestamp())
    languages: Mapped[Languages]
    cases: Mapped[Cases]


class Remeasurement(Base):
    """How a leader did in one series at the close, over all its rounds."""

    __tablename__ = "remeasurements"

    board_id: Mapped[int] = mapped_column(ForeignKey("boards.id", ondelete="CASCADE"), primary_key=True)
    series_id: Mapped[int] = mapped_column(ForeignKey("series.id"), primary_key=True)
    submission_id: Mapped[int] = mapped_column(ForeignKey("submissions.id"), primary_key=True)
    verdict: Mapped[Verdict]
    message: Mapped[str]
    has_slowed: Mapped[bool] = mapped_column(default=False)
    """Whether it lost its claim to its earlier time."""
    runs: Mapped[int]
    score: Mapped[float | None] = mapped_column(Double)
    low: Mapped[float | None] = mapped_column(Double)
    high: Mapped[float | None] = mapped_column(Double)
    cases: Mapped[Cases]
