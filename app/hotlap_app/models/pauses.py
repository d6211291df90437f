from enum import StrEnum

from sqlalchemy.orm import Mapped, mapped_column

from hotlap_app.core.database import Base, Now


class Activity(StrEnum):
    INTAKE = "intake"
    SIGNUP = "signup"
    DISPATCH = "dispatch"


class Pause(Base):
    """Resuming deletes it. The audit log keeps the history."""

    __tablename__ = "pauses"

    activity: Mapped[Activity] = mapped_column(primary_key=True)
    reason: Mapped[str]
    created_at: Mapped[Now]
