"""A competition's overall standings: the sum of an entrant's points on all its boards."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import NamedTuple

from pydantic import BaseModel
from sqlalchemy import ARRAY, BigInteger, any_, bindparam, select
from sqlalchemy.orm import Session

from hotlap_app.boards import cache, rankings, visibility
from hotlap_app.boards.rankings import Ranking
from hotlap_app.models.accounts import User
from hotlap_app.models.boards import Board, Kind
from hotlap_app.models.competitions import Competition, Phase, Team
from hotlap_app.problems import access, competition_rules, team_membership
from hotlap_app.problems import lookup as problems

LEADERS_POINTS = 100
_PARTS = 10**6
"""Points are added up in millionths, so that equal sums are equal."""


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


class _Totals(NamedTuple):
    rankings: list[Ranking]
    points: list[Sequence[int]]
    """Of each ranking's entries."""
    entrants: Sequence[int]
    """In order. A team is the negative of its id."""


_TOTALS = cache.Section[_Totals](lambda totals: 80 * sum(map(len, totals.points)))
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
    boards = _boards(db, viewer, competition)
    totals = _totals(db, boards)
    page = list(totals.entrants[offset:][:limit])
    teams = [-entrant for entrant in page if entrant < 0]
    names, members = (
        dict(db.execute(_NAMES, {"users": page, "teams": teams}).all()),
        team_membership.names_by_team(db, teams),
    )
    placings = [_placings(*one, set(page)) for one in zip(totals.rankings, totals.points, strict=True)]
    return Standings(
        competition=competition.slug,
        phase=competition.phase,
        boards=list(boards.values()),
        total=len(totals.entrants),
        entries=[
            Row(
                rank=rank,
                name=names.get(entrant, ""),  # a team may have broken up this moment
                members=members[-entrant],
                points=round(sum(board[entrant].points for board in placings if entrant in board), 6),
                boards=[board.get(entrant) for board in placings],
            )
            for rank, entrant in enumerate(page, offset + 1)
        ],
    )


def _boards(db: Session, viewer: User | None, competition: Competition) -> dict[Board, Column]:
    columns = {}
    for problem in access.problems_of(competition, viewer):
        kind = visibility.kinds_for(problem, organizer=viewer is not None and viewer.is_organizer)[0]
        version = problem.final_version if kind is Kind.FINAL else problems.find(db, problem.slug)
        if version is None:
            continue
        for board in visibility.usual_boards(visibility.boards_of(db, problem, version), kind):
            if competition_rules.scores_on(problem, version, board.hardware):
                columns[board] = Column(problem=problem.slug, hardware=board.hardware, board=kind)
    return columns


def _totals(db: Session, boards: Collection[Board]) -> _Totals:
    """Of equal sums, the one whose last upload came first leads."""
    key, current = tuple(board.id for board in boards), [rankings.of(db, board) for board in boards]
    if cached := _TOTALS.get(key, current):
        return cached
    points = [_points(ranking) for ranking in current]
    sums, last_uploads = defaultdict[int, int](int), defaultdict[int, int](int)
    for ranking, each in zip(current, points, strict=True):
        for entrant, upload, gained in zip(
            ranking.columns.entrants, ranking.columns.submissions, each, strict=True
        ):
            sums[entrant] += gained
            if upload > last_uploads[entrant]:
                last_uploads[entrant] = upload
    order = sorted(sorted(sums, key=last_uploads.__getitem__), key=sums.__getitem__, reverse=True)
    return _TOTALS.put(key, current, _Totals(current, points, array("q", order)))


def _points(ranking: Ranking) -> Sequence[int]:
    """On a final board an entry can be faster than a finalist above it, but never gets more points."""
    scores, most = ranking.columns.scores, LEADERS_POINTS * _PARTS
    return array("q", [round(most * scores[0] / time) if time else most for time in accumulate(scores, max)])


def _placings(ranking: Ranking, points: Sequence[int], entrants: Collection[int]) -> dict[int, Placing]:
    columns = ranking.columns
    return {
        entrant: Placing(
            rank=index + 1,
            points=points[index] / _PARTS,
            score=columns.scores[index],
            submission_id=columns.submissions[index],
        )
        for index, entrant in enumerate(columns.entrants)
        if entrant in entrants
    }
