"""Why jobs do not start, however short the queue. Every channel takes its words from here."""

from collections.abc import Collection

from sqlalchemy.orm import Session

from hotlap_app.accounts import pauses
from hotlap_app.jobs.eligibility import Fleet
from hotlap_app.jobs.quotas import budget, headroom
from hotlap_app.jobs.quotas.gpu_admission import Room
from hotlap_app.models.job_requirements import Needs
from hotlap_app.models.jobs import Task
from hotlap_app.models.pauses import Activity
from hotlap_protocol.hardware import CPU
from hotlap_protocol.replies.quotas import Meter
from hotlap_protocol.replies.submissions import Cause, Stall

_RESETS = "It starts again at 00:00 UTC."
_SPENT = f"The site's GPU budget for today is spent. {_RESETS}"
_KEPT = f"The rest of the site's GPU budget for today is kept for uploads. {_RESETS}"


def of_hardware(db: Session, names: Collection[str]) -> dict[str, Stall]:
    """For those of the types on which nothing starts."""
    return _of_hardware(db, names, budget.read(db) if set(names) - {CPU} else None)


def in_words(db: Session, names: Collection[str]) -> list[str]:
    """Each different message once."""
    return list(dict.fromkeys(stall.message for stall in of_hardware(db, names).values()))


def of_kind(db: Session, hardware: str, needs: Needs) -> Stall | None:
    """Also where the live workers are not those that it needs."""
    return _of_kind(db, hardware, needs, None if hardware == CPU else budget.read(db))


def of_task(db: Session, task: Task, room: Room) -> Stall | None:
    """Also where its owner's quota is spent."""
    stall = _of_kind(db, task.hardware, task.needs, room.budget)
    if stall is None and room.full and room.full.is_spent:
        return Stall(cause=Cause.QUOTA, message=f"{headroom.spent(room.full)} {_RESETS}")
    return stall


def _of_hardware(db: Session, names: Collection[str], left: Meter | None) -> dict[str, Stall]:
    """`left` is the site's GPU budget, or None where that limits nothing."""
    pause, stalls = pauses.notice(db, Activity.DISPATCH), {}
    for name in names:
        reasons = {
            Cause.NO_WORKER: Fleet.read(db).absence(name),
            Cause.BUDGET: _SPENT if left and left.is_spent and name != CPU else None,
            Cause.PAUSED: pause and (pause if pause.endswith((".", "!", "?")) else f"{pause}."),
        }
        if found := {cause: text for cause, text in reasons.items() if text}:
            stalls[name] = Stall(cause=next(iter(found)), message=" ".join(found.values()))
    return stalls


def _of_kind(db: Session, hardware: str, needs: Needs, left: Meter | None) -> Stall | None:
    if stall := _of_hardware(db, [hardware], left).get(hardware):
        return stall
    fleet = Fleet.read(db)
    if fleet.has_live_taker(hardware, needs):
        is_kept = needs.retimes and left is not None and not budget.has_spare(left)
        return Stall(cause=Cause.BUDGET, message=_KEPT) if is_kept else None
    if not fleet.takers(hardware, needs) and fleet.can_judge(hardware, needs):
        return Stall(cause=Cause.NO_WORKER, message="No builder that can compile it is running.")
    lack = fleet.obstacle(hardware, needs) or f"No {hardware} worker that can judge it is live."
    return Stall(cause=Cause.NO_WORKER, message=lack)
