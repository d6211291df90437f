"""Who is on whose team."""

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import ARRAY, BigInteger, any_, bindparam, select
from sqlalchemy.orm import Session

from hotlap_app.models.accounts import User
from hotlap_app.models.competitions import Team, TeamMember

_theirs = select(TeamMember.team_id).where(
    TeamMember.competition_id == bindparam("competition"),
    TeamMember.user_id == any_(bindparam("users", type_=ARRAY(BigInteger))),
)
_TEAMMATES = select(TeamMember.user_id).where(TeamMember.team_id.in_(_theirs))


def team_of(db: Session, competition_id: int, user: User) -> Team | None:
    mine = (TeamMember.competition_id == competition_id, TeamMember.user_id == user.id)
    return db.scalar(select(Team).join(TeamMember, TeamMember.team_id == Team.id).where(*mine))


def with_teammates(db: Session, competition_id: int | None, user_ids: Collection[int]) -> set[int]:
    if competition_id is None:
        return set(user_ids)
    return {*user_ids, *db.scalars(_TEAMMATES, {"competition": competition_id, "users": list(user_ids)})}


def names_by_team(db: Session, team_ids: Collection[int | None]) -> dict[int | None, list[str]]:
    """Empty for any other key. A banned member is left out."""
    names: dict[int | None, list[str]] = defaultdict(list)
    if wanted := set(team_ids) - {None}:
        members = select(TeamMember.team_id, User.name).join(User).where(User.ban_reason.is_(None))
        for team_id, name in db.execute(members.where(TeamMember.team_id.in_(wanted)).order_by(User.name)):
            names[team_id].append(name)
    return names
