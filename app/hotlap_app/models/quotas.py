from datetime import date, datetime

from sqlalchemy import Double, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from hotlap_app.core.database import Base, Id
from hotlap_protocol.replies.quotas import Quota


class Setting(Base):
    """An organizer's value for a quota: for one user, for one competition, or with neither for the site."""

    __tablename__ = "quota_settings"

    id: Mapped[Id]
    quota: Mapped[Quota]
    user_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"), index=True)
    competition_id: Mapped[int | None] = mapped_column(ForeignKey("competitions.id", ondelete="CASCADE"))
    amount: Mapped[int | None]
    """None turns it off."""


class QuotaUse(Base):
    """Rows are only added, so that no charge waits for a lock. The sweep folds them into their sums."""

    __tablename__ = "quota_use"
    __table_args__ = (Index(None, "day", "user_id"),)

    id: Mapped[Id]
    day: Mapped[date]
    user_id: Mapped[int | None]
    """None for the site's budget, which has rows of its own."""
    competition_id: Mapped[int | None]
    submissions: Mapped[int] = mapped_column(server_default="0")
    gpu_seconds: Mapped[float] = mapped_column(Double, server_default="0")
    forgiven_seconds: Mapped[float] = mapped_column(Double, server_default="0")
    """Of attempts that gave no verdict."""


class QuotaHold(Base):
    """A claim has found that this user may start no GPU run, so the next ones pass over their jobs."""

    __tablename__ = "quota_holds"

    id: Mapped[Id]
    user_id: Mapped[int]
    competition_id: Mapped[int | None]
    until: Mapped[datetime]
