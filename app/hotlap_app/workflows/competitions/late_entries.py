"""More time for one entrant, and admitting one late upload. A close that has begun begins anew."""

from sqlalchemy import delete
from sqlalchemy.orm import Session

from hotlap_app.accounts import audit, users
from hotlap_app.boards import entries
from hotlap_app.core import confirmation
from hotlap_app.core.confirmation import Confirmed, Consequence
from hotlap_app.core.errors import ConflictError, HotlapError, NotFoundError, about_field
from hotlap_app.core.time_words import read_end, written
from hotlap_app.models.accounts import User
from hotlap_app.models.competitions import Competition, CompetitionProblem, Extension
from hotlap_app.models.jobs import Job, Status
from hotlap_app.models.submissions import Excuse
from hotlap_app.problems import competition_rules, extensions
from hotlap_app.problems import lookup as problems
from hotlap_app.workflows.competitions import closing, consequences, setup
from hotlap_app.workflows.competitions.locking import lock
from hotlap_protocol.report import Mode


def extend(
    db: Session,
    organizer: User,
    competition: Competition,
    name: str,
    until: str,
    reason: str,
    *,
    slug: str = "",
    confirmed: Confirmed = False,
) -> None:
    """For the problem `slug`, or else for all that end sooner. Their uploads so far count too."""
    reason, end = audit.checked_reason(reason), read_end(until, competition.timezone, "until")
    with about_field("name"):
        user = users.get(db, name)
    chosen = _locked(db, competition, slug)
    if end is None or not (sooner := [problem for problem in chosen if problem.deadline < end]):
        deadline = written(min(problem.deadline for problem in chosen), competition.timezone)
        raise HotlapError(f"Give a time after the deadline, which is {deadline}.", field="until")
    for problem in sooner:
        db.merge(Extension(slug=problem.slug, user_id=user.id, until=end))
    last = max(problem.deadline for problem in sooner)
    reopened = [
        Consequence(
            f"earlier:{problem.slug}",
            f"{problem.slug} ended earlier, and this gives {user.name} extra time there too. "
            "Their practice uploads to it would then compete. To avoid that, name one problem.",
        )
        for problem in sooner
        if problem.is_over and problem.deadline < last
    ]
    _apply(db, sooner, confirmed, *reopened)
    if end > sooner[0].now:
        setup.set_code_open(db, organizer, competition, False)
    details = {"user": user.name, "until": end, "problems": [problem.slug for problem in sooner]}
    audit.record(db, organizer, "competition.extend", competition.subject, reason=reason, **details)


def withdraw_extension(
    db: Session,
    organizer: User,
    competition: Competition,
    name: str,
    *,
    slug: str = "",
    confirmed: Confirmed = False,
) -> None:
    """Their uploads since the deadline become practice."""
    user, chosen = users.get(db, name), {problem.slug: problem for problem in _locked(db, competition, slug)}
    theirs = delete(Extension).where(Extension.user_id == user.id, Extension.slug.in_(chosen))
    if not (slugs := sorted(db.scalars(theirs.returning(Extension.slug)))):
        raise NotFoundError(f"{user.name} has no extra time in {competition.title}.")
    _apply(db, [chosen[slug] for slug in slugs], confirmed)
    audit.record(db, organizer, "competition.unextend", competition.subject, user=user.name, problems=slugs)


def can_admit(db: Session, job: Job) -> bool:
    return _missed(db, job) is not None


def admit(db: Session, organizer: User, job: Job, reason: str, *, confirmed: Confirmed = False) -> None:
    reason, submission, slug = audit.checked_reason(reason), job.submission, job.version.manifest.slug
    problems.lock(db, slug, shared=True)
    entries.lock(db, slug)
    db.refresh(submission)
    if (problem := _missed(db, job)) is None:
        raise ConflictError(
            f"Submission {submission.id} is not a competitor's ranked upload that missed its deadline.",
            code="not_late",
        )
    confirmation.require(consequences.of_reopening(db, problem), confirmed)
    closing.reset(db, problem)
    submission.excuse = Excuse.ADMISSION
    entries.recompute(db, slug, [submission.user_id])
    details = {"user": submission.user.name, "problem": slug}
    audit.record(db, organizer, "submission.admit", f"submission {submission.id}", reason=reason, **details)


def _missed(db: Session, job: Job) -> CompetitionProblem | None:
    upload, problem = job.submission, competition_rules.find(db, job.version.manifest.slug)
    if problem is None or problem.competition_id != upload.competition_id or problem.counts(upload):
        return None
    is_withdrawn = upload.deleted_at is not None or job.status is Status.CANCELLED
    return None if upload.mode is not Mode.RANKED or upload.by_organizer or is_withdrawn else problem


def _locked(db: Session, competition: Competition, slug: str) -> list[CompetitionProblem]:
    for one in sorted(problem.slug for problem in competition.problems):
        problems.lock(db, one)
    lock(db, competition)
    with about_field("problem"):
        return [competition.problem(slug)] if slug else list(competition.problems)


def _apply(db: Session, changed: list[CompetitionProblem], confirmed: Confirmed, *more: Consequence) -> None:
    discarded = (one for problem in changed for one in consequences.of_reopening(db, problem))
    confirmation.require([*discarded, *more], confirmed)
    for problem in changed:
        closing.reset(db, problem)
        entries.recompute(db, problem.slug, extensions.excuse_anew(db, problem))
