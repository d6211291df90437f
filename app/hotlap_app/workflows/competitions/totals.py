"""Each entrant's sum of points over some boards, worked out once for each change.

A change costs the work of its own board only. The totals hold their rankings, so it does not matter
whether the cache has room for those too.
"""

import time
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import ARRAY, BigInteger, any_, bindparam, select
from sqlalchemy.orm import Session

from hotlap_app.boards import cache, rankings
from hotlap_app.boards.rankings import Ranking
from hotlap_app.models.boards import Board

LEADERS_POINTS = 100
PARTS = 10**6
"""Points are added up in millionths, so that equal sums are equal."""


class Scored(NamedTuple):
    """One board."""

    ranking: Ranking
    points: Sequence[int]
    """Of each of its entries."""
    by_entrant: Sequence[int]
    """The entries' indexes, in the order of their entrants' ids."""

    def index_of(self, entrant: int) -> int | None:
        entrants = self.ranking.columns.entrants
        at = bisect_left(self.by_entrant, entrant, key=entrants.__getitem__)
        is_found = at < len(entrants) and entrants[self.by_entrant[at]] == entrant
        return self.by_entrant[at] if is_found else None


class Totals(NamedTuple):
    """They never change. An entrant is a user's id, or the negative of a team's."""

    boards: list[Scored]
    sums: dict[int, int]
    entries: Counter[int]
    """On how many boards each entrant is."""
    order: Sequence[int]
    read_at: float = 0
    """They hold every change that was committed before this moment."""

    @property
    def stamps(self) -> list[UUID | None]:
        return [board.ranking.stamp for board in self.boards]


_TOTALS = cache.Section[Totals](
    lambda totals: 77 * sum(len(board.points) for board in totals.boards) + 200 * len(totals.order)
)
_STAMPS = select(Board.id, Board.stamp).where(Board.id == any_(bindparam("boards", type_=ARRAY(BigInteger))))


def of(db: Session, board_ids: tuple[int, ...]) -> Totals:
    asked_at = time.monotonic()
    if cached := _TOTALS.get(board_ids, _stamps(db, board_ids)):
        return cached
    with _TOTALS.working_on(board_ids):
        earlier = _TOTALS.outdated(board_ids) or Totals([_EMPTY] * len(board_ids), {}, Counter(), ())
        if earlier.read_at > asked_at:  # so those who wait share one, however fast results come
            return earlier
        read_at, stamps = time.monotonic(), _stamps(db, board_ids)
        if stamps == earlier.stamps:
            return earlier
        current = [
            rankings.of(db, Board(id=board_id, stamp=stamp) if stamp else None, known.ranking)
            for board_id, stamp, known in zip(board_ids, stamps, earlier.boards, strict=True)
        ]
        totals = _updated(earlier, current)._replace(read_at=read_at)
        return _TOTALS.put(board_ids, totals.stamps, totals)


def _stamps(db: Session, board_ids: Sequence[int]) -> list[UUID | None]:
    """None for a board that was deleted this moment."""
    found = dict(db.connection().execute(_STAMPS, {"boards": list(board_ids)}).all())
    return [found.get(board_id) for board_id in board_ids]


def _updated(earlier: Totals, current: Sequence[Ranking]) -> Totals:
    boards, sums, entries = list(earlier.boards), dict(earlier.sums), earlier.entries.copy()
    for at, (old, ranking) in enumerate(zip(earlier.boards, current, strict=True)):
        if ranking.stamp != old.ranking.stamp:
            boards[at] = new = _scored(ranking)
            before, after = old.ranking.columns.entrants, ranking.columns.entrants
            came, left = set(after).difference(before), set(before).difference(after)
            entries.update(came)
            entries.subtract(left)
            for entrant, lost in zip(before, old.points, strict=True):
                sums[entrant] -= lost
            for entrant, gained in zip(after, new.points, strict=True):
                sums[entrant] = sums.get(entrant, 0) + gained
            for entrant in left:
                if not entries[entrant]:
                    del sums[entrant], entries[entrant]
    return Totals(boards, sums, entries, _order(boards, sums))


def _order(boards: Sequence[Scored], sums: dict[int, int]) -> Sequence[int]:
    """Of equal sums, the one whose last upload came first leads."""

    def last_upload(entrant: int) -> int:
        found = ((board, board.index_of(entrant)) for board in boards)
        return max(board.ranking.columns.submissions[index] for board, index in found if index is not None)

    order = array("q")
    for _, group in groupby(sorted(sums, key=sums.__getitem__, reverse=True), sums.__getitem__):
        equal = list(group)
        order.extend(sorted(equal, key=last_upload) if len(equal) > 1 else equal)
    return order


def _scored(ranking: Ranking) -> Scored:
    by_entrant = sorted(range(len(ranking)), key=ranking.columns.entrants.__getitem__)
    return Scored(ranking, _points(ranking), array("i", by_entrant))


def _points(ranking: Ranking) -> Sequence[int]:
    """Where `finalists_lead`, an entry can be faster than the one above it, but never gets more points."""
    scores, most = ranking.columns.scores, LEADERS_POINTS * PARTS
    return array(
        "q", [round(most * scores[0] / score) if score else most for score in accumulate(scores, max)]
    )


_EMPTY = _scored(rankings.EMPTY)
