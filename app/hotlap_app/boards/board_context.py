"""All that a board's reader needs besides its entries, for one statement in place of ten.

That statement applies the rule of access and reads the context stamp, which triggers renew whenever a watched
table changes. A cached context holds while the stamp is the same, and until a time in one of its rows comes.
One that has read anything unwatched is not cached, so a missing trigger costs speed and never truth.
"""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import Connection, Select, bindparam, event, func, select
from sqlalchemy.orm import Session

from hotlap_app.boards import cache, visibility
from hotlap_app.boards.visibility import View
from hotlap_app.models.accounts import Role, User
from hotlap_app.models.boards import Board, ContextStamp, Kind
from hotlap_app.models.problems import ProblemVersion, PublishedProblem
from hotlap_app.problems import access, competition_rules
from hotlap_app.problems import hardware as hardware_types
from hotlap_app.problems import lookup as problems
from hotlap_app.problems.figures import ReferenceFigures

log = logging.getLogger(__name__)

WATCHED = frozenset(
    """problems problem_versions rejudges competitions competition_problems invitations hardware_types boards
    workers.hardware workers.token_hash jobs.id jobs.kind jobs.status jobs.subject jobs.hardware
    jobs.inspection""".split()  # noqa: SIM905
)
"""The tables and columns that have the trigger `stamp_context`. Of jobs, it watches finished checks."""
_COLUMN = re.compile(r'\b(\w+?)(?:_\d+)?\."?(\w+)')


class BoardQuery(NamedTuple):
    slug: str
    hardware: str | None = None
    """None for the first that is offered."""
    version: int | None = None
    method: str | None = None
    kind: Kind | None = None


@dataclass(frozen=True)
class BoardContext:
    """Threads share it. Its rows belong to no session, so they load nothing more."""

    problem: ProblemVersion
    current_number: int
    earlier_numbers: list[int]
    offered: list[str]
    view: View | None
    """None where the problem has no hardware."""


class _Cached(NamedTuple):
    context: BoardContext
    until: datetime | None


_CONTEXTS = cache.Section[_Cached](lambda _: 30_000)


def of(db: Session, viewer: User | None, query: BoardQuery) -> BoardContext:
    spelling = query.hardware and query.hardware.strip().lower()
    key = query._replace(hardware=spelling), viewer is not None and viewer.is_organizer
    view = earlier.context.view if (earlier := _CONTEXTS.outdated(key)) else None
    values = {
        "slug": query.slug,
        "viewer": viewer and viewer.id,
        "board": view and view.board and view.board.id,
    }
    statement = _stamps(viewer.role if viewer else None)
    if not query.slug.isprintable() or not (row := db.connection().execute(statement, values).first()):
        return _build(db, viewer, query)  # which refuses
    stamp, board_stamp, now = row
    cached = _CONTEXTS.get(key, stamp)
    if cached and cached is earlier and (cached.until is None or now < cached.until):
        if view is None or view.board is None:
            return cached.context
        board = Board(id=view.board.id, competition_id=view.board.competition_id, stamp=board_stamp)
        return replace(cached.context, view=replace(view, by_method=view.by_method | {view.method: board}))

    with _unwatched_reads(db.connection()) as unwatched, Session(db.connection()) as own:
        context = _build(own, viewer, query)
        times = [value for one in own for value in vars(one).values() if isinstance(value, datetime)]
    if unwatched:
        log.warning("A board's context is not cached, since no trigger watches %s", ", ".join(unwatched))
    else:
        _CONTEXTS.put(key, stamp, _Cached(context, min((time for time in times if time > now), default=None)))
    return context


def of_all(db: Session, viewer: User | None) -> list[tuple[ProblemVersion, list[View]]]:
    """The viewer's problems, each with the board that they are shown first on each hardware type."""
    found = []
    for slug in access.slugs(db, viewer):
        first = of(db, viewer, BoardQuery(slug))
        each = [first, *(of(db, viewer, BoardQuery(slug, name)) for name in first.offered[1:])]
        found.append((first.problem, [context.view for context in each if context.view]))
    return found


def _build(db: Session, viewer: User | None, query: BoardQuery) -> BoardContext:
    problem, view = access.problem(db, viewer, query.slug, query.version), None
    offered = competition_rules.offered(db, problem)
    if query.hardware is not None or offered:
        name = (
            offered[0]
            if query.hardware is None
            else hardware_types.resolve(db, problem.manifest, query.hardware)
        )
        view = visibility.choose(db, viewer, problem, name, kind=query.kind, method=query.method)
        view = replace(view, reference_figures=ReferenceFigures.read(db, view.version, name, view.method))
    earlier = [number for number in problems.released_numbers(db, problem) if number < problem.number]
    return BoardContext(problem, problems.current_number(db, problem), earlier, offered, view)


@contextmanager
def _unwatched_reads(connection: Connection) -> Iterator[set[str]]:
    found: set[str] = set()

    def note(_connection: Connection, _cursor: object, sql: str, *_: object) -> None:
        read = {f"{table}.{column}" for table, column in _COLUMN.findall(sql) if table not in WATCHED}
        found.update(read - WATCHED)

    event.listen(connection, "before_cursor_execute", note)
    try:
        yield found
    finally:
        event.remove(connection, "before_cursor_execute", note)


@lru_cache(maxsize=4)
def _stamps(role: Role | None) -> Select[UUID, UUID, datetime]:
    """The context's, the board's and the time, or no row for a viewer who may not see the problem."""
    board = select(Board.stamp).where(Board.id == bindparam("board")).scalar_subquery()
    return select(select(ContextStamp.stamp).scalar_subquery(), board, func.now()).where(
        PublishedProblem.slug == bindparam("slug"), access.visible_to(role)
    )
