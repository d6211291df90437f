"""What is shown of an entry beyond its place. It holds until the entry is recomputed."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ARRAY, BigInteger, any_, bindparam, func, select
from sqlalchemy.orm import Session

from hotlap_app.boards import cache
from hotlap_app.boards.pooling import Time
from hotlap_app.boards.rankings import Ranking
from hotlap_app.models.accounts import User
from hotlap_app.models.boards import ORDER, Board, BoardEntry
from hotlap_app.models.competitions import Team
from hotlap_app.models.submissions import Submission
from hotlap_app.problems import team_membership


class Details(NamedTuple):
    name: str
    members: tuple[str, ...]
    submitted_at: datetime
    time: Time
    is_remeasured: bool


class OutdatedError(Exception):
    """One of the entries has changed since the ranking was read."""


_BY_SERIAL = cache.Section[Details](lambda details: 600 + 32 * len(details.time.cases))
_DETAILS = (
    select(
        *(BoardEntry.__table__.c[name] for name in ("user_id", "team_id", "low", "high", "runs", "cases")),
        *ORDER,
        BoardEntry.is_remeasured,
        func.coalesce(Team.name, User.name).label("name"),
        Submission.created_at,
    )
    .join_from(BoardEntry, User, User.id == BoardEntry.user_id)
    .join(Submission, Submission.id == BoardEntry.submission_id)
    .outerjoin(Team, Team.id == BoardEntry.team_id)
    .where(BoardEntry.board_id == bindparam("board"))
    .where(BoardEntry.user_id == any_(bindparam("users", type_=ARRAY(BigInteger))))
)


def of(db: Session, board: Board, ranking: Ranking, indexes: Sequence[int]) -> dict[int, Details]:
    """By index."""
    columns = ranking.columns
    kept = _BY_SERIAL.each([columns.serials[index] for index in indexes], board.id)
    found = {index: details for index, details in zip(indexes, kept, strict=True) if details}
    if missing := {columns.users[index]: index for index in indexes if index not in found}:
        rows = db.execute(_DETAILS, {"board": board.id, "users": list(missing)}).all()
        members = team_membership.names_by_team(db, [row.team_id for row in rows])
        for row in rows:
            if columns.place(index := missing[row.user_id]) == (row.tier, row.score, row.submission_id):
                time = Time(
                    row.score, row.low or row.score, row.high or row.score, row.runs, tuple(row.cases)
                )
                details = Details(
                    row.name, tuple(members[row.team_id]), row.created_at, time, row.is_remeasured
                )
                found[index] = _BY_SERIAL.put(columns.serials[index], board.id, details)
    if len(found) < len(indexes):
        raise OutdatedError
    return found
