"""The record over time. It comes from the results that count today, so it follows moderation."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session

from hotlap_app.boards import board_context, cache, reading
from hotlap_app.boards.visibility import View
from hotlap_app.models.accounts import User
from hotlap_app.models.boards import Board, Kind, PersonalBest
from hotlap_app.models.competitions import Team
from hotlap_app.models.problems import ProblemVersion
from hotlap_app.models.submissions import Submission
from hotlap_protocol.replies.boards import RecentRecord, Record


class _Known(NamedTuple):
    rows: Sequence[object]
    records: tuple[Record, ...]


_KNOWN = cache.Section[_Known](lambda known: 1000 * len(known.records))
_RECORDS = (
    select(
        Submission.created_at.label("set_at"),
        func.coalesce(Team.name, User.name).label("name"),
        PersonalBest.score,
        PersonalBest.submission_id,
    )
    .join_from(PersonalBest, Submission)
    .join(User, User.id == PersonalBest.user_id)
    .outerjoin(Team, Team.id == PersonalBest.team_id)
    .where(PersonalBest.board_id == bindparam("board"), PersonalBest.is_record)
    .order_by(PersonalBest.score.desc())
)


def of_board(db: Session, view: View) -> list[Record]:
    """Oldest first. Pooled code has its time of today, at its first upload. The last is the leader's."""
    if view.board is None:
        return []
    records = list(_stored(db, view.board))
    if view.kind is Kind.FINAL and view.competition_problem and view.competition_problem.settled_at:
        last = records[-1] if records else None
        winner = reading.leader_of(db, view)
        if winner and last and (winner.submission_id, winner.score) != (last.submission_id, last.score):
            records.append(
                Record(
                    set_at=view.competition_problem.settled_at,
                    name=winner.name,
                    score=winner.score,
                    previous=last.score,
                    submission_id=winner.submission_id,
                    at_close=True,
                )
            )
    return records


def recent(db: Session, viewer: User | None, limit: int) -> list[RecentRecord]:
    """From the board that the viewer is shown first of each problem and hardware type."""
    return latest(db, board_context.of_all(db, viewer), limit)


def latest(db: Session, shown: Iterable[tuple[ProblemVersion, list[View]]], limit: int) -> list[RecentRecord]:
    """Newest first."""
    found = [
        (record, problem.manifest, view.hardware)
        for problem, views in shown
        for view in views
        for record in of_board(db, view)[-limit:]
    ]
    found.sort(key=lambda one: (one[0].set_at, one[0].submission_id), reverse=True)
    return [
        RecentRecord(**dict(record), problem=manifest.slug, title=manifest.title, hardware=hardware)
        for record, manifest, hardware in found[:limit]
    ]


def _stored(db: Session, board: Board) -> tuple[Record, ...]:
    if known := _KNOWN.get(board.id, board.stamp):
        return known.records
    rows, known = db.execute(_RECORDS, {"board": board.id}).all(), _KNOWN.outdated(board.id)
    if known is not None and known.rows == rows:  # the same object, which a page's cache knows at a glance
        return _KNOWN.put(board.id, board.stamp, known).records
    previous = [None, *(row.score for row in rows)]
    records = tuple(
        Record(**row._mapping, previous=before) for row, before in zip(rows, previous, strict=False)
    )
    return _KNOWN.put(board.id, board.stamp, _Known(rows, records)).records
