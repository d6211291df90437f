"""Reading a board: lowest score first, and of equal scores the earlier upload."""

from sqlalchemy.orm import Session

from hotlap_app.boards import details, rankings, visibility
from hotlap_app.boards.board_page import BoardPage, Writer
from hotlap_app.boards.rankings import Ranking
from hotlap_app.boards.visibility import View
from hotlap_app.models.accounts import User
from hotlap_app.models.boards import Kind
from hotlap_app.models.problems import ProblemVersion
from hotlap_app.problems import team_membership
from hotlap_protocol.replies.boards import Entry as Entry
from hotlap_protocol.replies.boards import Leaderboard as Leaderboard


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
    view = visibility.choose(db, viewer, version, hardware, kind=kind, method=method)
    return page(db, view, viewer if find_own else None, language, offset, limit).board()


def page(
    db: Session,
    view: View,
    owner: User | None = None,
    language: str | None = None,
    offset: int = 0,
    limit: int = 0,
    only_for: Writer | None = None,
) -> BoardPage:
    """With `language`, only the entries that use it, under their ranks on the whole board.

    A result may enter between two statements. It then begins again, so its ranks are all of one moment.
    """
    language, ranking = (language or "").strip().lower() or None, rankings.of(db, view.board)
    while True:
        try:
            own = _index_of(db, view, ranking, owner)
            return BoardPage(db, view, ranking, own, language, offset, limit, only_for)
        except details.OutdatedError:
            assert view.board is not None
            newer = rankings.latest(db, view.board, ranking)
            ranking = rankings.latest(db, view.board, None) if newer is ranking else newer


def entry_of(db: Session, view: View, user: User) -> Entry | None:
    found = page(db, view, user)
    return None if found.own is None else found.entry(found.own)


def leader_of(db: Session, view: View) -> Entry | None:
    return page(db, view).leader


def _index_of(db: Session, view: View, ranking: Ranking, user: User | None) -> int | None:
    if user is None or view.board is None:
        return None
    index = ranking.find([user.id])
    if index is None and view.competition_problem and view.competition_problem.competition.team_size > 1:
        return ranking.find(
            team_membership.with_teammates(db, view.board.competition_id, [user.id]) - {user.id}
        )
    return index
