"""A competition's overall standings: the sum of an entrant's points on all its boards."""

from typing import Any

from pydantic import BaseModel
from sqlalchemy import Numeric, Select, cast, func, select
from sqlalchemy.orm import Session

from hotlap_app.accounts.models import User
from hotlap_app.boards import views
from hotlap_app.boards.models import ORDER, BoardEntry, Kind
from hotlap_app.competitions import access, membership, rules
from hotlap_app.competitions.models import Competition, Phase, Team
from hotlap_app.problems import service as problems

LEADERS_POINTS = 100


class Column(BaseModel):
    problem: str
    hardware: str
    board: Kind


class Placing(BaseModel):
    rank: int
    points: float
    score: float
    submission_id: int


class Row(BaseModel):
    """`boards` follows the standings' own, with null where the entrant has no entry."""

    rank: int
    name: str
    members: list[str]
    points: float
    boards: list[Placing | None]


class Standings(BaseModel):
    competition: str
    phase: Phase
    boards: list[Column]
    total: int
    entries: list[Row]


def read(
    db: Session, viewer: User | None, competition: Competition, *, offset: int = 0, limit: int | None
) -> Standings:
    """From the boards that the viewer is shown, so it tells them nothing more."""
    boards = _boards(db, viewer, competition)
    totals = _totals(list(boards))
    page = totals.add_columns(func.count().over().label("total")).offset(offset).limit(limit).subquery()
    rows = db.execute(
        select(page, func.coalesce(Team.name, User.name).label("name"))
        .outerjoin_from(page, Team, Team.id == -page.c.entrant)
        .outerjoin(User, User.id == page.c.entrant)
        .order_by(page.c.points.desc(), page.c.last_upload)
    ).all()
    members = membership.names_by_team(db, [-row.entrant for row in rows if row.entrant < 0])
    return Standings(
        competition=competition.slug,
        phase=competition.phase,
        boards=list(boards.values()),
        total=rows[0].total
        if rows
        else db.scalars(select(func.count()).select_from(totals.subquery())).one(),
        entries=[
            Row(
                rank=rank,
                name=row.name,
                members=members[-row.entrant],
                points=row.points,
                boards=list(map(_placings(row).get, boards)),
            )
            for rank, row in enumerate(rows, offset + 1)
        ],
    )


def _boards(db: Session, viewer: User | None, competition: Competition) -> dict[int, Column]:
    columns = {}
    for contest in access.problems_of(competition, viewer):
        kind = views.kinds_for(contest, organizer=viewer is not None and viewer.is_organizer)[0]
        version = contest.final_version if kind is Kind.FINAL else problems.find(db, contest.slug)
        if version is None:
            continue
        for board in views.usual_boards(views.boards_of(db, contest, version), kind):
            if rules.scores_on(contest, version, board.hardware):
                columns[board.id] = Column(problem=contest.slug, hardware=board.hardware, board=kind)
    return columns


def _totals(board_ids: list[int]) -> Select[*tuple[Any, ...]]:
    """A team is the negative of its id."""
    window: dict[str, Any] = {"partition_by": BoardEntry.board_id, "order_by": ORDER, "rows": (None, 0)}
    # On a final board an entry can have a lower time than a finalist above it, but never gets more points.
    share = func.first_value(BoardEntry.score).over(**window) / func.max(BoardEntry.score).over(**window)
    placings = (
        select(
            func.coalesce(-BoardEntry.team_id, BoardEntry.user_id).label("entrant"),
            BoardEntry.board_id,
            func.row_number().over(**window).label("rank"),
            func.round(cast(LEADERS_POINTS * share, Numeric), 6).label("points"),
            BoardEntry.score,
            BoardEntry.submission_id,
        )
        .where(BoardEntry.board_id.in_(board_ids))
        .subquery()
    )
    points = func.sum(placings.c.points).label("points")
    last_upload = func.max(placings.c.submission_id).label("last_upload")
    each = (
        func.array_agg(placings.c[name]).label(f"each_{name}") for name in ("board_id", *Placing.model_fields)
    )
    return (
        select(placings.c.entrant, points, last_upload, *each)
        .group_by(placings.c.entrant)
        .order_by(points.desc(), last_upload)
    )


def _placings(row: Any) -> dict[int, Placing]:
    return {
        board_id: Placing(**{name: getattr(row, f"each_{name}")[index] for name in Placing.model_fields})
        for index, board_id in enumerate(row.each_board_id)
    }
