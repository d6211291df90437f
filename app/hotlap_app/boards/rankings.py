"""A board's order, kept in each site process, so that a deep page or one's own rank is cheap.

A board gets a new stamp with each change, and a ranking is used only for the stamp that the reader has just
seen in the database. One that has fallen behind reads the entries of the users who were recomputed since.
"""

import itertools
import json
import sys
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, MutableSequence, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Double,
    Integer,
    SmallInteger,
    Text,
    any_,
    bindparam,
    cast,
    delete,
    func,
    insert,
    literal_column,
    select,
    true,
    update,
)
from sqlalchemy.dialects.postgresql import aggregate_order_by
from sqlalchemy.orm import Session, aliased

from hotlap_app.boards import cache
from hotlap_app.boards.pooling import are_close
from hotlap_app.models.boards import ORDER, Board, BoardChange, BoardEntry

_CHANGES_KEPT = 2000

_serials = itertools.count()
_shared = lru_cache(maxsize=1024)(lambda languages: languages)


class Columns(NamedTuple):
    """In the board's order. Arrays take a fifth of the memory of rows, and are copied at once."""

    tiers: MutableSequence[int]
    scores: MutableSequence[float]
    submissions: MutableSequence[int]
    users: MutableSequence[int]
    entrants: MutableSequence[int]
    """A team is the negative of its id."""
    lows: MutableSequence[float]
    highs: MutableSequence[float]
    languages: MutableSequence[tuple[str, ...]]
    serials: MutableSequence[int]
    """New each time that the entry is read from the database, so it names all that is known of the entry."""

    def place(self, index: int) -> tuple[int, float, int]:
        return self.tiers[index], self.scores[index], self.submissions[index]


class Ranking:
    """It never changes. An index is a rank less one."""

    def __init__(self, stamp: UUID | None, columns: Columns, mixes: Counter[tuple[str, ...]]) -> None:
        self.stamp = stamp
        self.columns = columns
        self._mixes = mixes
        self._using: dict[str, Sequence[int]] = {}

    def __len__(self) -> int:
        return len(self.columns.users)

    @cached_property
    def languages(self) -> dict[str, int]:
        """How many entries use each."""
        counts = Counter[str]()
        for mix, count in self._mixes.items():
            counts.update(dict.fromkeys(mix, count))
        return dict(sorted((+counts).items()))

    def using(self, language: str | None) -> Sequence[int]:
        """The indexes of the entries in that language, or of all."""
        if language is None:
            return range(len(self))
        if language in self.languages and language not in self._using:
            found = [index for index, mix in enumerate(self.columns.languages) if language in mix]
            self._using[language] = array("i", found)
        return self._using.get(language, ())

    def near(self, index: int) -> list[int]:
        """The ranks of its neighbours that are within noise of it."""
        _, scores, _, _, _, lows, highs, _, _ = self.columns
        own = scores[index], lows[index], highs[index]
        return [
            other + 1
            for other in (index - 1, index + 1)
            if 0 <= other < len(scores) and are_close(*own, scores[other], lows[other], highs[other])
        ]

    def find(self, user_ids: Iterable[int]) -> int | None:
        """It searches bytes, since `index` would make an object of each number."""
        users = array("q", self.columns.users).tobytes()
        for user_id in user_ids:
            wanted = array("q", [user_id]).tobytes()
            at = users.find(wanted)
            while at > 0 and at % len(wanted):
                at = users.find(wanted, at + 1)
            if at >= 0:
                return at // len(wanted)
        return None

    def changed(self, stamp: UUID, user_ids: Collection[int], rows: Iterable[Sequence[Any]]) -> "Ranking":
        """With `rows` in place of those users' entries."""
        copies: list[MutableSequence[Any]] = [column[:] for column in self.columns]
        columns, mixes = Columns._make(copies), self._mixes.copy()
        for index in reversed([index for index, user in enumerate(columns.users) if user in user_ids]):
            mixes[columns.languages[index]] -= 1
            for column in copies:
                del column[index]
        for *row, languages in rows:
            index = bisect_left(range(len(columns.users)), tuple(row[:3]), key=columns.place)
            mixes[mix := _shared(tuple(languages))] += 1
            for column, value in zip(copies, (*row, mix, next(_serials)), strict=True):
                column.insert(index, value)
        return Ranking(stamp, columns, +mixes)


def _ranking(stamp: UUID | None, packed: Sequence[Any]) -> Ranking:
    """From the row of `_WHOLE`, which is all null for a board with no entries."""
    *numbers, languages = packed
    columns: list[Any] = [array(code, values or b"") for code, values in zip(_CODES, numbers, strict=True)]
    if sys.byteorder == "little":
        for column in columns:
            column.byteswap()
    texts = [] if languages is None else languages.split("\n")
    mix_of = {text: _shared(tuple(json.loads(text))) for text in set(texts)}
    mixes = [mix_of[text] for text in texts]
    serials = array("q", itertools.islice(_serials, len(mixes)))
    return Ranking(stamp, Columns._make([*columns, mixes, serials]), Counter(mixes))


_CODES = "hdqqqdd"
_SENDERS = {
    "h": (func.int2send, SmallInteger),
    "q": (func.int8send, BigInteger),
    "d": (func.float8send, Double),
}
EMPTY = _ranking(None, [None] * len(_CODES) + [None])
_RANKINGS = cache.Section[Ranking](lambda ranking: 65 * len(ranking) + 3000)

_ENTRY = (
    *ORDER,
    BoardEntry.user_id,
    func.coalesce(-BoardEntry.team_id, BoardEntry.user_id),
    func.coalesce(BoardEntry.low, BoardEntry.score),
    func.coalesce(BoardEntry.high, BoardEntry.score),
    BoardEntry.languages,
)
_PARTS: list[tuple[ColumnElement[Any], ColumnElement[Any]]] = [
    *(
        (send(cast(value, kind)), literal_column("''::bytea"))
        for value, (send, kind) in zip(_ENTRY, map(_SENDERS.__getitem__, _CODES), strict=False)
    ),
    (cast(func.to_json(BoardEntry.languages), Text), literal_column("chr(10)")),
]
_WHOLE = select(*(func.string_agg(value, aggregate_order_by(gap, *ORDER)) for value, gap in _PARTS)).where(
    BoardEntry.board_id == bindparam("board")
)
"""Each column as one value. Reading rows would take several times as long, and hold up all other threads."""
_left = aliased(BoardChange)
_recomputed = (
    select(func.unnest(BoardChange.user_ids).label("user_id"))
    .where(BoardChange.board_id == bindparam("board"))
    .where(BoardChange.id >= select(_left.id).where(_left.stamp == bindparam("stamp")).scalar_subquery())
    .distinct()
    .subquery()
)
_SINCE = (
    select(Board.stamp, _recomputed, *_ENTRY)
    .outerjoin_from(Board, _recomputed, true())
    .outerjoin(BoardEntry, (BoardEntry.board_id == Board.id) & (BoardEntry.user_id == _recomputed.c.user_id))
    .where(Board.id == bindparam("board"))
)

_BOARDS = any_(bindparam("boards", type_=ARRAY(BigInteger)))
_noted = insert(BoardChange).from_select(
    ["board_id", "stamp", "user_ids"],
    select(Board.id, Board.stamp, bindparam("users", type_=ARRAY(BigInteger))).where(Board.id == _BOARDS),
)
_forgotten = delete(BoardChange).where(
    BoardChange.board_id == _BOARDS,
    BoardChange.id < select(func.max(_left.id) - _CHANGES_KEPT).scalar_subquery(),
)
# EXISTS might scan all entries. With a parameter for the limit, Postgres would plan anew each time.
_first = select(BoardEntry.user_id).where(BoardEntry.board_id == Board.id).order_by(*ORDER)
_is_empty = _first.limit(literal_column("1", Integer)).scalar_subquery().is_(None)
_RESTAMP = (
    update(Board)
    .where(Board.id == _BOARDS)
    .values(stamp=func.gen_random_uuid(), is_empty=_is_empty)
    .add_cte(_noted.cte(), _forgotten.cte())
)


def restamp(db: Session, boards: Collection[Board], user_ids: Collection[int]) -> None:
    """Say that these users' entries may have changed. The caller holds the problem's lock."""
    if boards and user_ids:
        db.connection().execute(_RESTAMP, {"boards": [board.id for board in boards], "users": list(user_ids)})
        for board in boards:
            db.expire(board, ["stamp", "is_empty"])


def of(db: Session, board: Board | None, known: Ranking = EMPTY) -> Ranking:
    """As new as `board`, or newer. `known` is one of that board's which the caller has kept."""
    if board is None:
        return EMPTY
    if known.stamp == board.stamp:
        return known
    if (cached := _RANKINGS.get(board.id, board.stamp)) is not None:
        return cached
    with _RANKINGS.working_on(board.id):
        if (kept := _RANKINGS.outdated(board.id)) is None:
            return latest(db, board, None if known is EMPTY else known)
        return kept if kept.stamp == board.stamp else latest(db, board, kept)


def latest(db: Session, board: Board, known: Ranking | None) -> Ranking:
    """With none `known`, or one that is too old, it reads the whole board."""
    if known is not None and (rows := db.execute(_SINCE, {"board": board.id, "stamp": known.stamp}).all()):
        if (stamp := rows[0].stamp) == known.stamp:
            return known
        if recomputed := {row[1] for row in rows} - {None}:
            entries = [row[2:] for row in rows if row.submission_id is not None]
            return _RANKINGS.put(board.id, stamp, known.changed(stamp, recomputed, entries))
    # These rows may be newer than the stamp. That is safe, since reading a change twice does no harm.
    whole = _ranking(board.stamp, db.execute(_WHOLE, {"board": board.id}).one())
    return _RANKINGS.put(board.id, board.stamp, whole)
