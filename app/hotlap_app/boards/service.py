"""Entering results and ranking them: lowest score first, and of equal scores the earlier upload."""

from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import func, select, tuple_
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from hotlap_app.accounts.models import User
from hotlap_app.boards.models import Board, BoardEntry
from hotlap_app.errors import NotFoundError, quote
from hotlap_app.jobs.models import Evaluation, Job
from hotlap_app.problems.models import ProblemVersion
from hotlap_app.submissions.models import Submission
from hotlap_protocol.hardware import device_kind
from hotlap_protocol.report import TIMING_METHODS, Mode

_ORDER = (BoardEntry.score, BoardEntry.submission_id)


class Entry(BaseModel):
    rank: int
    name: str
    score: float
    submission_id: int
    submitted_at: datetime


class Leaderboard(BaseModel):
    """One stretch of a board. `methods` are those with a board for this version and hardware."""

    problem: str
    version: int
    hardware: str
    method: str
    methods: list[str]
    total: int
    entries: list[Entry]


def enter(db: Session, job: Job, evaluation: Evaluation) -> None:
    """Put a ranked result on its board, unless the competitor has a better one there."""
    if job.submission.mode is not Mode.RANKED or evaluation.score is None:
        return
    key = {
        "problem_version_id": job.version.boards_id,
        "hardware": job.hardware,
        "method": evaluation.method,
    }
    db.execute(insert(Board).values(key).on_conflict_do_nothing())
    board_id = db.scalars(select(Board.id).filter_by(**key)).one()
    result = {"score": evaluation.score, "submission_id": job.submission_id, "evaluation_id": evaluation.id}
    entry = insert(BoardEntry).values(board_id=board_id, user_id=job.submission.user_id, **result)
    is_better = tuple_(entry.excluded.score, entry.excluded.submission_id) < tuple_(*_ORDER)
    db.execute(
        entry.on_conflict_do_update(index_elements=["board_id", "user_id"], set_=result, where=is_better)
    )


def read(
    db: Session,
    version: ProblemVersion,
    hardware: str,
    *,
    method: str | None = None,
    offset: int = 0,
    limit: int,
) -> Leaderboard:
    """With no `method`: the current one if it has a board, or else the newest board."""
    boards = (
        select(Board)
        .filter_by(problem_version_id=version.boards_id, hardware=hardware)
        .order_by(Board.id.desc())
    )
    ids = {board.method: board.id for board in db.scalars(boards)}
    current = TIMING_METHODS[device_kind(hardware)]
    if method is None:
        method = current if current in ids else next(iter(ids), current)
    elif method not in ids and method != current:
        raise NotFoundError(f"There is no board for the timing method {quote(method)}.")
    board_id = ids.get(method)
    return Leaderboard(
        problem=version.manifest.slug,
        version=version.number,
        hardware=hardware,
        method=method,
        methods=list(ids),
        total=0
        if board_id is None
        else db.scalars(select(func.count()).where(BoardEntry.board_id == board_id)).one(),
        entries=[] if board_id is None else _entries(db, board_id, offset, limit),
    )


def best_of(db: Session, user: User, version: ProblemVersion, hardware: str, method: str) -> Entry | None:
    """The competitor's own row on a board."""
    entry = db.scalar(
        select(BoardEntry)
        .join(Board)
        .where(
            Board.problem_version_id == version.boards_id, Board.hardware == hardware, Board.method == method
        )
        .where(BoardEntry.user_id == user.id)
    )
    if entry is None:
        return None
    ahead = select(func.count()).where(
        BoardEntry.board_id == entry.board_id, tuple_(*_ORDER) < (entry.score, entry.submission_id)
    )
    return Entry(
        rank=db.scalars(ahead).one() + 1,
        name=user.name,
        score=entry.score,
        submission_id=entry.submission_id,
        submitted_at=db.get_one(Submission, entry.submission_id).created_at,
    )


def _entries(db: Session, board_id: int, offset: int, limit: int) -> list[Entry]:
    # The page is cut before the joins, so that the rows it skips cost only their index entries.
    ordered = select(BoardEntry).where(BoardEntry.board_id == board_id).order_by(*_ORDER)
    page = ordered.offset(offset).limit(limit).subquery()
    rows = db.execute(
        select(User.name, page.c.score, page.c.submission_id, Submission.created_at.label("submitted_at"))
        .join_from(page, User, User.id == page.c.user_id)
        .join(Submission, Submission.id == page.c.submission_id)
        .order_by(page.c.score, page.c.submission_id)
    )
    return [Entry(rank=rank, **row) for rank, row in enumerate(rows.mappings(), start=offset + 1)]
