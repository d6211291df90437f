"""The site's GPU seconds of today, and how far into them each kind of work may go."""

import math

from sqlalchemy import text
from sqlalchemy.orm import Session

from hotlap_app.jobs.quotas.rules import Rules, meter
from hotlap_app.jobs.quotas.usage import TODAY
from hotlap_protocol.replies.quotas import Meter, Quota

FOR_RETIMING, FOR_HEAVY_USERS, FOR_ALL_BUT_URGENT = 0.5, 0.7, 0.9
"""Anyone can make accounts, so users' quotas alone would leave nothing for others, or for a close."""
LITTLE_SECONDS = 300

_USERS_USE = text(f"""
    SELECT
        (SELECT coalesce(sum(gpu_seconds + forgiven_seconds), 0) FROM quota_use
            WHERE day = {TODAY} AND user_id = :user)
        + (SELECT coalesce(sum(reserved_seconds), 0) FROM jobs
            WHERE worker_id IS NOT NULL AND user_id = :user)
""")
# One statement, so that a run that ends meanwhile is in exactly one of the sums.
_USE = text(f"""
    SELECT
        (SELECT coalesce(sum(gpu_seconds), 0) FROM quota_use WHERE day = {TODAY} AND user_id IS NULL),
        (SELECT coalesce(sum(reserved_seconds), 0) FROM jobs WHERE worker_id IS NOT NULL)
""")


def read(db: Session, rules: Rules | None = None) -> Meter:
    used, reserved = db.execute(_USE).one()
    limit = (rules or Rules.read(db)).limit(Quota.SITE_GPU_SECONDS)
    return meter(Quota.SITE_GPU_SECONDS, limit, used, reserved)


def share(budget: Meter, part: float) -> Meter:
    """As it is for work that may start only until that part of it is taken."""
    limit = None if budget.limit is None else math.ceil(part * budget.limit)
    return meter(budget.quota, limit, budget.used, budget.reserved)


def has_spare(budget: Meter) -> bool:
    return not share(budget, FOR_RETIMING).is_promised


def has_used_little(db: Session, user_id: int) -> bool:
    return bool(db.scalar(_USERS_USE, {"user": user_id}) < LITTLE_SECONDS)
