"""From a problem's deadline to its final standings. The sweep takes one step at a time.

Once every upload that counts is judged and reviewed, each board's leaders are measured again.
"""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, func, literal_column, or_, select, text
from sqlalchemy.orm import Session

from hotlap_app.accounts import audit
from hotlap_app.boards import entries, visibility
from hotlap_app.core import topics
from hotlap_app.core.errors import ConflictError
from hotlap_app.core.time_words import written
from hotlap_app.core.timing_methods import current_method
from hotlap_app.jobs import blocked_reasons, series
from hotlap_app.jobs.quotas import gpu_admission
from hotlap_app.models.accounts import User
from hotlap_app.models.audit import AuditEvent
from hotlap_app.models.boards import IS_OUTDATED, Board, Kind
from hotlap_app.models.competitions import Competition, CompetitionProblem
from hotlap_app.models.discord import unfetched_uploads
from hotlap_app.models.disqualified import CAN_RANK
from hotlap_app.models.jobs import Job, Status
from hotlap_app.models.moderation import IS_FAULT, IS_SUSPECT, IS_UNREVIEWED
from hotlap_app.models.problems import ProblemVersion
from hotlap_app.models.rejudges import open_for
from hotlap_app.models.submissions import Submission, is_in_time
from hotlap_app.problems import competition_rules, extensions
from hotlap_app.problems import lookup as problems
from hotlap_app.workflows.competitions import remeasuring
from hotlap_protocol.plaintext.timing import describe_retiming
from hotlap_protocol.report import Mode

_MAX_LISTED = 20
_GRACE = timedelta(seconds=3)
"""For an upload that came in time and has not reached `hold_for` yet."""
_SETTLE = "competition.settle"
_INTAKE = "hotlap.intake.{}"
_HOLD = text("SELECT pg_advisory_xact_lock_shared(hashtextextended(:name, 0)), clock_timestamp()")


def due(db: Session) -> Sequence[str]:
    deadline = func.coalesce(CompetitionProblem.own_deadline, Competition.deadline)
    unsettled = (
        select(CompetitionProblem.slug).join(Competition).where(CompetitionProblem.settled_at.is_(None))
    )
    return db.scalars(unsettled.where(deadline + _GRACE <= func.now())).all()


def advance(db: Session, slug: str) -> None:
    problem = _locked(db, slug)
    if problem is None or problem.settled_at or not problem.is_over:
        return
    if any(board.method != current_method(board.hardware) for board in final_boards(db, problem)):
        reset(db, problem)  # it began before an upgrade
    if not db.scalar(select(func.pg_try_advisory_xact_lock(_intake_key(slug)))) or _awaited(db, problem):
        return
    boards = _prepare(db, problem)
    if all([remeasuring.advance(db, problem, board) for board in boards]):  # noqa: C419 (each takes its step)
        _settle(db, problem, None)


def hold_for(db: Session, problem: CompetitionProblem, upload: Submission) -> None:
    """Keep the close from ending without a new upload that counts, however long that takes to store.

    A close that has ended by itself since the upload came begins anew.
    """
    if upload.mode is not Mode.RANKED or not problem.counts(upload):
        return
    if db.execute(_HOLD, {"name": _INTAKE.format(problem.slug)}).one()[1] < problem.deadline:
        return
    fresh = _locked(db, problem.slug)
    if fresh is not None and fresh.settled_at and not _was_settled_by_hand(db, fresh):
        reset(db, fresh)
        reason = f"Submission {upload.id} came before the deadline, and was stored after the close."
        _record(db, None, "competition.remeasure", fresh, reason)


def status(db: Session, problem: CompetitionProblem) -> list[str]:
    """What the close is doing or waiting for, in words for organizers."""
    if problem.settled_at or not problem.is_over:
        return []
    if awaited := _awaited(db, problem):
        return [awaited]
    lines = []
    for board in final_boards(db, problem):
        if (running := remeasuring.running(db, board)) and series.awaits_rental(db, board.hardware):
            blocked = blocked_reasons.in_words(db, [board.hardware])
            why = blocked[0] if blocked else blocked_reasons.starting(board.hardware)
            lines.append(f"Waiting to measure the leaders. {why}")
        elif running and running.worker_id is None:
            lines.append(f"Waiting for a live {board.hardware} worker to measure the leaders.")
        elif running:
            done, total = series.progress(db, running)
            lines.append(f"Measuring the leaders on {board.hardware}: {done} of {total} runs are done.")
        elif stuck := remeasuring.stuck(db, problem, board):
            lines.append(
                f"Hotlap failed twice to judge submission {listed(stuck)} on {board.hardware}. "
                "Mend the cause and measure again, disqualify it, or settle the standings as they are."
            )
    return lines or ["The close takes its next step in a few seconds."]


def measure_again(db: Session, organizer: User, problem: CompetitionProblem, reason: str) -> None:
    """Discard the final standings, or the close so far, and begin it anew."""
    reason = audit.checked_reason(reason)
    problem = _locked_and_over(db, problem)
    reset(db, problem)
    _record(db, organizer, "competition.remeasure", problem, reason)


def settle_now(db: Session, organizer: User, problem: CompetitionProblem, reason: str) -> None:
    """Wait for no more results. A board whose leaders were not all measured again keeps its earlier times."""
    reason = audit.checked_reason(reason)
    problem = _locked_and_over(db, problem)
    if problem.settled_at:
        raise ConflictError(f"The standings of {problem.slug} are final already.", code="already_final")
    for board in _prepare(db, problem):
        remeasuring.stop(db, problem, board)
    _settle(db, problem, organizer, reason)


def reset(db: Session, problem: CompetitionProblem) -> None:
    """The caller holds the problem's lock. The runs of earlier series stay stored."""
    for board in final_boards(db, problem):
        if running := remeasuring.running(db, board):
            series.cancel(db, running)
        db.execute(delete(Board).where(Board.id == board.id))
    if problem.settled_at:
        topics.announce(db, topics.problem(problem.slug))
    problem.settled_at = problem.final_version = None


def final_boards(db: Session, problem: CompetitionProblem) -> list[Board]:
    if problem.final_version is None:
        return []
    return visibility.usual_boards(visibility.boards_of(db, problem, problem.final_version), Kind.FINAL)


def competing(db: Session, problem: CompetitionProblem, version: ProblemVersion) -> list[ColumnElement[bool]]:
    """Conditions on a `Submission` whose result would count."""
    return [
        Submission.problem_id == version.problem_id,
        Submission.competition_id == problem.competition_id,
        Submission.mode == Mode.RANKED,
        is_in_time(problem.deadline),
        Submission.hardware.in_(competition_rules.offered(db, version)),
        ~Submission.by_organizer,
        CAN_RANK,
    ]


def listed(ids: Sequence[int]) -> str:
    more = f" and {len(ids) - _MAX_LISTED:,} more" if len(ids) > _MAX_LISTED else ""
    return ", ".join(map(str, ids[:_MAX_LISTED])) + more


def _locked(db: Session, slug: str) -> CompetitionProblem | None:
    """Neither its version nor its boards change until the transaction ends."""
    problems.lock(db, slug, shared=True)
    entries.lock(db, slug)
    return competition_rules.find(db, slug)


def _intake_key(slug: str) -> ColumnElement[int]:
    return func.hashtextextended(_INTAKE.format(slug), 0)


def _was_settled_by_hand(db: Session, problem: CompetitionProblem) -> bool:
    """An organizer who does so has chosen to wait for nothing more."""
    settlings = select(AuditEvent.actor_id).filter_by(action=_SETTLE, subject=problem.competition.subject)
    ours = settlings.where(AuditEvent.details["problem"].as_string() == problem.slug)
    return db.scalar(ours.order_by(AuditEvent.id.desc()).limit(1)) is not None


def _locked_and_over(db: Session, problem: CompetitionProblem) -> CompetitionProblem:
    fresh = _locked(db, problem.slug)
    if fresh is None or not fresh.is_over:
        raise ConflictError(f"The deadline of {problem.slug} has not passed.", code="not_closed")
    return fresh


def _awaited(db: Session, problem: CompetitionProblem) -> str | None:
    if (version := problems.find(db, problem.slug)) is None:
        return None
    if rejudge := open_for(db, version.problem_id):
        return f"Waiting for rejudge {rejudge.id} to be applied or cancelled."
    last = max(extensions.of(db, problem), key=lambda one: one.until, default=None)
    if last and last.until + _GRACE > problem.now:
        until = written(last.until, problem.competition.timezone)
        return f"Waiting for {last.user.name}, who has extra time until {until}."
    end = max(problem.deadline, last.until) if last else problem.deadline
    if unfetched := unfetched_uploads(db, end):  # asked first, since they become jobs
        return f"Waiting for Discord to hand over uploads from before the deadline: {unfetched:,} left."
    outdated = select(Board).where(IS_OUTDATED, Board.hardware.in_(competition_rules.offered(db, version)))
    ours = {"problem_version_id": version.boards_id, "competition_id": problem.competition_id}
    if board := db.scalar(outdated.filter_by(**ours, kind=Kind.LIVE).order_by(Board.id).limit(1)):
        progress = describe_retiming(board.retiming.model_dump()) if board.retiming else ""
        return f"Waiting for the {board.hardware} board to switch to a new timing method. {progress}".strip()
    # Written so that the indexes of waiting and of leased jobs serve it.
    unfinished = or_(Job.status == literal_column(f"'{Status.QUEUED}'"), Job.worker_id.is_not(None))
    uploads, held = db.execute(
        select(func.count(), func.count().filter(Job.id.in_(gpu_admission.HELD_JOBS)))
        .select_from(Job)
        .join(Job.submission)
        .where(unfinished, Job.is_current, *competing(db, problem, version))
    ).one()
    if uploads:
        advice = f" Their owners' GPU quotas hold back {held:,}. Raise those, or wait." if held else ""
        return f"Waiting for uploads from before the deadline to be judged: {uploads:,} left.{advice}"
    if unreviewed := _unreviewed(db, problem, version):
        return (
            f"Waiting for an organizer to review submission {listed(unreviewed)}. Each is suspect, or Hotlap "
            "failed to judge it. On its page, judge it again or leave it unranked."
        )
    return None


def _unreviewed(db: Session, problem: CompetitionProblem, version: ProblemVersion) -> Sequence[int]:
    """None of them has a time, so each could change the standings."""
    return db.scalars(
        select(Job.submission_id)
        .join(Job.evaluation)
        .join(Job.submission)
        .join(Job.version)
        .where(Job.is_current, IS_SUSPECT | IS_FAULT, IS_UNREVIEWED)
        .where(func.coalesce(ProblemVersion.continues_id, ProblemVersion.id) == version.boards_id)
        .where(Submission.deleted_at.is_(None), *competing(db, problem, version))
        .order_by(Job.submission_id)
    ).all()


def _prepare(db: Session, problem: CompetitionProblem) -> list[Board]:
    """A final board for each live one of the current version."""
    version = problems.find(db, problem.slug)
    if version is None:
        return []
    if problem.final_version is None or _basis(problem.final_version) != _basis(version):
        reset(db, problem)
        problem.final_version = version
    begun = {board.hardware for board in final_boards(db, problem)}
    for live in visibility.usual_boards(visibility.boards_of(db, problem, version), Kind.LIVE):
        if competition_rules.scores_on(problem, version, live.hardware) and live.hardware not in begun:
            entries.copy(db, live, Kind.FINAL)
    return final_boards(db, problem)


def _basis(version: ProblemVersion) -> tuple[object, ...]:
    """What a close depends on. An edit of the last two keeps the boards."""
    return version.boards_id, version.manifest.hardware, version.manifest.held_out


def _settle(db: Session, problem: CompetitionProblem, organizer: User | None, reason: str = "") -> None:
    problem.settled_at = db.scalars(select(func.clock_timestamp())).one()
    topics.announce(db, topics.problem(problem.slug))
    _record(db, organizer, _SETTLE, problem, reason)


def _record(db: Session, actor: User | None, action: str, problem: CompetitionProblem, reason: str) -> None:
    audit.record(db, actor, action, problem.competition.subject, reason=reason, problem=problem.slug)
