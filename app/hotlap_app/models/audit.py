from typing import Any

from sqlalchemy import JSON, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from hotlap_app.core.database import Base, Id, Now
from hotlap_app.models.accounts import User


class AuditEvent(Base):
    """Immutable: a trigger refuses updates and deletes."""

    __tablename__ = "audit_events"

    id: Mapped[Id]
    actor_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    """None for the site itself, and for an operator at its shell."""
    action: Mapped[str]
    subject: Mapped[str] = mapped_column(index=True)
    reason: Mapped[str]
    details: Mapped[dict[str, Any]] = mapped_column(JSON)
    created_at: Mapped[Now]

    actor: Mapped[User | None] = relationship(lazy="joined")
