"""All that a board's reader needs besides its entries, for one statement in place of ten.

That statement applies the rule of access, and sums up every row and time that a scene is worked out from.
While the sum stays the same, so does the scene. Whatever `_worked_out` comes to read must join the sum.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, Text, bindparam, cast, func, literal_column, select
from sqlalchemy.dialects.postgresql import aggregate_order_by
from sqlalchemy.orm import Session

from hotlap_app.boards import visibility
from hotlap_app.boards.visibility import View
from hotlap_app.core.caches import Cache
from hotlap_app.models.accounts import Role, User
from hotlap_app.models.boards import Board, Kind
from hotlap_app.models.competitions import Competition, CompetitionProblem
from hotlap_app.models.jobs import Check, Status
from hotlap_app.models.problems import ProblemVersion, PublishedProblem
from hotlap_app.models.rejudges import Rejudge
from hotlap_app.models.workers import HardwareType
from hotlap_app.problems import access, competition_rules
from hotlap_app.problems import hardware as hardware_types
from hotlap_app.problems import lookup as problems
from hotlap_app.problems.figures import Yardstick


class Asked(NamedTuple):
    slug: str
    hardware: str | None = None
    """None for the first that is offered."""
    version: int | None = None
    method: str | None = None
    kind: Kind | None = None


@dataclass(frozen=True)
class Scene:
    """Threads share it. Its rows belong to no session, so they load nothing more."""

    problem: ProblemVersion
    current_number: int
    earlier_numbers: list[int]
    offered: list[str]
    view: View | None
    """None where the problem has no hardware."""


class _Kept(NamedTuple):
    scene: Scene
    values: dict[str, Any]
    """For the statement."""
    state: str | None


_KEPT = Cache[tuple[Asked, bool], _Kept](300)


def of(db: Session, viewer: User | None, asked: Asked) -> Scene:
    def read(values: dict[str, Any]) -> tuple[Any, ...]:
        statement = _statement(viewer.role if viewer else None)
        row = db.connection().execute(statement, values | {"viewer": viewer and viewer.id}).first()
        return tuple(row or (None, None))

    spelling = asked.hardware and asked.hardware.strip().lower()
    key = asked._replace(hardware=spelling), viewer is not None and viewer.is_organizer
    kept = _KEPT.get(key)
    before, stamp = read(kept.values) if kept else (None, None)
    if kept and before is not None and before == kept.state:
        view = kept.scene.view
        if view is None or view.board is None:
            return kept.scene
        board = Board(id=view.board.id, competition_id=view.board.competition_id, stamp=stamp)
        return replace(kept.scene, view=replace(view, by_method=view.by_method | {view.method: board}))

    with Session(db.connection()) as own:
        scene = _worked_out(own, viewer, asked)
    view = scene.view
    values = {
        "slug": asked.slug,
        "subject": view and view.version.subject,
        "board": view and view.board and view.board.id,
    }
    # Only a sum that held all the while is this scene's.
    _KEPT.put(key, _Kept(scene, values, before if before and before == read(values)[0] else None))
    return scene


def of_all(db: Session, viewer: User | None) -> list[tuple[ProblemVersion, list[View]]]:
    """The viewer's problems, each with the board that they are shown first on each hardware type."""
    found = []
    for slug in access.slugs(db, viewer):
        first = of(db, viewer, Asked(slug))
        each = [first, *(of(db, viewer, Asked(slug, name)) for name in first.offered[1:])]
        found.append((first.problem, [scene.view for scene in each if scene.view]))
    return found


def _worked_out(db: Session, viewer: User | None, asked: Asked) -> Scene:
    problem, view = access.problem(db, viewer, asked.slug, asked.version), None
    offered = competition_rules.offered(db, problem)
    if asked.hardware is not None or offered:
        name = (
            offered[0]
            if asked.hardware is None
            else hardware_types.resolve(db, problem.manifest, asked.hardware)
        )
        view = visibility.choose(db, viewer, problem, name, kind=asked.kind, method=asked.method)
        view = replace(view, yardstick=Yardstick.read(db, view.version, name, view.method))
    earlier = [number for number in problems.released_numbers(db, problem) if number < problem.number]
    return Scene(problem, problems.current_number(db, problem), earlier, offered, view)


@lru_cache(maxsize=4)
def _statement(role: Role | None) -> Select[Any, Any]:
    """The sum and the board's stamp, or no row for a viewer who may not see the problem."""

    def listed(key: Any, value: Any) -> Select[Any]:
        return select(func.array_agg(aggregate_order_by(func.concat(key, value), key)))

    def revision(table: type[Any]) -> ColumnElement[Any]:
        return literal_column(f"{table.__tablename__}.xmin")  # new with each update of the row

    times = ("opens", "freeze", "deadline")
    have_come = (
        func.coalesce(getattr(CompetitionProblem, f"own_{time}"), getattr(Competition, time)) <= func.now()
        for time in times
    )
    of_problem = select(ProblemVersion.id).where(ProblemVersion.problem_id == PublishedProblem.id)
    parts = (
        select(func.row(revision(CompetitionProblem), revision(Competition), *have_come))
        .join_from(CompetitionProblem, Competition)
        .where(CompetitionProblem.slug == PublishedProblem.slug),
        listed(HardwareType.name, hardware_types.IS_STAFFED),
        listed(Rejudge.id, Rejudge.state).where(Rejudge.problem_id == PublishedProblem.id),
        listed(Board.id, func.row(visibility.IS_SHOWN, Board.is_replaced, Board.retiming)).where(
            Board.problem_version_id.in_(of_problem.correlate(PublishedProblem))
        ),
        select(func.count(Check.id)).filter_by(subject=bindparam("subject"), status=Status.DONE),
    )
    state = func.row(
        revision(PublishedProblem),
        PublishedProblem.created_at,
        bindparam("subject", type_=Text),
        *(part.scalar_subquery() for part in parts),
    )
    stamp = select(Board.stamp).where(Board.id == bindparam("board")).scalar_subquery()
    return select(cast(state, Text), stamp).where(
        PublishedProblem.slug == bindparam("slug"), access.visible_to(role)
    )
