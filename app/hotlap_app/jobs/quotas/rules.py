"""Which value of a quota holds: the user's own, else the competition's, else the site's, else the default."""

from dataclasses import dataclass
from typing import Self

from sqlalchemy import bindparam, or_, select
from sqlalchemy.orm import Session

from hotlap_app.models.quotas import Setting
from hotlap_protocol.replies.quotas import Meter, Quota

MAX_AMOUNT = 10**9
DEFAULTS = {
    Quota.USER_WAITING: 100,
    Quota.USER_SUBMISSIONS: 1000,
    Quota.USER_GPU_SECONDS: 2 * 3600,
    Quota.TEAM_WAITING: 200,
    Quota.TEAM_SUBMISSIONS: 2000,
    Quota.TEAM_GPU_SECONDS: 4 * 3600,
    Quota.SITE_GPU_SECONDS: 24 * 3600,
}
TITLES = {
    Quota.USER_WAITING: "Unfinished submissions",
    Quota.USER_SUBMISSIONS: "Submissions a day",
    Quota.USER_GPU_SECONDS: "GPU seconds a day",
    Quota.TEAM_WAITING: "A team's unfinished submissions",
    Quota.TEAM_SUBMISSIONS: "A team's submissions a day",
    Quota.TEAM_GPU_SECONDS: "A team's GPU seconds a day",
    Quota.SITE_GPU_SECONDS: "The site's GPU seconds a day",
}
OF_USERS = (Quota.USER_WAITING, Quota.USER_SUBMISSIONS, Quota.USER_GPU_SECONDS)
OF_TEAMS = (Quota.TEAM_WAITING, Quota.TEAM_SUBMISSIONS, Quota.TEAM_GPU_SECONDS)

_SETTINGS = select(Setting.quota, Setting.user_id, Setting.competition_id, Setting.amount).where(
    or_(Setting.user_id.is_(None), Setting.user_id == bindparam("user"))
)


@dataclass(frozen=True)
class Rules:
    """The settings that can bear on one user."""

    user_id: int | None
    amounts: dict[tuple[Quota, int | None, int | None], int | None]
    """By quota, user and competition."""

    @classmethod
    def read(cls, db: Session, user_id: int | None = None) -> Self:
        rows = db.execute(_SETTINGS, {"user": user_id})
        return cls(user_id, {(quota, user, competition): amount for quota, user, competition, amount in rows})

    def limit(self, quota: Quota, competition_id: int | None = None) -> int | None:
        own = [(quota, self.user_id, None)] if self.user_id else []
        for key in (*own, (quota, None, competition_id), (quota, None, None)):
            if key in self.amounts:
                return self.amounts[key]
        return DEFAULTS[quota]

    def pool(self, quota: Quota, competition_id: int | None) -> int | None:
        """A competition that sets a quota counts its use apart. All other use is counted together."""
        return competition_id if (quota, None, competition_id) in self.amounts else None


def meter(quota: Quota, limit: int | None, used: float, reserved: float = 0) -> Meter:
    used = max(0, round(used, 1))
    left = None if limit is None else max(0, round(limit - used, 1))
    return Meter(quota=quota, title=TITLES[quota], used=used, reserved=reserved, limit=limit, left=left)
