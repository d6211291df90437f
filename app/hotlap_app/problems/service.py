"""Publishing problems and looking them up."""

from collections.abc import Sequence

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from hotlap_app.bundles import StoredFile, load_bundle, store_bundle
from hotlap_app.database import MAX_ID
from hotlap_app.errors import NotFoundError, quote
from hotlap_app.problems.models import ProblemVersion, PublishedProblem
from hotlap_app.workers import hardware
from hotlap_protocol.features import features_of
from hotlap_protocol.hardware import ANY_GPU
from hotlap_protocol.problem import Problem

_VERSIONS = select(ProblemVersion).join(PublishedProblem)
_IS_CURRENT = ProblemVersion.number == PublishedProblem.current_version


def publish(db: Session, problem: Problem, *, reference: bool = False) -> ProblemVersion:
    """Make `problem` the current version of its slug, unless it already is."""
    published = _locked(db, problem.manifest.slug)
    current = db.scalar(_VERSIONS.where(PublishedProblem.id == published.id, _IS_CURRENT))
    is_upgrade = reference and published.is_reference
    published.is_reference = reference
    if current is not None and current.digest == problem.digest:
        return current
    for name in sorted(problem.manifest.hardware, key=str.lower):
        if name.lower() != ANY_GPU:
            hardware.register(db, name)
    newest = db.scalar(
        select(func.max(ProblemVersion.number)).where(ProblemVersion.problem_id == published.id)
    )
    version = ProblemVersion(
        problem_id=published.id,
        number=(newest or 0) + 1,
        digest=problem.digest,
        manifest=problem.manifest,
        statement=problem.statement,
        code_digest=store_bundle(db, problem.code),
        starters_digest=store_bundle(db, problem.starters),
        continues_id=current.boards_id if current and is_upgrade and _judge_alike(current, problem) else None,
    )
    db.add(version)
    published.current_version = version.number
    return version


def offer_reference(db: Session, problem: Problem) -> bool:
    """Publish a reference problem, unless an organizer's own has its slug."""
    published = _locked(db, problem.manifest.slug)
    if published.current_version and not published.is_reference:
        return False
    publish(db, problem, reference=True)
    return True


def is_reference(db: Session, version: ProblemVersion) -> bool:
    """Whether the reference problem of that name judges as this version does."""
    published = db.get_one(PublishedProblem, version.problem_id)
    return published.is_reference and has_current_boards(db, version)


def has_current_boards(db: Session, version: ProblemVersion) -> bool:
    return get(db, version.manifest.slug).boards_id == version.boards_id


def current_versions(db: Session) -> Sequence[ProblemVersion]:
    return db.scalars(_VERSIONS.where(_IS_CURRENT).order_by(PublishedProblem.slug)).all()


def get(db: Session, slug: str, number: int | None = None) -> ProblemVersion:
    """The version with this number, or else the current one."""
    versions = _VERSIONS.where(PublishedProblem.slug == slug)
    current = db.scalar(versions.where(_IS_CURRENT)) if slug.isprintable() else None
    if current is None:
        raise NotFoundError(f"Unknown problem {quote(slug)}.", code="unknown_problem")
    if number is None:
        return current
    if 0 < number <= MAX_ID and (version := db.scalar(versions.where(ProblemVersion.number == number))):
        return version
    raise NotFoundError(f"{slug} has no such version. The current one is {current.number}.")


def current_number(db: Session, version: ProblemVersion) -> int:
    return db.get_one(PublishedProblem, version.problem_id).current_version


def load(db: Session, version: ProblemVersion) -> Problem:
    """The whole problem, with its code and its secret cases: for workers only."""
    return Problem(
        manifest=version.manifest,
        statement=version.statement,
        code=load_bundle(db, version.code_digest),
        starters=load_bundle(db, version.starters_digest),
    )


def for_run(db: Session, version: ProblemVersion, *, held_out: bool) -> Problem:
    """Without the solutions. The held-out cases join the secret ones, or stay here."""
    manifest = version.manifest
    secret = manifest.secret + manifest.held_out if held_out else manifest.secret
    return Problem(
        manifest=manifest.model_copy(update={"secret": secret, "held_out": ()}),
        statement=version.statement,
        code=load_bundle(db, version.code_digest),
        starters=load_bundle(db, version.starters_digest),
    )


def features(db: Session, version: ProblemVersion) -> tuple[str, ...]:
    reference = db.get(StoredFile, (version.code_digest, "reference.py"))
    return features_of(version.manifest, reference.content if reference else b"")


def _locked(db: Session, slug: str) -> PublishedProblem:
    db.execute(insert(PublishedProblem).values(slug=slug, current_version=0).on_conflict_do_nothing())
    return db.scalars(
        select(PublishedProblem).where(PublishedProblem.slug == slug).with_for_update(key_share=True)
    ).one()


def _judge_alike(version: ProblemVersion, problem: Problem) -> bool:
    """Whether a submission to the one would get the same verdict and score from the other."""
    unjudged = {"title", "solve"} if version.manifest.solve is None else {"title"}
    before, after = (
        manifest.model_dump(exclude=unjudged) for manifest in (version.manifest, problem.manifest)
    )
    return before == after and version.code_digest == problem.code.digest
