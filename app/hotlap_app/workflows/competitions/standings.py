"""A competition's overall standings: the sum of an entrant's points on all its boards."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from pydantic import BaseModel
from sqlalchemy import ARRAY, BigInteger, any_, bindparam, select
from sqlalchemy.orm import Session

from hotlap_app.boards import cache, visibility
from hotlap_app.boards.contexts import Contexts
from hotlap_app.core import topics
from hotlap_app.models.accounts import User
from hotlap_app.models.boards import Kind
from hotlap_app.models.competitions import Competition, Phase, Team
from hotlap_app.problems import access, competition_rules, team_membership
from hotlap_app.problems import lookup as problems
from hotlap_app.workflows.competitions import totals
from hotlap_app.workflows.competitions.totals import PARTS, Scored, Totals


class Column(BaseModel):
    """Where `finalists_lead`, they come first whatever their time, and nobody outscores the entry above."""

    problem: str
    hardware: str
    board: Kind
    finalists_lead: bool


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


class _Layout(NamedTuple):
    """Which boards count for a viewer."""

    columns: dict[int, Column]
    """By the board's id."""
    phase: Phase
    topics: frozenset[str]


Writer = Callable[[Placing | None], str]
"""What it makes of a placing is kept, so it may use nothing else."""

_LAYOUTS = Contexts[_Layout](lambda layout: 700 * len(layout.columns) + 150 * len(layout.topics))
_WRITTEN = cache.Section[list[str]](lambda texts: sum(len(text) + 120 for text in texts))
_users, _teams = (any_(bindparam(name, type_=ARRAY(BigInteger))) for name in ("users", "teams"))
_NAMES = (
    select(User.id, User.name)
    .where(User.id == _users)
    .union_all(select(-Team.id, Team.name).where(Team.id == _teams))
)


def read(
    db: Session, viewer: User | None, competition: Competition, *, offset: int = 0, limit: int | None
) -> Standings:
    """From the boards that the viewer is shown, so it tells them nothing more."""
    layout = _layout(db, viewer, competition)
    found = totals.of(db, tuple(layout.columns))
    table = _without_placings(db, competition, layout, found, offset, limit)
    for row in table.entries:
        row.boards = [_placing(board, found.order[row.rank - 1]) for board in found.boards]
    return table


def written(
    db: Session, viewer: User | None, competition: Competition, write: Writer, *, offset: int, limit: int
) -> tuple[Standings, list[tuple[str, ...]]]:
    """As `read`, but each row's `boards` is empty, and comes beside the standings as texts."""
    layout = _layout(db, viewer, competition)
    found = totals.of(db, tuple(layout.columns))
    page = tuple(found.order[offset:][:limit])

    def column(board: Scored) -> list[str]:
        return [write(_placing(board, entrant)) for entrant in page]

    columns = [
        _WRITTEN.once((write, board_id, page), board.ranking.stamp, partial(column, board))
        for board_id, board in zip(layout.columns, found.boards, strict=True)
    ]
    return _without_placings(db, competition, layout, found, offset, limit), list(zip(*columns, strict=True))


def as_json(db: Session, viewer: User | None, competition: Competition, *, offset: int, limit: int) -> str:
    """That of `read`."""
    table, texts = written(db, viewer, competition, _json, offset=offset, limit=limit)
    entries = ",".join(
        f'{row.model_dump_json(exclude={"boards"})[:-1]},"boards":[{",".join(placings)}]}}'
        for row, placings in zip(table.entries, texts, strict=True)
    )
    return f'{table.model_dump_json(exclude={"entries"})[:-1]},"entries":[{entries}]}}'


def topics_of(db: Session, viewer: User | None, competition: Competition) -> frozenset[str]:
    """Those that announce a change to the viewer's standings."""
    return _layout(db, viewer, competition).topics


def _layout(db: Session, viewer: User | None, competition: Competition) -> _Layout:
    is_organizer = viewer is not None and viewer.is_organizer

    def build(db: Session) -> _Layout:
        current, columns, followed = access.competition(db, viewer, competition.slug), {}, set()
        for problem in access.problems_of(current, viewer):
            followed.add(topics.problem(problem.slug))
            kind = visibility.kinds_for(problem, organizer=is_organizer)[0]
            version = problem.final_version if kind is Kind.FINAL else problems.find(db, problem.slug)
            if version is None:
                continue
            for name in competition_rules.offered(db, version):
                followed.add(topics.boards(version.boards_id, name, organizers=is_organizer))
            for board in visibility.usual_boards(visibility.boards_of(db, problem, version), kind):
                if competition_rules.scores_on(problem, version, board.hardware):
                    columns[board.id] = Column(
                        problem=problem.slug,
                        hardware=board.hardware,
                        board=kind,
                        finalists_lead=board.finalists_lead,
                    )
        return _Layout(columns, current.phase, frozenset(followed))

    return _LAYOUTS.of(db, (competition.id, is_organizer), build)


def _without_placings(
    db: Session, competition: Competition, layout: _Layout, found: Totals, offset: int, limit: int | None
) -> Standings:
    page = list(found.order[offset:][:limit])
    teams = [-entrant for entrant in page if entrant < 0]
    names = dict(db.execute(_NAMES, {"users": page, "teams": teams}).all())
    members = team_membership.names_by_team(db, teams)
    return Standings(
        competition=competition.slug,
        phase=layout.phase,
        boards=list(layout.columns.values()),
        total=len(found.order),
        entries=[
            Row(
                rank=rank,
                name=names.get(entrant, ""),  # a team may have broken up this moment
                members=members[-entrant],
                points=found.sums[entrant] / PARTS,
                boards=[],
            )
            for rank, entrant in enumerate(page, offset + 1)
        ],
    )


def _placing(board: Scored, entrant: int) -> Placing | None:
    if (index := board.index_of(entrant)) is None:
        return None
    columns = board.ranking.columns
    return Placing(
        rank=index + 1,
        points=board.points[index] / PARTS,
        score=columns.scores[index],
        submission_id=columns.submissions[index],
    )


def _json(placing: Placing | None) -> str:
    return placing.model_dump_json() if placing else "null"
