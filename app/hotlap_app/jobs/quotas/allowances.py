"""What a competitor has left."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from hotlap_app.jobs.quotas import usage
from hotlap_app.jobs.quotas.headroom import QuotaAccount
from hotlap_app.jobs.quotas.rules import Rules, meter
from hotlap_app.models.accounts import User
from hotlap_app.models.competitions import Competition, Phase, TeamMember
from hotlap_app.problems import access, team_membership
from hotlap_protocol.replies.quotas import Allowance, Allowances


def of(db: Session, user: User) -> Allowances:
    """The general allowance, then one for each competition in which theirs differs."""
    rules = Rules.read(db, user.id)
    differing = {competition_id for _, _, competition_id in rules.amounts}
    with_team = set(db.scalars(select(TeamMember.competition_id).where(TeamMember.user_id == user.id)))
    competitions = [
        competition
        for competition in access.competitions(db, user)
        if competition.id in differing | with_team and not user.is_organizer
    ]
    competitions.sort(key=lambda competition: competition.phase is Phase.FINAL)
    return Allowances(
        resets_at=usage.midnight(db)[0],
        allowances=[_allowance(db, rules, user, competition) for competition in (None, *competitions)],
    )


def _allowance(db: Session, rules: Rules, user: User, competition: Competition | None) -> Allowance:
    account = QuotaAccount.read(db, user.id, competition.id if competition else None)
    meters = account.meters(db, rules, account.quotas)
    if user.is_organizer:
        meters = [meter(one.quota, None, one.used, one.reserved) for one in meters]
    team = team_membership.team_of(db, competition.id, user) if competition else None
    return Allowance(
        competition=competition.slug if competition else None, team=team.name if team else None, meters=meters
    )
