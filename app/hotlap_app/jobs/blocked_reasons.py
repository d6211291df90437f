"""Why jobs do not start, however short the queue. Every channel takes its words from here."""

from collections.abc import Collection

from sqlalchemy.orm import Session

from hotlap_app.accounts import pauses
from hotlap_app.jobs.eligibility import WorkerPool
from hotlap_app.jobs.quotas import budget
from hotlap_app.jobs.quotas.gpu_admission import QuotaHeadroom
from hotlap_app.jobs.quotas.headroom import spent
from hotlap_app.models.job_requirements import Needs
from hotlap_app.models.jobs import Task
from hotlap_app.models.pauses import Activity
from hotlap_protocol.hardware import CPU
from hotlap_protocol.replies.quotas import Meter, Quota
from hotlap_protocol.replies.submissions import BlockedReason, Cause

_RESETS = "It starts again at 00:00 UTC."
_SPENT = f"The site's GPU budget for today is spent. {_RESETS}"
_KEPT = f"The rest of the site's GPU budget for today is kept for {{}}. {_RESETS}"


def of_hardware(db: Session, names: Collection[str]) -> dict[str, BlockedReason]:
    """For those of the types on which nothing starts."""
    return _of_hardware(db, names, budget.read(db) if set(names) - {CPU} else None)


def in_words(db: Session, names: Collection[str]) -> list[str]:
    """Each different message once."""
    return list(dict.fromkeys(blocked.message for blocked in of_hardware(db, names).values()))


def of_kind(db: Session, hardware: str, needs: Needs) -> BlockedReason | None:
    """Also where the live workers are not those that it needs."""
    return _of_kind(db, hardware, needs, None if hardware == CPU else budget.read(db))


def of_task(db: Session, task: Task, headroom: QuotaHeadroom) -> BlockedReason | None:
    """Also where its owner's quota is spent."""
    blocked = _of_kind(db, task.hardware, task.needs, headroom.budget)
    if blocked is None and headroom.full and headroom.full.is_spent:
        if headroom.full.quota is Quota.SITE_GPU_SECONDS:
            little = f"those who have used less than {budget.LITTLE_SECONDS} GPU seconds"
            return BlockedReason(cause=Cause.BUDGET, message=_KEPT.format(little))
        return BlockedReason(cause=Cause.QUOTA, message=f"{spent(headroom.full)} {_RESETS}")
    return blocked


def _of_hardware(db: Session, names: Collection[str], left: Meter | None) -> dict[str, BlockedReason]:
    """`left` is the site's GPU budget, or None where that limits nothing."""
    pause, by_name = pauses.notice(db, Activity.DISPATCH), {}
    for name in names:
        reasons = {
            Cause.NO_WORKER: WorkerPool.read(db).absence(name),
            Cause.BUDGET: _shortage(left) if left and name != CPU else None,
            Cause.PAUSED: pause and (pause if pause.endswith((".", "!", "?")) else f"{pause}."),
        }
        if found := {cause: text for cause, text in reasons.items() if text}:
            by_name[name] = BlockedReason(cause=next(iter(found)), message=" ".join(found.values()))
    return by_name


def _shortage(left: Meter) -> str | None:
    if left.is_spent:
        return _SPENT
    is_kept = budget.share(left, budget.FOR_ALL_BUT_URGENT).is_spent
    return _KEPT.format("final measurements and checks of problems") if is_kept else None


def _of_kind(db: Session, hardware: str, needs: Needs, left: Meter | None) -> BlockedReason | None:
    if blocked := _of_hardware(db, [hardware], left).get(hardware):
        return blocked
    pool = WorkerPool.read(db)
    if pool.has_live_worker(hardware, needs):
        is_kept = needs.retimes and left is not None and not budget.has_spare(left)
        return BlockedReason(cause=Cause.BUDGET, message=_KEPT.format("uploads")) if is_kept else None
    if not pool.eligible(hardware, needs) and pool.can_judge(hardware, needs):
        return BlockedReason(cause=Cause.NO_WORKER, message="No builder that can compile it is running.")
    lack = pool.obstacle(hardware, needs) or f"No {hardware} worker that can judge it is live."
    return BlockedReason(cause=Cause.NO_WORKER, message=lack)
