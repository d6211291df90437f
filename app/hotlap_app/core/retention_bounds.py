"""Which of the oldest rows are over a bound."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Select, func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

BATCH = 100
_BATCH_BYTES = 256 << 20
"""The sweep that deletes them also looks after leases, so it must not take long."""


@dataclass(frozen=True)
class RetentionBound:
    days: float
    gib: float

    def surplus(
        self,
        db: Session,
        keys: Select[int],
        size: InstrumentedAttribute[int],
        created_at: InstrumentedAttribute[datetime] | InstrumentedAttribute[datetime | None],
    ) -> tuple[list[int], bool]:
        """A batch of `keys` to delete, and whether it is full. Rows that `keys` leaves out count too."""
        excess = int(db.scalar(select(func.sum(size))) or 0) - self.gib * (1 << 30)
        is_old = created_at < func.now() - timedelta(days=self.days)
        keys = keys.where(is_old if excess <= 0 else created_at.is_not(None))
        chosen, freed = [], 0
        for key, bytes_, old in db.execute(keys.add_columns(size, is_old).order_by(created_at).limit(BATCH)):
            if freed >= _BATCH_BYTES or (freed >= excess and not old):
                break
            chosen.append(key)
            freed += bytes_
        return chosen, len(chosen) == BATCH or freed >= _BATCH_BYTES
