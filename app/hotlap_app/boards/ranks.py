"""Every rank of a version, as an organizer sees them, for comparing two versions."""

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from hotlap_app.boards import service
from hotlap_app.boards.models import Board
from hotlap_app.database import MAX_ID
from hotlap_app.problems.models import ProblemVersion


class Rank(BaseModel):
    """`entrant` is the same for a competitor or a team on every board."""

    hardware: str
    board: str
    entrant: str
    name: str
    rank: int
    score: float
    submission_id: int


def of_version(db: Session, version: ProblemVersion) -> list[Rank]:
    names = db.scalars(select(Board.hardware).filter_by(problem_version_id=version.boards_id).distinct())
    return [
        Rank(hardware=hardware, board="open", entrant=f"user {entry.name}", **entry.model_dump())
        for hardware in sorted(names)
        for entry in service.read(db, version, hardware, limit=MAX_ID).entries
    ]
