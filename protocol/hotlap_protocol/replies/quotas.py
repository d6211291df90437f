"""Quotas, and what is left of them."""

from datetime import datetime
from enum import StrEnum

from hotlap_protocol.base import Model


class Quota(StrEnum):
    USER_WAITING = "user_waiting"
    USER_SUBMISSIONS = "user_submissions"
    USER_GPU_SECONDS = "user_gpu_seconds"
    TEAM_WAITING = "team_waiting"
    TEAM_SUBMISSIONS = "team_submissions"
    TEAM_GPU_SECONDS = "team_gpu_seconds"
    SITE_GPU_SECONDS = "site_gpu_seconds"


class Meter(Model):
    """`limit` and `left` are null where the quota is off. `reserved` is set aside for runs in progress."""

    quota: Quota
    title: str
    used: float
    reserved: float = 0
    limit: int | None
    left: float | None

    @property
    def is_spent(self) -> bool:
        return self.left == 0

    @property
    def is_promised(self) -> bool:
        """Whether the runs in progress may take all that is left."""
        return self.left is not None and self.reserved >= self.left


class Allowance(Model):
    """What holds for uploads to a competition, or with none named, to the other problems."""

    competition: str | None = None
    team: str | None = None
    meters: list[Meter]


class Allowances(Model):
    """The daily counts start again at `resets_at`."""

    resets_at: datetime
    allowances: list[Allowance]
