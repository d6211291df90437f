from sqlalchemy.orm import Session

from hotlap_app.boards import entries
from hotlap_app.models.competitions import Competition


def lock(db: Session, competition: Competition, *more_slugs: str) -> None:
    """Hold the competition and its problems' boards until the transaction ends, and read them afresh."""
    db.flush()
    db.expire_all()
    db.refresh(competition, with_for_update={"key_share": True})
    entries.lock(db, *(problem.slug for problem in competition.problems), *more_slugs)
    db.expire_all()
