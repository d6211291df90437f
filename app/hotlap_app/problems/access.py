"""The one rule for who may see a competition, a problem or a submission. To anyone else it does not exist."""

from collections.abc import Sequence
from functools import lru_cache

from sqlalchemy import ColumnElement, Select, bindparam, exists, func, or_, select, true
from sqlalchemy.orm import Session, aliased, selectinload

from hotlap_app.core.errors import NotFoundError, quote
from hotlap_app.models.accounts import Role, User
from hotlap_app.models.competitions import Competition, CompetitionProblem, Invitation, Phase, TeamMember
from hotlap_app.models.problems import ProblemVersion, PublishedProblem
from hotlap_app.models.submissions import Submission
from hotlap_app.problems import lookup as problems
from hotlap_protocol.competition import Access


def admits(viewer: User | None) -> ColumnElement[bool]:
    """A condition on `Competition`."""
    is_public = Competition.access == Access.PUBLIC
    if viewer is None:
        return is_public
    if viewer.is_organizer:
        return true()
    invited = exists().where(
        Invitation.competition_id == Competition.id, Invitation.user_id == viewer.id, ~Invitation.is_withdrawn
    )
    return or_(is_public, invited)


def visible(viewer: User | None) -> ColumnElement[bool]:
    """A condition on `PublishedProblem`. One in a competition shows from its opening, to those admitted."""
    if viewer is not None and viewer.is_organizer:
        return true()
    opens = func.coalesce(CompetitionProblem.own_opens, Competition.opens, func.now())
    by_competition = (
        select(admits(viewer) & (opens <= func.now()))
        .join_from(CompetitionProblem, Competition)
        .where(CompetitionProblem.slug == PublishedProblem.slug)
    )
    return func.coalesce(by_competition.scalar_subquery(), ~PublishedProblem.is_hidden)


def readable(viewer: User) -> ColumnElement[bool]:
    """A condition on `Submission`. A team shares only what its members uploaded as competitors."""
    if viewer.is_organizer:
        return true()
    mine, theirs = aliased(TeamMember), aliased(TeamMember)
    is_teammates = exists().where(
        mine.user_id == viewer.id,
        mine.competition_id == Submission.competition_id,
        theirs.team_id == mine.team_id,
        theirs.user_id == Submission.user_id,
    )
    shown = select(PublishedProblem.id).where(visible(viewer)).correlate(None)
    is_shared = is_teammates & ~Submission.by_organizer & Submission.problem_id.in_(shown)
    return or_(Submission.user_id == viewer.id, is_shared)


def can_read(db: Session, viewer: User, submission: Submission) -> bool:
    if viewer.is_organizer or viewer.id == submission.user_id:
        return True
    return (
        db.scalar(select(Submission.id).where(Submission.id == submission.id, readable(viewer))) is not None
    )


def can_see(db: Session, viewer: User | None, slug: str) -> bool:
    shown = select(PublishedProblem.id).where(PublishedProblem.slug == slug, visible(viewer))
    return slug.isprintable() and db.scalar(shown) is not None


def problem(db: Session, viewer: User | None, slug: str, number: int | None = None) -> ProblemVersion:
    shown, values = _current(viewer.role if viewer else None), {"slug": slug, "viewer": viewer and viewer.id}
    if not slug.isprintable() or (current := db.scalar(shown, values)) is None:
        raise NotFoundError(f"Unknown problem {quote(slug)}.", code="unknown_problem")
    if number is None:
        return current
    if number not in version_numbers(db, viewer, current):
        raise problems.no_such_version(current)
    return problems.get(db, slug, number)


def version_numbers(db: Session, viewer: User | None, version: ProblemVersion) -> Sequence[int]:
    """Those of its problem, in order. One that was hidden for all of its time stays so."""
    released = problems.released_numbers(db, version)
    if viewer is not None and viewer.is_organizer:
        return released
    published = db.get_one(PublishedProblem, version.problem_id)
    return [number for number in released if number in (*published.shown_versions, published.current_version)]


def visible_to(role: Role | None) -> ColumnElement[bool]:
    """`visible`, for a statement that is built once. The viewer's id is its parameter `viewer`."""
    return visible(User(id=bindparam("viewer"), role=role) if role else None)


def slugs(db: Session, viewer: User | None) -> Sequence[str]:
    return db.scalars(
        select(PublishedProblem.slug).where(visible(viewer)).order_by(PublishedProblem.slug)
    ).all()


@lru_cache(maxsize=4)
def _current(role: Role | None) -> Select[ProblemVersion]:
    """Nearly every request asks this, and building a statement costs more than running it."""
    return problems.CURRENT.where(visible_to(role))


def current_versions(db: Session, viewer: User | None) -> Sequence[ProblemVersion]:
    shown = set(db.scalars(select(PublishedProblem.id).where(visible(viewer))))
    return [version for version in problems.current_versions(db) if version.problem_id in shown]


def problems_of(competition: Competition, viewer: User | None) -> list[CompetitionProblem]:
    """Those that a viewer whom it admits may see."""
    is_organizer = viewer is not None and viewer.is_organizer
    return [one for one in competition.problems if is_organizer or one.phase is not Phase.UPCOMING]


def competitions(db: Session, viewer: User | None) -> Sequence[Competition]:
    shown = select(Competition).where(admits(viewer)).options(selectinload(Competition.problems))
    return db.scalars(shown.order_by(Competition.id.desc())).all()


def competition(db: Session, viewer: User | None, slug: str) -> Competition:
    named = select(Competition).where(Competition.slug == slug, admits(viewer))
    if slug.isprintable() and (found := db.scalar(named)):
        return found
    raise NotFoundError(f"Unknown competition {quote(slug)}.", code="unknown_competition")
