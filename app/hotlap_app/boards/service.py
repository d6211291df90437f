"""Reading a board: lowest score first, and of equal scores the earlier upload."""

from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import BigInteger, bindparam, func, select, tuple_
from sqlalchemy.orm import Session

from hotlap_app.accounts.models import User
from hotlap_app.boards import views
from hotlap_app.boards.choosing import FINALIST
from hotlap_app.boards.entries import enter as enter
from hotlap_app.boards.models import ORDER, Board, BoardEntry, Kind
from hotlap_app.boards.pooling import Time, within_noise
from hotlap_app.boards.views import View
from hotlap_app.competitions import membership
from hotlap_app.competitions.models import CompetitionProblem, Phase, Team
from hotlap_app.database import MAX_ID
from hotlap_app.problems.figures import Yardstick
from hotlap_app.problems.models import ProblemVersion
from hotlap_app.submissions.models import Submission
from hotlap_protocol.report import Interval, Throughput

_ON_BOARD = BoardEntry.board_id == bindparam("board")
_COUNT = select(func.count()).where(_ON_BOARD)
# The page is cut before the joins, so that the rows it skips cost only their index entries.
_cut = (
    select(BoardEntry)
    .where(_ON_BOARD)
    .order_by(*ORDER)
    .offset(bindparam("offset", type_=BigInteger))
    .limit(bindparam("limit", type_=BigInteger))
    .subquery()
)
_PAGE = (
    select(_cut, func.coalesce(Team.name, User.name).label("name"), Submission.created_at)
    .join_from(_cut, User, User.id == _cut.c.user_id)
    .join(Submission, Submission.id == _cut.c.submission_id)
    .outerjoin(Team, Team.id == _cut.c.team_id)
    .order_by(_cut.c.tier, _cut.c.score, _cut.c.submission_id)
)


class Entry(BaseModel):
    """`members` is empty for a competitor alone. `within_noise_of` has the ranks of such neighbours."""

    rank: int
    name: str
    score: float
    submission_id: int
    submitted_at: datetime
    members: list[str]
    interval: Interval
    runs: int
    within_noise_of: list[int]
    measured_again: bool
    speedup: float | None
    throughput: Throughput | None
    share: float | None


class InCompetition(BaseModel):
    slug: str
    title: str
    phase: Phase
    opens: datetime | None
    freeze: datetime | None
    deadline: datetime
    code_is_open: bool


class Leaderboard(BaseModel):
    """One stretch of a board. `methods` and `boards` are the others that the viewer can ask for."""

    problem: str
    version: int
    hardware: str
    method: str
    methods: list[str]
    board: Kind
    boards: list[Kind]
    competition: InCompetition | None
    total: int
    entries: list[Entry]


def read(
    db: Session,
    version: ProblemVersion,
    hardware: str,
    *,
    viewer: User | None = None,
    kind: Kind | None = None,
    method: str | None = None,
    offset: int = 0,
    limit: int,
) -> Leaderboard:
    view = views.choose(db, viewer, version, hardware, kind=kind, method=method)
    board = view.board
    return Leaderboard(
        problem=view.version.manifest.slug,
        version=view.version.number,
        hardware=view.hardware,
        method=view.method,
        methods=list(view.by_method),
        board=view.kind,
        boards=view.kinds,
        competition=_described(view.contest) if view.contest else None,
        total=db.scalars(_COUNT, {"board": board.id}).one() if board else 0,
        entries=_entries(db, view, board, offset, limit) if board else [],
    )


def best_of(
    db: Session, user: User, version: ProblemVersion, hardware: str, method: str, kind: Kind | None = None
) -> Entry | None:
    """The row of the user, or of their team, on a board that they can read."""
    return entry_of(db, views.choose(db, user, version, hardware, kind=kind, method=method), user)


def entry_of(db: Session, view: View, user: User) -> Entry | None:
    if (board := view.board) is None:
        return None
    users = membership.with_teammates(db, board.competition_id, [user.id])
    place = db.execute(
        select(*ORDER).where(BoardEntry.board_id == board.id, BoardEntry.user_id.in_(users))
    ).first()
    if place is None:
        return None
    ahead = select(func.count()).where(BoardEntry.board_id == board.id, tuple_(*ORDER) < tuple(place))
    # Others may enter between these statements, and move it down.
    nearby = _entries(db, view, board, db.scalars(ahead).one(), 1)
    if nearby and nearby[0].submission_id == place.submission_id:
        return nearby[0]
    return entry_of(db, view, user)


def _described(contest: CompetitionProblem) -> InCompetition:
    competition = contest.competition
    return InCompetition(
        slug=competition.slug,
        title=competition.title,
        phase=contest.phase,
        opens=contest.opens,
        freeze=contest.freeze,
        deadline=contest.deadline,
        code_is_open=competition.code_is_open,
    )


def _entries(db: Session, view: View, board: Board, offset: int, limit: int) -> list[Entry]:
    start = max(0, offset - 1)  # with a neighbour on each side, for the marks
    stretch = {"board": board.id, "offset": start, "limit": min(offset - start + limit + 1, MAX_ID)}
    rows = db.execute(_PAGE, stretch).all()
    members = membership.names_by_team(db, [row.team_id for row in rows])
    yardstick = Yardstick.read(db, view.version, board.hardware, board.method)
    times = {
        rank: Time(row.score, row.low or row.score, row.high or row.score)
        for rank, row in enumerate(rows, start + 1)
    }
    return [
        Entry(
            rank=rank,
            name=row.name,
            score=row.score,
            submission_id=row.submission_id,
            submitted_at=row.created_at,
            members=members[row.team_id],
            interval=Interval(low=times[rank].low, high=times[rank].high),
            runs=row.runs,
            within_noise_of=[
                other
                for other in (rank - 1, rank + 1)
                if other in times and within_noise(times[rank], times[other])
            ],
            measured_again=row.tier == FINALIST,
            **dict(yardstick.of(row.score)),
        )
        for rank, row in enumerate(rows, start + 1)
        if offset < rank <= offset + limit
    ]
