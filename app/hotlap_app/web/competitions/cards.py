"""Competitions in short, for the home page and their list."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy.orm import Session

from hotlap_app.models.accounts import User
from hotlap_app.models.competitions import Competition, Phase
from hotlap_app.problems import access
from hotlap_app.workflows.competitions import standings, summaries

_LEADERS = 3
_ORDER = (Phase.OPEN, Phase.CLOSING, Phase.UPCOMING, Phase.FINAL)


class Card(NamedTuple):
    competition: summaries.Summary
    problems: int
    is_frozen: bool
    standings: standings.Standings


def of(db: Session, viewer: User | None, competitions: Iterable[Competition]) -> list[Card]:
    """The open ones first, by deadline. Last come the finished ones, the latest first."""

    def card(competition: Competition) -> Card:
        problems = access.problems_of(competition, viewer)
        leaders = standings.read(db, viewer, competition, limit=_LEADERS)
        is_frozen = any(problem.is_frozen for problem in problems)
        return Card(summaries.summary(competition), len(problems), is_frozen, leaders)

    def place(competition: Competition) -> tuple[int, float]:
        deadline = competition.last_deadline.timestamp()
        return _ORDER.index(competition.phase), -deadline if competition.phase is Phase.FINAL else deadline

    return [card(competition) for competition in sorted(competitions, key=place)]
