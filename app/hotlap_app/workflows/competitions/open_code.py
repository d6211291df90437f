"""Whose code anyone may read."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from hotlap_app.boards import visibility
from hotlap_app.models.accounts import User
from hotlap_app.models.boards import Board, BoardEntry, Kind
from hotlap_app.models.problems import ProblemVersion, PublishedProblem
from hotlap_app.models.submissions import Submission
from hotlap_app.problems import access, competition_rules
from hotlap_app.problems.lookup import IS_RELEASED


def is_open(db: Session, viewer: User | None, submission: Submission) -> bool:
    """Once an organizer opens it: that of each competing entry on a board that the viewer sees."""
    slug = db.get_one(PublishedProblem, submission.problem_id).slug
    problem = competition_rules.find(db, slug)
    if problem is None or not problem.competition.code_is_open or not access.can_see(db, viewer, slug):
        return False
    kinds = set(visibility.kinds_for(problem, organizer=False)) - {Kind.PRACTICE}
    entry = (
        select(BoardEntry.board_id)
        .join(Board)
        .join(ProblemVersion, ProblemVersion.id == Board.problem_version_id)
        .where(Board.competition_id == problem.competition_id, Board.kind.in_(kinds), IS_RELEASED)
        .where(BoardEntry.user_id == submission.user_id, BoardEntry.submission_id == submission.id)
    )
    return db.scalar(entry.limit(1)) is not None
