from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from hotlap_app.core.database import Base


class Bucket(Base):
    """A token bucket, kept as the moment at which it is full again. One with no row is full."""

    __tablename__ = "rate_buckets"

    key: Mapped[bytes] = mapped_column(primary_key=True)
    """A hash, since names and addresses go into it."""
    full_at: Mapped[datetime] = mapped_column(index=True)
