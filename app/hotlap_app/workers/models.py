from datetime import datetime

from sqlalchemy import ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from hotlap_app.database import Base, Id, Now


class HardwareType(Base):
    """The first spelling of a name is the one that is kept."""

    __tablename__ = "hardware_types"
    __table_args__ = (Index("hardware_types_lower_name_key", text("lower(name)"), unique=True),)

    name: Mapped[str] = mapped_column(primary_key=True)


class Worker(Base):
    __tablename__ = "workers"

    id: Mapped[Id]
    name: Mapped[str] = mapped_column(unique=True)
    token_hash: Mapped[bytes | None] = mapped_column(unique=True)
    """None once revoked."""
    hardware: Mapped[str | None] = mapped_column(ForeignKey("hardware_types.name"))
    """None until its first hello."""
    queue: Mapped[str | None]
    """The Celery queue that it listens on, which follows its own spelling of the hardware type."""
    model: Mapped[str | None]
    created_at: Mapped[Now]
    last_seen_at: Mapped[datetime | None]
