"""The site's GPU seconds of today."""

from sqlalchemy import text
from sqlalchemy.orm import Session

from hotlap_app.jobs.quotas.rules import Rules, meter
from hotlap_app.jobs.quotas.usage import TODAY
from hotlap_protocol.replies.quotas import Meter, Quota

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


def has_spare(budget: Meter) -> bool:
    """Measuring again by a new timing method stops at half, so that it cannot use up what uploads need."""
    return budget.limit is None or budget.used + budget.reserved < budget.limit / 2
