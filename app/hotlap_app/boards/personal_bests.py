"""Keeping the personal bests true, and which of them are records, without reading a whole board."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Double,
    any_,
    bindparam,
    cast,
    delete,
    func,
    insert,
    select,
    union,
    update,
)
from sqlalchemy.orm import Session, aliased

from hotlap_app.models.boards import PersonalBest
from hotlap_app.models.submissions import Submission


class Best(NamedTuple):
    board_id: int
    user_id: int
    submission_id: int
    team_id: int | None
    score: float


_USERS = any_(bindparam("users", type_=ARRAY(BigInteger)))
_STORED = select(*(getattr(PersonalBest, name) for name in Best._fields), PersonalBest.is_record).where(
    PersonalBest.board_id == any_(bindparam("boards", type_=ARRAY(BigInteger))),
    PersonalBest.user_id == _USERS,
)
_KEY: dict[str, Any] = {
    "board_id": bindparam("board"),
    "user_id": bindparam("user"),
    "submission_id": bindparam("submission"),
}
_ADD = insert(PersonalBest)
_DROP = delete(PersonalBest).filter_by(**_KEY)
_TURN = update(PersonalBest).filter_by(**_KEY).values(is_record=~PersonalBest.is_record)

_one = aliased(PersonalBest)
_on_board = select(_one.user_id, _one.submission_id, _one.score, _one.is_record).where(
    _one.board_id == bindparam("board")
)
_ceiling = (
    select(func.coalesce(func.min(PersonalBest.score), math.inf))
    .where(PersonalBest.board_id == bindparam("board"), PersonalBest.is_record)
    .where(PersonalBest.score > bindparam("lost", type_=Double))
    .correlate(None)
    .scalar_subquery()
)
# What can be a record now: the records, the new times, and whatever beat the last record before a lost one.
_candidates = union(
    _on_board.where(_one.is_record),
    _on_board.where(_one.user_id == _USERS),
    _on_board.where(cast(bindparam("lost"), Double).is_not(None), _one.score < _ceiling),
).subquery()
_uploaded_at = (
    select(Submission.created_at).where(Submission.id == _candidates.c.submission_id).scalar_subquery()
)
_before = func.min(_candidates.c.score).over(
    order_by=(_uploaded_at, _candidates.c.submission_id), rows=(None, -1)
)
_judged = select(_candidates, func.coalesce(_candidates.c.score < _before, True).label("should")).subquery()
_MISMARKED = select(_judged.c.user_id, _judged.c.submission_id).where(_judged.c.is_record != _judged.c.should)


def replace(db: Session, board_ids: list[int], user_ids: Collection[int], bests: set[Best]) -> None:
    """Make `bests` those of these users on these boards."""
    connection, users = db.connection(), list(user_ids)
    rows = connection.execute(_STORED, {"boards": board_ids, "users": users})
    is_record = {Best(*row[:-1]): row.is_record for row in rows}
    gone, new = is_record.keys() - bests, bests - is_record.keys()
    if gone:
        connection.execute(_DROP, [_key(*best[:3]) for best in gone])
    if new:
        connection.execute(_ADD, [best._asdict() for best in new])
    for board_id in {best.board_id for best in gone | new}:
        lost = max(
            (best.score for best in gone if best.board_id == board_id and is_record[best]), default=None
        )
        if wrong := connection.execute(_MISMARKED, {"board": board_id, "users": users, "lost": lost}).all():
            connection.execute(_TURN, [_key(board_id, *row) for row in wrong])


def _key(board: int, user: int, submission: int) -> dict[str, int]:
    return {"board": board, "user": user, "submission": submission}
