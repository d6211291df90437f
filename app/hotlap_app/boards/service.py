"""Reading a board: lowest score first, and of equal scores the earlier upload."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import (
    BigInteger,
    Row,
    Select,
    Subquery,
    Text,
    any_,
    bindparam,
    func,
    literal,
    select,
    tuple_,
    union,
)
from sqlalchemy.orm import Session

from hotlap_app.accounts.models import User
from hotlap_app.boards import views
from hotlap_app.boards.choosing import FINALIST, OTHER
from hotlap_app.boards.entries import enter as enter
from hotlap_app.boards.models import ORDER, Board, BoardEntry, Kind
from hotlap_app.boards.pooling import Time, within_noise
from hotlap_app.boards.views import View
from hotlap_app.competitions import membership
from hotlap_app.competitions.models import CompetitionProblem, Team
from hotlap_app.database import MAX_ID
from hotlap_app.problems.figures import Yardstick
from hotlap_app.problems.models import ProblemVersion
from hotlap_app.submissions.models import Submission
from hotlap_protocol.replies.boards import CaseTime, InCompetition
from hotlap_protocol.replies.boards import Entry as Entry
from hotlap_protocol.replies.boards import Leaderboard as Leaderboard
from hotlap_protocol.report import Interval
from hotlap_protocol.scores import RULES

_ON_BOARD = BoardEntry.board_id == bindparam("board")
_OFFSET, _LIMIT = bindparam("offset", type_=BigInteger), bindparam("limit", type_=BigInteger)
_LANGUAGES = select(BoardEntry.languages, func.count()).where(_ON_BOARD).group_by(BoardEntry.languages)


def _named(cut: Subquery) -> Select[Any]:
    """The page is cut before the joins, so that the rows it skips cost little."""
    return (
        select(cut, func.coalesce(Team.name, User.name).label("name"), Submission.created_at)
        .join_from(cut, User, User.id == cut.c.user_id)
        .join(Submission, Submission.id == cut.c.submission_id)
        .outerjoin(Team, Team.id == cut.c.team_id)
        .order_by(cut.c.tier, cut.c.score, cut.c.submission_id)
    )


_PAGE = _named(select(BoardEntry).where(_ON_BOARD).order_by(*ORDER).offset(_OFFSET).limit(_LIMIT).subquery())
_ranked = (
    select(BoardEntry.user_id, BoardEntry.languages, func.row_number().over(order_by=ORDER).label("rank"))
    .where(_ON_BOARD)
    .cte()
)
_hits = (
    select(_ranked.c.rank)
    .where(bindparam("language", type_=Text) == any_(_ranked.c.languages))
    .order_by(_ranked.c.rank)
    .offset(_OFFSET)
    .limit(_LIMIT)
    .cte()
)
_PAGE_IN_LANGUAGE = _named(
    select(BoardEntry, _ranked.c.rank, _ranked.c.rank.in_(select(_hits)).label("is_hit"))
    .join(_ranked, _ON_BOARD & (_ranked.c.user_id == BoardEntry.user_id))
    .where(_ranked.c.rank.in_(union(*(select(_hits.c.rank + step) for step in (-1, 0, 1)))))
    .subquery()
)


def read(
    db: Session,
    version: ProblemVersion,
    hardware: str,
    *,
    viewer: User | None = None,
    kind: Kind | None = None,
    method: str | None = None,
    language: str | None = None,
    find_own: bool = False,
    offset: int = 0,
    limit: int,
) -> Leaderboard:
    """With `language`, only the entries that use it, under their ranks on the whole board."""
    view = views.choose(db, viewer, version, hardware, kind=kind, method=method)
    board, language = view.board, (language or "").strip().lower() or None
    total, languages = 0, Counter[str]()
    for used, count in db.execute(_LANGUAGES, {"board": board.id}) if board else ():
        total += count
        languages.update(dict.fromkeys(used, count))
    entries = []
    if board and language is None:
        entries = _entries(db, view, board, offset, limit)
    elif board and language and language in languages:
        entries = _entries_in(db, view, board, language, offset, limit)
    own = entry_of(db, view, viewer) if find_own and viewer else None
    return Leaderboard(
        problem=view.version.manifest.slug,
        version=view.version.number,
        hardware=view.hardware,
        method=view.method,
        methods=list(view.by_method),
        board=view.kind,
        boards=view.kinds,
        competition=_described(view.contest) if view.contest else None,
        total=total if language is None else languages[language],
        entries=entries,
        score_rule=view.version.manifest.score,
        language=language,
        languages=dict(sorted(languages.items())),
        own=own,
        own_offset=_offset_of(db, board, own, language) if board and own else None,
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


def leader_of(db: Session, view: View) -> Entry | None:
    return next(iter(_entries(db, view, view.board, 0, 1)), None) if view.board else None


def _offset_of(db: Session, board: Board, entry: Entry, language: str | None) -> int | None:
    if language is None:
        return entry.rank - 1
    if language not in entry.languages:
        return None
    place = (FINALIST if entry.measured_again else OTHER, entry.score, entry.submission_id)
    ahead = select(func.count()).where(BoardEntry.board_id == board.id, tuple_(*ORDER) < place)
    return db.scalars(ahead.where(literal(language) == any_(BoardEntry.languages))).one()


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
    rows = dict(enumerate(db.execute(_PAGE, stretch), start + 1))
    return _shown(db, view, rows, [rank for rank in rows if offset < rank <= offset + limit])


def _entries_in(db: Session, view: View, board: Board, language: str, offset: int, limit: int) -> list[Entry]:
    stretch = {"board": board.id, "language": language, "offset": offset, "limit": limit}
    rows = {row.rank: row for row in db.execute(_PAGE_IN_LANGUAGE, stretch)}
    return _shown(db, view, rows, [rank for rank, row in rows.items() if row.is_hit])


def _shown(db: Session, view: View, rows: Mapping[int, Row[Any]], ranks: Iterable[int]) -> list[Entry]:
    """`rows` are by rank, and hold the neighbours of `ranks` too."""
    members = membership.names_by_team(db, [row.team_id for row in rows.values()])
    yardstick = Yardstick.read(db, view.version, view.hardware, view.method)
    names = [case.name for case in yardstick.cases]
    times = {rank: Time(row.score, row.low or row.score, row.high or row.score) for rank, row in rows.items()}

    def entry(rank: int, row: Row[Any]) -> Entry:
        cases = row.cases if len(row.cases) == len(names) else []
        if row.runs % 2 == 0 and cases and all(cases):
            # The mean of two geometric means lies a hair below the geometric mean of the cases' means.
            scale = row.score / RULES[view.version.manifest.score](cases)
            cases = [seconds * scale for seconds in cases]
        return Entry(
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
            languages=row.languages,
            cases=[CaseTime(name=name, seconds=seconds) for name, seconds in zip(names, cases, strict=False)],
            **dict(yardstick.of(row.score)),
        )

    return [entry(rank, rows[rank]) for rank in ranks]
