"""How far a rejudge is, and what applying it would change."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session, aliased

from hotlap_app.boards import ranks
from hotlap_app.core.timing_methods import method_of
from hotlap_app.jobs import blocked_reasons
from hotlap_app.models.accounts import User, name_of
from hotlap_app.models.competitions import TeamMember
from hotlap_app.models.jobs import Evaluation, Job, Purpose, Status
from hotlap_app.models.problems import ProblemVersion
from hotlap_app.models.rejudges import BoardChange, Changes, Move, Place, Rejudge, RejudgeState, VerdictChange
from hotlap_app.models.submissions import Submission
from hotlap_app.problems.lookup import IS_RELEASED
from hotlap_protocol.report import Verdict

IS_OUTDATED = Evaluation.score.is_not(None) & (Evaluation.method != method_of(Job.hardware))
"""A job's time is of an earlier timing method. The sweep queues it again."""


class Tally(BaseModel):
    """One hardware type's submissions. `awaited` leaves out those that arrived after the start."""

    hardware: str
    total: int
    done: int
    awaited: int
    faults: int
    waiting: str | None = None


class RejudgeSummary(BaseModel):
    id: int
    problem: str
    from_version: int
    version: int
    state: RejudgeState
    reason: str
    author: str
    created_at: datetime
    ended_at: datetime | None


class RejudgeView(RejudgeSummary):
    """`ready` says that it can be applied without force. `changes` is null once it is cancelled.

    They `can_change` while it is open, and after that until its last submission is judged.
    """

    progress: list[Tally]
    ready: bool
    changes: Changes | None
    can_change: bool

    @property
    def is_judging(self) -> bool:
        return any(tally.done < tally.total for tally in self.progress)


def summary(rejudge: Rejudge) -> RejudgeSummary:
    return RejudgeSummary(
        id=rejudge.id,
        problem=rejudge.version.manifest.slug,
        from_version=rejudge.from_version.number,
        version=rejudge.version.number,
        state=rejudge.state,
        reason=rejudge.reason,
        author=name_of(rejudge.author),
        created_at=rejudge.created_at,
        ended_at=rejudge.ended_at,
    )


def view(db: Session, rejudge: Rejudge) -> RejudgeView:
    tallies, is_open = progress(db, rejudge), rejudge.state is RejudgeState.OPEN
    return RejudgeView(
        **dict(summary(rejudge)),
        progress=tallies,
        ready=is_open and not any(tally.awaited or tally.faults for tally in tallies),
        changes=changes(db, rejudge) if is_open else rejudge.changes,
        can_change=is_open or rejudge.has_partial_changes,
    )


def jobs_of(rejudge: Rejudge, job: type[Job] = Job) -> list[ColumnElement[bool]]:
    """At most one for each submission."""
    return [
        job.problem_version_id == rejudge.version_id,
        job.purpose == Purpose.REJUDGE,
        job.status != Status.CANCELLED,
    ]


def progress(db: Session, rejudge: Rejudge) -> list[Tally]:
    is_done = Job.status == Status.DONE
    if rejudge.state is RejudgeState.OPEN:
        is_done &= ~IS_OUTDATED
    counts = select(
        Job.hardware,
        func.count().label("total"),
        func.count().filter(is_done).label("done"),
        func.count().filter(~is_done, Job.submission_id <= rejudge.last_submission_id).label("awaited"),
        func.count().filter(Evaluation.verdict == Verdict.SYSTEM_ERROR).label("faults"),
    )
    rows = (
        counts.outerjoin(Job.evaluation)
        .where(*jobs_of(rejudge))
        .group_by(Job.hardware)
        .order_by(Job.hardware)
    )
    obstacles = {}
    queued = select(Job.hardware, Job.needs).where(*jobs_of(rejudge), Job.status == Status.QUEUED).distinct()
    for hardware, needs in db.execute(queued):
        if blocked := blocked_reasons.of_kind(db, hardware, needs):
            obstacles[hardware] = blocked.message
    return [Tally(**row, waiting=obstacles.get(row["hardware"])) for row in db.execute(rows).mappings()]


def changes(db: Session, rejudge: Rejudge) -> Changes:
    unsettled = {tally.hardware for tally in progress(db, rejudge) if tally.awaited}
    return Changes(boards=_boards(db, rejudge, unsettled), verdicts=_verdicts(db, rejudge))


def _boards(db: Session, rejudge: Rejudge, unsettled: Collection[str]) -> list[BoardChange]:
    """The new order first, then those who leave."""
    boards: defaultdict[tuple[str, str], dict[str, Move]] = defaultdict(dict)
    awaited = _awaited(db, rejudge)
    for side, version in (("after", rejudge.version), ("before", rejudge.from_version)):
        for rank in ranks.of_version(db, version):
            if rank.hardware not in unsettled:
                moves = boards[rank.hardware, rank.board]
                move = moves.setdefault(rank.entrant, Move(name=rank.name, before=None, after=None))
                move.awaited = (rank.hardware, rank.entrant) in awaited
                setattr(move, side, Place(rank=rank.rank, score=rank.score, submission_id=rank.submission_id))
    return [
        BoardChange(hardware=hardware, board=board, moves=list(moves.values()))
        for (hardware, board), moves in sorted(boards.items())
    ]


def _awaited(db: Session, rejudge: Rejudge) -> set[tuple[str, str]]:
    """The hardware and the entrant of each unfinished job."""
    in_team = (TeamMember.competition_id == Submission.competition_id) & (TeamMember.user_id == User.id)
    unfinished = (
        select(Job.hardware, TeamMember.team_id, User.name)
        .join(Job.submission)
        .join(Submission.user)
        .outerjoin(TeamMember, in_team)
        .where(*jobs_of(rejudge), Job.status != Status.DONE)
    )
    return {(hardware, ranks.entrant(team_id, name)) for hardware, team_id, name in db.execute(unfinished)}


def _verdicts(db: Session, rejudge: Rejudge) -> list[VerdictChange]:
    own, result = aliased(Job), aliased(Evaluation)
    before = (
        select(result.verdict)
        .join_from(result, own, own.id == result.job_id)
        .join(own.version)
        .where(own.submission_id == Job.submission_id, own.purpose != Purpose.FINAL, IS_RELEASED)
        .where(ProblemVersion.number < rejudge.version.number)
        .order_by(own.is_current.desc(), own.id.desc())
        .limit(1)
        .scalar_subquery()
    )
    changed = (
        select(Job.submission_id, User.name, before.label("before"), Evaluation.verdict.label("after"))
        .join(Job.evaluation)
        .join(Job.submission)
        .join(Submission.user)
        .where(*jobs_of(rejudge), before != Evaluation.verdict)
    )
    return [VerdictChange(**row) for row in db.execute(changed.order_by(Job.submission_id)).mappings()]
