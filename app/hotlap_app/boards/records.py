"""The record over time. It is worked out from the results that count today, so it follows moderation."""

from sqlalchemy import ColumnElement, case, func, or_, select
from sqlalchemy.orm import Session

from hotlap_app.accounts.models import User
from hotlap_app.boards import service, views
from hotlap_app.boards.models import Board, Kind, Result
from hotlap_app.boards.views import View
from hotlap_app.competitions import access, rules
from hotlap_app.competitions.models import Team, TeamMember
from hotlap_app.moderation.exclusion import IS_DISQUALIFIED
from hotlap_app.submissions.models import Submission
from hotlap_protocol.replies.boards import RecentRecord, Record

_LATEST: dict[int, tuple[object, list[Record]]] = {}
"""By board: its records, and the state that they hold for."""


def of_board(db: Session, view: View) -> list[Record]:
    """Oldest first. Pooled code has its time of today, at its first upload. The last is the leader's."""
    if view.board is None:
        return []
    records = list(_remembered(db, view, view.board))
    if view.kind is Kind.FINAL and view.contest and view.contest.settled_at:
        last = records[-1] if records else None
        winner = service.leader_of(db, view)
        if winner and last and (winner.submission_id, winner.score) != (last.submission_id, last.score):
            records.append(
                Record(
                    set_at=view.contest.settled_at,
                    name=winner.name,
                    score=winner.score,
                    previous=last.score,
                    submission_id=winner.submission_id,
                    at_close=True,
                )
            )
    return records


def recent(db: Session, viewer: User | None, limit: int) -> list[RecentRecord]:
    """Newest first, from the board that the viewer is shown first of each problem and hardware type."""
    found = [
        RecentRecord(
            **dict(record), problem=version.manifest.slug, title=version.manifest.title, hardware=hardware
        )
        for version in access.current_versions(db, viewer)
        for hardware in rules.offered(db, version)
        for record in of_board(db, views.choose(db, viewer, version, hardware))[-limit:]
    ]
    return sorted(found, key=lambda record: (record.set_at, record.submission_id), reverse=True)[:limit]


def _remembered(db: Session, view: View, board: Board) -> list[Record]:
    """Working them out reads every result of the board."""
    contest = view.contest
    state = board.stamp, contest and (contest.freeze, contest.deadline, contest.settled_at)
    latest = _LATEST.get(board.id)
    if latest is None or latest[0] != state:
        latest = _LATEST[board.id] = state, _by_upload(db, view, board)
    return latest[1]


def _by_upload(db: Session, view: View, board: Board) -> list[Record]:
    in_team = (TeamMember.competition_id == Submission.competition_id) & (TeamMember.user_id == User.id)
    code = func.coalesce(Submission.fingerprint, Submission.bundle_digest)
    pools = (
        select(
            func.min(Submission.id).label("submission_id"),
            func.min(Submission.created_at).label("set_at"),
            TeamMember.team_id,
            func.percentile_cont(0.5).within_group(Result.score).label("score"),
        )
        .join_from(Result, Submission)
        .join(User)
        .outerjoin(TeamMember, in_team)
        .where(Result.problem_version_id == board.problem_version_id, Result.method == board.method)
        .where(Submission.hardware == board.hardware, *_counted(view))
        .where(User.ban_reason.is_(None), ~IS_DISQUALIFIED)
        .group_by(
            *(
                [Submission.id]
                if board.kind is Kind.OPEN
                else [code, case((TeamMember.team_id.is_(None), Submission.user_id))]
            ),
            TeamMember.team_id,
        )
        .having(func.bool_or(Submission.deleted_at.is_(None)))
        .subquery()
    )
    best_before = func.min(pools.c.score).over(
        order_by=(pools.c.set_at, pools.c.submission_id), rows=(None, -1)
    )
    steps = select(pools, best_before.label("previous")).subquery()
    records = (
        select(steps, func.coalesce(Team.name, User.name).label("name"))
        .join_from(steps, Submission, Submission.id == steps.c.submission_id)
        .join(User)
        .outerjoin(Team, Team.id == steps.c.team_id)
        .where(or_(steps.c.previous.is_(None), steps.c.score < steps.c.previous))
        .order_by(steps.c.set_at, steps.c.submission_id)
    )
    return [Record(**row) for row in db.execute(records).mappings()]


def _counted(view: View) -> list[ColumnElement[bool]]:
    """The uploads of that kind of board, as `entries` sorts them."""
    contest = view.contest
    if view.kind is Kind.OPEN or contest is None:
        return [Submission.competition_id.is_(None)]
    competes = (Submission.created_at < contest.deadline) & ~Submission.by_organizer
    conditions = [
        Submission.competition_id == contest.competition_id,
        ~competes if view.kind is Kind.PRACTICE else competes,
    ]
    if view.kind is Kind.FROZEN:
        conditions.append(Submission.created_at < contest.freeze)
    if view.kind is Kind.FINAL:
        conditions.append(Result.entered_at <= contest.settled_at)
    return conditions
