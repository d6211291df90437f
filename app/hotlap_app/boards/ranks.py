"""Every rank of a version, as an organizer sees them, for comparing two versions."""

from pydantic import BaseModel
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from hotlap_app.boards import visibility
from hotlap_app.models.accounts import User
from hotlap_app.models.boards import ORDER, BoardEntry, Kind
from hotlap_app.models.competitions import Team
from hotlap_app.models.problems import ProblemVersion
from hotlap_app.problems import competition_rules


class Rank(BaseModel):
    """`entrant` is the same for a competitor or a team on every board."""

    hardware: str
    board: str
    entrant: str
    name: str
    rank: int
    score: float
    submission_id: int


def entrant(team_id: int | None, user_name: str) -> str:
    return f"team {team_id}" if team_id else f"user {user_name}"


def of_version(db: Session, version: ProblemVersion) -> list[Rank]:
    boards = visibility.boards_of(db, competition_rules.find(db, version.manifest.slug), version)
    entries = (
        select(BoardEntry.team_id, func.coalesce(Team.name, User.name), *ORDER[1:])
        .join_from(BoardEntry, User)
        .outerjoin(Team, Team.id == BoardEntry.team_id)
        .order_by(*ORDER)
    )
    return [
        Rank(
            hardware=board.hardware,
            board=kind,
            entrant=entrant(team_id, name),
            name=name,
            rank=rank,
            score=score,
            submission_id=submission_id,
        )
        for kind in (Kind.LIVE, Kind.PRACTICE, Kind.OPEN)
        for board in visibility.usual_boards(boards, kind)
        for rank, (team_id, name, score, submission_id) in enumerate(
            db.execute(entries.where(BoardEntry.board_id == board.id)), 1
        )
    ]
