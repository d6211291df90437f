"""Reading a board: lowest score first, and of equal scores the earlier upload."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydantic import TypeAdapter
from sqlalchemy.orm import Session

from hotlap_app.accounts.models import User
from hotlap_app.boards import details, rankings, views
from hotlap_app.boards.choosing import FINALIST
from hotlap_app.boards.entries import enter as enter
from hotlap_app.boards.models import Kind
from hotlap_app.boards.pooling import within_noise
from hotlap_app.boards.rankings import Ranking
from hotlap_app.boards.views import View
from hotlap_app.competitions import membership
from hotlap_app.competitions.models import CompetitionProblem
from hotlap_app.problems.figures import Yardstick
from hotlap_app.problems.models import ProblemVersion
from hotlap_protocol.replies.boards import Entry as Entry
from hotlap_protocol.replies.boards import InCompetition
from hotlap_protocol.replies.boards import Leaderboard as Leaderboard
from hotlap_protocol.scores import RULES

_Value = TypeVar("_Value")
_ENTRIES = TypeAdapter(list[Entry])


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
    return stretch(db, view, viewer if find_own else None, language, offset, limit)[0]


def stretch(
    db: Session, view: View, owner: User | None, language: str | None, offset: int, limit: int
) -> tuple[Leaderboard, Entry | None]:
    """With the leader of the whole board."""
    language = (language or "").strip().lower() or None

    def of(ranking: Ranking) -> tuple[Leaderboard, Entry | None]:
        listed, own = ranking.using(language), _index_of(db, view, ranking, owner) if owner else None
        page = listed[offset : offset + limit]
        shown = _entries(
            db, view, ranking, [*page, *range(len(ranking))[:1], *([] if own is None else [own])]
        )
        is_listed = own is not None and (language is None or language in shown[own].languages)
        return Leaderboard(
            problem=view.version.manifest.slug,
            version=view.version.number,
            hardware=view.hardware,
            method=view.method,
            methods=list(view.by_method),
            board=view.kind,
            boards=view.kinds,
            competition=_described(view.contest) if view.contest else None,
            total=len(listed),
            entries=[shown[index] for index in page],
            score_rule=view.version.manifest.score,
            language=language,
            languages=ranking.languages,
            own=None if own is None else shown[own],
            own_offset=bisect_left(listed, own) if own is not None and is_listed else None,
        ), shown.get(0)

    return _from_one_ranking(db, view, of)


def best_of(
    db: Session, user: User, version: ProblemVersion, hardware: str, method: str, kind: Kind | None = None
) -> Entry | None:
    """The row of the user, or of their team, on a board that they can read."""
    return entry_of(db, views.choose(db, user, version, hardware, kind=kind, method=method), user)


def entry_of(db: Session, view: View, user: User) -> Entry | None:
    def of(ranking: Ranking) -> Entry | None:
        index = _index_of(db, view, ranking, user)
        return None if index is None else _entries(db, view, ranking, [index])[index]

    return _from_one_ranking(db, view, of)


def leader_of(db: Session, view: View) -> Entry | None:
    return stretch(db, view, None, None, 0, 0)[1]


def _from_one_ranking(db: Session, view: View, work: Callable[[Ranking], _Value]) -> _Value:
    """Results may enter between its statements. It then begins again, so its ranks are all of one moment."""
    ranking = rankings.of(db, view.board)
    while True:
        try:
            return work(ranking)
        except details.OutdatedError:
            assert view.board is not None
            newer = rankings.latest(db, view.board, ranking)
            ranking = rankings.latest(db, view.board, None) if newer is ranking else newer


def _index_of(db: Session, view: View, ranking: Ranking, user: User) -> int | None:
    index = ranking.find([user.id])
    if index is None and view.board and view.board.competition_id:
        return ranking.find(membership.with_teammates(db, view.board.competition_id, [user.id]) - {user.id})
    return index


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


def _entries(db: Session, view: View, ranking: Ranking, indexes: Sequence[int]) -> dict[int, Entry]:
    """By index."""
    if not indexes or view.board is None:
        return {}
    with_neighbours = {index + step for index in indexes for step in (-1, 0, 1)} - {-1, len(ranking)}
    known = details.of(db, view.board, ranking, list(with_neighbours))
    near_next = {
        index
        for index, one in known.items()
        if index + 1 in known and within_noise(one.time, known[index + 1].time)
    }
    yardstick = Yardstick.read(db, view.version, view.hardware, view.method)
    names, rule = [case.name for case in yardstick.cases], RULES[view.version.manifest.score]
    columns = ranking.columns

    def entry(index: int) -> dict[str, Any]:
        name, members, submitted_at, (score, low, high, runs, cases) = known[index]
        cases = cases if len(cases) == len(names) else ()
        if runs % 2 == 0 and cases and all(cases):
            # The mean of two geometric means lies a hair below the geometric mean of the cases' means.
            scale = score / rule(cases)
            cases = [seconds * scale for seconds in cases]
        return {
            "rank": index + 1,
            "name": name,
            "score": score,
            "submission_id": columns.submissions[index],
            "submitted_at": submitted_at,
            "members": members,
            "interval": {"low": low, "high": high},
            "runs": runs,
            "within_noise_of": [index] * (index - 1 in near_next) + [index + 2] * (index in near_next),
            "measured_again": columns.tiers[index] == FINALIST,
            "languages": columns.languages[index],
            "cases": [
                {"name": name, "seconds": seconds} for name, seconds in zip(names, cases, strict=False)
            ],
            **yardstick.values_of(score),
        }

    return dict(zip(indexes, _ENTRIES.validate_python([entry(index) for index in indexes]), strict=True))
