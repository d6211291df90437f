"""Whether a run may start on a GPU.

Each run in progress reserves the most that it may take, and another starts only while the used and reserved
seconds are below every limit. So none is passed by as much as one reservation, on any number of GPUs.
"""

from datetime import timedelta

from sqlalchemy import column, text
from sqlalchemy.orm import Session

from hotlap_app.jobs.models import Job, Task
from hotlap_app.quotas import budget
from hotlap_app.quotas.accounts import GPU_SECONDS, Account
from hotlap_app.quotas.ledger import MIDNIGHT
from hotlap_app.quotas.rules import Rules
from hotlap_protocol.job import CheckJob, Claim
from hotlap_protocol.replies.quotas import Meter, Quota

IS_NOT_HELD = """(
    hardware = 'cpu' OR (coalesce(user_id, 0), coalesce(competition_id, 0)) NOT IN (
        SELECT user_id, coalesce(competition_id, 0) FROM quota_holds WHERE until > now()
    )
)"""
"""A condition on `jobs`."""
HELD_JOBS = text(f"SELECT id FROM jobs WHERE status = 'queued' AND NOT {IS_NOT_HELD}").columns(column("id"))

_START_SECONDS = 60
_SPENT_HOLD, _PROMISED_HOLD = timedelta(minutes=5), timedelta(seconds=10)
"""The end of a run and a change of quotas lift a hold at once. These are for all else, such as a new team."""
_LOCK = text("SELECT pg_advisory_xact_lock(hashtext('hotlap.gpus'))")
_HOLD = text(f"""
    INSERT INTO quota_holds (user_id, competition_id, until)
    VALUES (:user, :competition, least(now() + :span, {MIDNIGHT}))
""")


class Gate:
    """For one waiting job. Where any limit is on, claims of GPUs take turns from here to their commit."""

    def __init__(self, db: Session, task: Task) -> None:
        self._db, self._task, self._rules = db, task, Rules.read(db, task.user_id)
        quotas = (Quota.SITE_GPU_SECONDS, *GPU_SECONDS)
        self._is_off = all(self._rules.limit(quota, task.competition_id) is None for quota in quotas)
        if not self._is_off:
            db.execute(_LOCK)

    def is_shut(self) -> bool:
        """For everyone."""
        return not self._is_off and budget.read(self._db, self._rules).is_promised

    def holds_back(self) -> bool:
        """If so, claims pass over its owner's jobs for a while."""
        if self._is_off or (full := full_meter(self._db, self._task, self._rules)) is None:
            return False
        whose = {"user": self._task.user_id, "competition": self._task.competition_id}
        self._db.execute(_HOLD, whose | {"span": _SPENT_HOLD if full.is_spent else _PROMISED_HOLD})
        return True


def full_meter(db: Session, task: Task, rules: Rules) -> Meter | None:
    """Its owner's or their team's GPU quota, if that has no room for it."""
    if task.user_id is None:
        return None
    meters = Account.read(db, task.user_id, task.competition_id).limited(db, rules, GPU_SECONDS)
    full = max((one for one in meters if one.is_promised), key=lambda one: one.is_spent, default=None)
    return None if full and isinstance(task, Job) and task.submission.user.is_organizer else full


def reservation(claim: Claim) -> float:
    """The sum of the problem's time limits. A check also judges the reference and each solution."""
    limits = claim.problem.manifest.limits
    phases = (limits.build_seconds, limits.compile_seconds, limits.prepare_seconds, limits.test_seconds)
    one_run = _START_SECONDS + sum(phases) + limits.benchmark_seconds + limits.check_seconds
    return one_run * (2 + len(claim.problem.solutions.files)) if isinstance(claim, CheckJob) else one_run
