"""Moving boards to a new timing method. The sweep takes one step at a time.

A board of an earlier method stays in view while each submission that counts for it is measured again. Those
results fill the new method's board as any result does. Once all are in, they stand and the old board is
replaced, in one transaction.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime

from sqlalchemy import ARRAY, BigInteger, ColumnElement, any_, literal, select, update
from sqlalchemy.orm import Session

from hotlap_app.accounts import audit
from hotlap_app.boards import entries, visibility
from hotlap_app.core import topics
from hotlap_app.core.timing_methods import current_method
from hotlap_app.jobs import blocked_reasons, leases, queue
from hotlap_app.models.boards import Board, Kind
from hotlap_app.models.jobs import Job, Purpose, Status
from hotlap_app.problems import competition_rules
from hotlap_app.problems import lookup as problems
from hotlap_app.workflows.rejudges import outdated
from hotlap_app.workflows.rejudges.outdated import Backlog, BoardGroup, OutdatedResult
from hotlap_protocol.replies.boards import Retiming

_MAX_LISTED = 20


def advance(db: Session, key: BoardGroup) -> None:
    """While its jobs run, it only counts them, and takes no lock that would hold up their reports."""
    boards, owed = outdated.boards(db, key), None
    if outdated.is_open(db, key):
        is_queued = all(board.queued_for == current_method(key.hardware) for board in boards)
        owed = outdated.owed(db, key) if is_queued else None
        if not (owed and owed.unfinished):
            owed = _step(db, key)
    elif any(board.retiming for board in boards):
        owed = _step(db, key)
    _store_progress(db, key, owed)


def _step(db: Session, key: BoardGroup) -> Backlog | None:
    """Queue what is missing, and switch if nothing is. Return what the board in view still waits for."""
    problems.lock(db, key.slug, shared=True)
    entries.lock(db, key.slug)
    boards, is_open, method = (
        outdated.boards(db, key),
        outdated.is_open(db, key),
        current_method(key.hardware),
    )
    owed = outdated.owed(db, key) if is_open else Backlog()
    _cancel_all_but(db, key, owed.unfinished)
    for board in boards:
        board.queued_for = method if is_open else None
    if not is_open:
        return None
    in_view = visibility.usual_method(key.hardware, [board for board in boards if board.kind is key.kind])
    retried = [item for item in owed.void if in_view == method or outdated.has_rested(db, item)]
    if missing := [*owed.unqueued, *retried]:
        db.execute(update(Job).where(_among(item.job_id for item in retried)).values(status=Status.CANCELLED))
        queue.add_again(
            db, _among(item.current_job_id for item in missing), purpose=Purpose.RETIME, retimes=True
        )
        owed = outdated.owed(db, key)
    if in_view != method:
        if len(owed.done) < owed.total:
            return owed
        about = {"hardware": key.hardware, "board": key.kind, "method": method, "submissions": owed.total}
        audit.record(db, None, "board.retime", f"problem {key.slug}", reason=f"It was by {in_view}.", **about)
    _switch(db, key, boards, owed)
    return None


def _switch(db: Session, key: BoardGroup, boards: Sequence[Board], owed: Backlog) -> None:
    """The new jobs become current. One that is unfinished came after the switch, and ranks when it ends."""
    items = [*owed.done, *owed.unfinished]
    # A job that is being reported waits for the lock that we hold, so it is left to the next step.
    new_jobs = select(Job.id).where(_among(item.job_id for item in items))
    free = set(db.scalars(new_jobs.with_for_update(skip_locked=True, key_share=True)))
    earlier = _among(item.current_job_id for item in items if item.job_id in free)
    db.execute(update(Job).where(earlier).values(is_current=False))
    db.execute(update(Job).where(_among(free)).values(is_current=True))
    for board in boards:
        board.is_replaced = board.method != current_method(key.hardware)
        if len(free) < owed.total:
            board.queued_for = None
    topics.announce(db, topics.problem(key.slug))


def _cancel_all_but(db: Session, key: BoardGroup, wanted: Sequence[OutdatedResult]) -> None:
    """Such as a banned user's. One that has begun runs on, since its report needs the lock that we hold."""
    queued = (
        select(Job.id)
        .join(Job.submission)
        .where(queue.IS_QUEUED, Job.purpose == Purpose.RETIME, ~Job.is_current, *outdated.jobs_of(db, key))
    )
    if others := set(db.scalars(queued)).difference(item.job_id for item in wanted):
        free = select(Job.id).where(_among(others), queue.IS_QUEUED)
        leases.cancel(db, _among(db.scalars(free.with_for_update(skip_locked=True, key_share=True))))


def _store_progress(db: Session, key: BoardGroup, owed: Backlog | None) -> None:
    """With each old board, so that reading it costs nothing."""
    competition_problem, blocked = (
        competition_rules.find(db, key.slug),
        _why_blocked(db, key, owed) if owed else None,
    )
    changed = {}
    for board in outdated.boards(db, key):
        progress = None
        if owed and not board.is_replaced and board.method != current_method(key.hardware):
            # A frozen board's figures must not tell of later uploads.
            before = competition_problem.freeze if competition_problem and board.kind is Kind.FROZEN else None
            progress = _progress(key, owed, before, blocked)
        if progress != board.retiming:
            changed[board.id] = progress
    if changed:
        entries.lock(db, key.slug)
        for board in outdated.boards(db, key):
            if board.id in changed:
                board.retiming = None if board.is_replaced else changed[board.id]
                entries.announce(db, competition_problem, [board])


def _progress(key: BoardGroup, owed: Backlog, before: datetime | None, blocked: str | None) -> Retiming:
    shown = Backlog(*([item for item in items if not before or item.uploaded_at < before] for items in owed))
    return Retiming(
        method=current_method(key.hardware),
        total=shown.total,
        done=len(shown.done),
        unjudged=sorted(item.submission_id for item in shown.void)[:_MAX_LISTED],
        waiting=blocked,
    )


def _why_blocked(db: Session, key: BoardGroup, owed: Backlog) -> str | None:
    queued = select(Job.needs).where(_among(item.job_id for item in owed.unfinished), queue.IS_QUEUED)
    found = (
        blocked_reasons.of_kind(db, key.hardware, needs) for needs in db.scalars(queued.distinct()).all()
    )
    return min((blocked.message for blocked in found if blocked), default=None)


def _among(job_ids: Iterable[int | None]) -> ColumnElement[bool]:
    """With one parameter, since they may be very many."""
    return Job.id == any_(literal(list(job_ids), ARRAY(BigInteger)))
