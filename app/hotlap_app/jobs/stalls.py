"""Why jobs do not start, however short the queue. Every channel takes its words from here."""

from collections.abc import Iterable

from sqlalchemy.orm import Session

from hotlap_app.jobs.fleet import Fleet
from hotlap_app.jobs.models import Task
from hotlap_app.jobs.needs import Needs
from hotlap_app.pauses import service as pauses
from hotlap_app.pauses.models import Activity
from hotlap_app.quotas import accounts, budget, gate
from hotlap_app.quotas.rules import Rules
from hotlap_protocol.hardware import CPU
from hotlap_protocol.replies.submissions import Cause, Stall

_RESETS = "It starts again at 00:00 UTC."


def of_hardware(db: Session, names: Iterable[str], fleet: Fleet | None = None) -> dict[str, Stall]:
    """For those of the types on which nothing starts."""
    names, fleet = list(names), fleet or Fleet.read(db)
    pause = pauses.notice(db, Activity.DISPATCH)
    is_spent = any(name != CPU for name in names) and budget.read(db).is_spent
    stalls = {}
    for name in names:
        reasons = {
            Cause.NO_WORKER: fleet.absence(name),
            Cause.BUDGET: is_spent and name != CPU and f"The site's GPU budget for today is spent. {_RESETS}",
            Cause.PAUSED: pause and (pause if pause.endswith((".", "!", "?")) else f"{pause}."),
        }
        if found := {cause: text for cause, text in reasons.items() if text}:
            stalls[name] = Stall(cause=next(iter(found)), message=" ".join(found.values()))
    return stalls


def in_words(db: Session, names: Iterable[str]) -> list[str]:
    """Each different message once."""
    return list(dict.fromkeys(stall.message for stall in of_hardware(db, names).values()))


def of_kind(db: Session, fleet: Fleet, hardware: str, needs: Needs) -> Stall | None:
    """Also where the live workers are not those that it needs."""
    if stall := of_hardware(db, [hardware], fleet).get(hardware):
        return stall
    if fleet.has_live_taker(hardware, needs):
        return None
    if not fleet.takers(hardware, needs) and fleet.can_judge(hardware, needs):
        return Stall(cause=Cause.NO_WORKER, message="No builder that can compile it is running.")
    lack = fleet.obstacle(hardware, needs) or f"No {hardware} worker that can judge it is live."
    return Stall(cause=Cause.NO_WORKER, message=lack)


def of_task(db: Session, fleet: Fleet, task: Task) -> Stall | None:
    """Also where its owner's quota is spent."""
    if (stall := of_kind(db, fleet, task.hardware, task.needs)) or task.hardware == CPU:
        return stall
    full = gate.full_meter(db, task, Rules.read(db, task.user_id))
    if full and full.is_spent:
        return Stall(cause=Cause.QUOTA, message=f"{accounts.spent(full)} {_RESETS}")
    return None
