"""Checks of problems on workers: those of drafts, and the measuring of what was published without one."""

from collections import Counter
from datetime import timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from hotlap_app.core.timing_methods import method_of
from hotlap_app.jobs import queue
from hotlap_app.jobs.eligibility import WorkerPool
from hotlap_app.models.job_requirements import Needs
from hotlap_app.models.jobs import Attempt, Check, Job, Priority, Status
from hotlap_app.models.problems import Content, Draft, DraftState, ProblemVersion
from hotlap_app.problems import lookup as problems

_TIMES_TO_GIVE_WAY = 5
"""After that a measurement runs to its end, or a busy site would never get one."""


def latest(db: Session, problem: Content, *, whole: bool) -> dict[str, Check]:
    """By hardware type. `whole` leaves out those that only measured."""
    checks = select(Check).where(Check.subject == problem.subject, Check.status != Status.CANCELLED)
    if whole:
        checks = checks.where(~Check.measures_only)
    return {check.hardware: check for check in db.scalars(checks.order_by(Check.id))}


def start(db: Session, problem: Draft | ProblemVersion, *, again: bool = False) -> None:
    """Check it on each of its hardware types, unless that is under way or, without `again`, done."""
    known = latest(db, problem, whole=True)
    for hardware in sorted(filter(problem.manifest.allows, WorkerPool.read(db).hardware_types())):
        if hardware not in known or (again and known[hardware].has_ended):
            _add(db, problem, hardware, Priority.URGENT, Needs(), measures_only=False)


def catch_up(db: Session) -> None:
    """Check open drafts on the hardware that has joined since their upload."""
    drafts = select(Draft).filter_by(state=DraftState.OPEN).with_for_update(skip_locked=True, key_share=True)
    for draft in db.scalars(drafts).all():
        start(db, draft)


def measure(db: Session, rest_seconds: float) -> None:
    """Time the references that have no time by the current method, unless the hardware just gave way."""
    if not db.scalar(select(func.pg_try_advisory_xact_lock(func.hashtext("hotlap.measure")))):
        return
    versions = {version.subject: version for version in problems.current_versions(db)}
    is_outdated = (Check.status == Status.DONE) & Check.method.is_distinct_from(method_of(Check.hardware))
    past = select(Check.subject, Check.hardware, Check.status, is_outdated).where(Check.subject.in_(versions))
    rows = db.execute(past).all()
    outdated = {(subject, name) for subject, name, _, is_old in rows if is_old}
    seen = Counter(
        (subject, name, status is Status.CANCELLED) for subject, name, status, old in rows if not old
    )
    gave_way = (
        select(Check.hardware)
        .join(Check.attempts)
        .where(Check.subject.in_(versions), Check.measures_only, Check.status == Status.CANCELLED)
        .where(Attempt.ended_at > func.now() - timedelta(seconds=rest_seconds))
    )
    rested = WorkerPool.read(db).hardware_types().difference(db.scalars(gave_way))
    owed = {
        subject: {name for name in rested if version.manifest.allows(name) and not seen[subject, name, False]}
        for subject, version in versions.items()
    }
    for version in sorted(
        (versions[subject] for subject in owed if owed[subject]), key=lambda one: not _is_used(db, one)
    ):
        for hardware in owed[version.subject]:
            is_overdue = seen[version.subject, hardware, True] >= _TIMES_TO_GIVE_WAY
            priority = Priority.LOW if is_overdue else Priority.IDLE
            needs = Needs(retimes=(version.subject, hardware) in outdated)
            _add(db, version, hardware, priority, needs, measures_only=True)


def _is_used(db: Session, version: ProblemVersion) -> bool:
    return db.scalar(select(Job.id).where(Job.problem_version_id == version.id).limit(1)) is not None


def _add(
    db: Session,
    problem: Draft | ProblemVersion,
    hardware: str,
    priority: Priority,
    needs: Needs,
    *,
    measures_only: bool,
) -> None:
    check = Check(
        hardware=hardware,
        priority=priority,
        needs=needs,
        subject=problem.subject,
        measures_only=measures_only,
        draft=problem if isinstance(problem, Draft) else None,
        checked_version=problem if isinstance(problem, ProblemVersion) else None,
    )
    db.add(check)
    queue.offer(db, check)
