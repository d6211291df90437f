"""Looking problems up. Who may see which is decided in `access`."""

from collections.abc import Sequence

from sqlalchemy import bindparam, exists, select, text
from sqlalchemy.orm import Session

from hotlap_app.core.database import MAX_ID
from hotlap_app.core.errors import ConflictError, NotFoundError, quote
from hotlap_app.models.problems import ProblemVersion, PublishedProblem
from hotlap_app.models.rejudges import Rejudge, RejudgeState

_VERSIONS = select(ProblemVersion).join(PublishedProblem)
_IS_CURRENT = ProblemVersion.number == PublishedProblem.current_version
CURRENT = _VERSIONS.where(PublishedProblem.slug == bindparam("slug"), _IS_CURRENT)
_LOCK = text("SELECT pg_advisory_xact_lock(hashtextextended(:name, 0))")
_SHARE = text("SELECT pg_advisory_xact_lock_shared(hashtextextended(:name, 0))")
IS_RELEASED = ~exists().where(Rejudge.version_id == ProblemVersion.id, Rejudge.state != RejudgeState.APPLIED)
"""The version of a rejudge is kept from competitors until that is applied."""


def is_reference(db: Session, version: ProblemVersion) -> bool:
    """Whether the reference problem of that name judges as this version does."""
    published = db.get_one(PublishedProblem, version.problem_id)
    return published.is_reference and has_current_boards(db, version)


def has_current_boards(db: Session, version: ProblemVersion) -> bool:
    return get(db, version.manifest.slug).boards_id == version.boards_id


def current_versions(db: Session) -> Sequence[ProblemVersion]:
    return db.scalars(_VERSIONS.where(_IS_CURRENT).order_by(PublishedProblem.slug)).all()


def find(db: Session, slug: str) -> ProblemVersion | None:
    """The current version."""
    return db.scalar(CURRENT, {"slug": slug}) if slug.isprintable() else None


def get(db: Session, slug: str, number: int | None = None, *, unreleased: bool = False) -> ProblemVersion:
    """The version with this number, or else the current one."""
    current = find(db, slug)
    if current is None:
        raise NotFoundError(f"Unknown problem {quote(slug)}.", code="unknown_problem")
    if number is None:
        return current
    numbered = select(ProblemVersion).filter_by(problem_id=current.problem_id, number=number)
    if 0 < number <= MAX_ID and (
        version := db.scalar(numbered if unreleased else numbered.where(IS_RELEASED))
    ):
        return version
    raise no_such_version(current)


def no_such_version(current: ProblemVersion) -> NotFoundError:
    return NotFoundError(f"{current.manifest.slug} has no such version. The current one is {current.number}.")


def require_checked(db: Session, version: ProblemVersion) -> None:
    if db.get_one(PublishedProblem, version.problem_id).is_unchecked:
        raise ConflictError(
            f"{version.manifest.slug} takes no submissions until it has passed its check.", code="not_checked"
        )


def current_number(db: Session, version: ProblemVersion) -> int:
    return db.get_one(PublishedProblem, version.problem_id).current_version


def released_numbers(db: Session, version: ProblemVersion) -> Sequence[int]:
    """Those of its problem, in order."""
    numbers = select(ProblemVersion.number).where(
        ProblemVersion.problem_id == version.problem_id, IS_RELEASED
    )
    return db.scalars(numbers.order_by(ProblemVersion.number)).all()


def lock(db: Session, slug: str, *, shared: bool = False) -> None:
    """A change of versions holds it alone, and new jobs share it, so that none slips past a rejudge.

    It is not the row's lock, which a worker's report may need while it holds its job's.
    """
    db.execute(_SHARE if shared else _LOCK, {"name": f"hotlap.problem.{slug}"})
