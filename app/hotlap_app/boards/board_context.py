"""All that a board's reader needs besides its entries, for one statement in place of ten.

That statement applies the rule of access, and reads the stamps of the context and of the board.
"""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import Select, bindparam, func, select
from sqlalchemy.orm import Session

from hotlap_app.boards import visibility
from hotlap_app.boards.contexts import Contexts
from hotlap_app.boards.visibility import View
from hotlap_app.models.accounts import Role, User
from hotlap_app.models.boards import Board, ContextStamp, Kind
from hotlap_app.models.problems import ProblemVersion, PublishedProblem
from hotlap_app.problems import access, competition_rules
from hotlap_app.problems import hardware as hardware_types
from hotlap_app.problems import lookup as problems
from hotlap_app.problems.figures import ReferenceFigures


class BoardQuery(NamedTuple):
    slug: str
    hardware: str | None = None
    """None for the first that is offered."""
    version: int | None = None
    method: str | None = None
    kind: Kind | None = None


@dataclass(frozen=True)
class BoardContext:
    problem: ProblemVersion
    current_number: int
    earlier_numbers: list[int]
    offered: list[str]
    view: View | None
    """None where the problem has no hardware."""


_CONTEXTS = Contexts[BoardContext](lambda _: 30_000)


def of(db: Session, viewer: User | None, query: BoardQuery) -> BoardContext:
    spelling = query.hardware and query.hardware.strip().lower()
    key = query._replace(hardware=spelling), viewer is not None and viewer.is_organizer
    view = earlier.view if (earlier := _CONTEXTS.outdated(key)) else None
    values = {
        "slug": query.slug,
        "viewer": viewer and viewer.id,
        "board": view and view.board and view.board.id,
    }
    statement = _stamps(viewer.role if viewer else None)
    if not query.slug.isprintable() or not (row := db.connection().execute(statement, values).first()):
        return _build(db, viewer, query)  # which refuses
    stamp, board_stamp, now = row
    context = _CONTEXTS.at(db, key, stamp, now, lambda own: _build(own, viewer, query))
    if (shown := context.view) is None or shown.board is None:
        return context
    if shown.board.id != values["board"]:
        board_stamp = db.scalar(select(Board.stamp).where(Board.id == shown.board.id)) or shown.board.stamp
    board = Board(id=shown.board.id, competition_id=shown.board.competition_id, stamp=board_stamp)
    return replace(context, view=replace(shown, by_method=shown.by_method | {shown.method: board}))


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
    earlier = [number for number in access.version_numbers(db, viewer, problem) if number < problem.number]
    return BoardContext(problem, problems.current_number(db, problem), earlier, offered, view)


@lru_cache(maxsize=4)
def _stamps(role: Role | None) -> Select[UUID, UUID, datetime]:
    """The context's, the board's and the time, or no row for a viewer who may not see the problem."""
    board = select(Board.stamp).where(Board.id == bindparam("board")).scalar_subquery()
    return select(select(ContextStamp.stamp).scalar_subquery(), board, func.now()).where(
        PublishedProblem.slug == bindparam("slug"), access.visible_to(role)
    )
