"""A draft's life. A problem has at most one open draft, and each change takes the problem's lock."""

from collections.abc import Sequence
from enum import StrEnum

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from hotlap_app.accounts import audit
from hotlap_app.core.database import MAX_ID
from hotlap_app.core.errors import ConflictError, NotFoundError, quote
from hotlap_app.jobs import checks, leases
from hotlap_app.models.accounts import User
from hotlap_app.models.jobs import Check
from hotlap_app.models.problems import Draft, DraftState, Override, ProblemVersion
from hotlap_app.problems import content, versions
from hotlap_app.problems import lookup as problems
from hotlap_app.workflows.publishing import check_results
from hotlap_app.workflows.publishing.folders import UploadedFolder
from hotlap_app.workflows.rejudges import lifecycle as rejudges


class Effect(StrEnum):
    """What publishing a draft does, unless the organizer chooses otherwise."""

    NEW_PROBLEM = "new_problem"
    UNCHANGED = "unchanged"
    KEEPS_BOARDS = "keeps_boards"
    EMPTY_BOARDS = "empty_boards"
    REJUDGE = "rejudge"


class Boards(StrEnum):
    """What becomes of the boards of a problem that exists."""

    AUTO = "auto"
    REJUDGE = "rejudge"
    EMPTY = "empty"


def create(db: Session, organizer: User, sent: UploadedFolder) -> Draft:
    """It replaces the problem's open draft, and its check begins. A repeat returns the same draft."""
    slug = sent.problem.manifest.slug
    problems.lock(db, slug)
    draft = Draft(
        slug=slug, author=organizer, typed_manifest=sent.typed_manifest, **content.store(db, sent.problem)
    )
    earlier = db.scalar(
        select(Draft).filter_by(slug=slug, state=DraftState.OPEN).with_for_update(key_share=True)
    )
    if earlier is not None:
        if earlier.digest == draft.digest:
            earlier.typed_manifest = sent.typed_manifest
            return earlier
        earlier.state, earlier.dropped_at = DraftState.REPLACED, func.now()
        if earlier.subject != draft.subject:
            _stop_checks(db, earlier)
        db.flush()
    db.add(draft)
    db.flush()
    checks.start(db, draft)
    _record(db, organizer, draft, "draft")
    return draft


def get(db: Session, draft_id: int) -> Draft:
    if 0 < draft_id <= MAX_ID and (draft := db.get(Draft, draft_id)):
        return draft
    raise NotFoundError("There is no such draft.", code="unknown_draft")


def open_drafts(db: Session) -> Sequence[Draft]:
    return db.scalars(select(Draft).filter_by(state=DraftState.OPEN).order_by(Draft.slug)).all()


def effect(db: Session, draft: Draft) -> Effect:
    current = problems.find(db, draft.slug)
    if current is None:
        return Effect.NEW_PROBLEM
    if current.digest == draft.digest:
        return Effect.UNCHANGED
    if content.judge_alike(current, draft.manifest, draft.code_digest):
        return Effect.KEEPS_BOARDS
    return Effect.REJUDGE if rejudges.count_covered(db, current, draft.manifest) else Effect.EMPTY_BOARDS


def check_again(db: Session, draft: Draft) -> None:
    _lock_open(db, draft)
    checks.start(db, draft, again=True)


def override(db: Session, organizer: User, draft: Draft, key: str, reason: str) -> None:
    _lock_open(db, draft)
    found = {finding.key: finding for finding in check_results.of(db, draft).findings}
    if key not in found:
        advice = f"It has: {', '.join(found)}." if found else "It has none."
        raise NotFoundError(f"Draft {draft.id} has no finding {quote(key)}. {advice}", code="unknown_finding")
    given = {"reason": audit.checked_reason(reason), "author_id": organizer.id}
    stored = insert(Override).values(subject=draft.subject, key=key, **given)
    db.execute(stored.on_conflict_do_update(index_elements=["subject", "key"], set_=given))
    _record(db, organizer, draft, "override", reason.strip(), finding=key, messages=found[key].messages)


def discard(db: Session, organizer: User, draft: Draft) -> None:
    if _lock_open(db, draft, or_already=DraftState.DISCARDED):
        draft.state, draft.dropped_at = DraftState.DISCARDED, func.now()
        _stop_checks(db, draft)
        _record(db, organizer, draft, "discard")


def publish(
    db: Session,
    organizer: User,
    draft: Draft,
    *,
    boards: Boards = Boards.AUTO,
    hidden: bool | None = None,
    reason: str = "",
) -> None:
    """Set `draft.version`. Where that begins a rejudge, the version is current once it is applied."""
    if not _lock_open(db, draft, or_already=DraftState.PUBLISHED):
        return
    checked = check_results.of(db, draft)
    if checked.obstacle is not None:
        raise ConflictError(
            f"Draft {draft.id} cannot be published. {checked.obstacle}", code="check_not_passed"
        )
    draft.version = _version(db, organizer, draft, boards, reason)
    draft.state = DraftState.PUBLISHED
    if hidden is not None:
        versions.set_hidden(db, organizer, draft.slug, hidden)
    overridden = [finding.key for finding in checked.findings]
    _record(
        db, organizer, draft, "publish", reason.strip(), version=draft.version.number, overridden=overridden
    )


def _version(db: Session, organizer: User, draft: Draft, boards: Boards, reason: str) -> ProblemVersion:
    current, problem, plan = problems.find(db, draft.slug), content.load(db, draft), effect(db, draft)
    if current is not None and boards is not Boards.AUTO:
        plan = Effect.REJUDGE if boards is Boards.REJUDGE else Effect.EMPTY_BOARDS
    if current is not None and plan is Effect.UNCHANGED:
        return current
    if plan is Effect.REJUDGE:
        return rejudges.start(db, organizer, problem, reason.strip() or "The problem was edited.").version
    version = versions.add(db, problem, organizer, continues=current if plan is Effect.KEEPS_BOARDS else None)
    versions.make_current(db, version)
    return version


def _lock_open(db: Session, draft: Draft, *, or_already: DraftState | None = None) -> bool:
    """Whether it is open. A repeated request finds it as it left it, which is no error."""
    problems.lock(db, draft.slug)
    db.refresh(draft, with_for_update={"key_share": True})
    if draft.state not in (DraftState.OPEN, or_already):
        raise ConflictError(f"Draft {draft.id} has been {draft.state}.", code="draft_closed")
    return draft.state is DraftState.OPEN


def _stop_checks(db: Session, draft: Draft) -> None:
    leases.cancel(db, Check.subject == draft.subject, Check.draft_id.is_not(None))


def _record(
    db: Session, organizer: User, draft: Draft, verb: str, reason: str = "", **details: object
) -> None:
    audit.record(
        db, organizer, f"problem.{verb}", f"problem {draft.slug}", reason=reason, draft=draft.id, **details
    )
