"""Measuring a final board's leaders again, in one series.

Code that could then place by its earlier time joins them, and all are measured anew. So the first places
go by times that were measured together.
"""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from hotlap_app.boards import best_run, entries
from hotlap_app.boards.pooling import Time, pooled
from hotlap_app.jobs import series
from hotlap_app.models.boards import ORDER, Board, BoardEntry, Remeasurement
from hotlap_app.models.competitions import CompetitionProblem
from hotlap_app.models.disqualified import CAN_RANK
from hotlap_app.models.jobs import Evaluation, Series
from hotlap_app.models.problems import ProblemVersion
from hotlap_app.models.submissions import Submission
from hotlap_protocol.base import shorten
from hotlap_protocol.report import Verdict

ROUNDS = 3


def advance(db: Session, problem: CompetitionProblem, board: Board) -> bool:
    """Start a series if one is needed. Return whether the leaders are measured."""
    if running(db, board):
        return False
    _take_results(db, problem, board)
    passed = _passed_last_series(db, board)
    if set(passed).issuperset(_leaders(db, problem, board)):
        return True
    if not stuck(db, problem, board):
        version = db.get_one(ProblemVersion, problem.final_version_id)
        members = [db.get_one(Submission, one) for one in (*passed, *_contenders(db, problem, board, passed))]
        board.series_id = series.start(db, version, board.hardware, members, ROUNDS).id
    return False


def stop(db: Session, problem: CompetitionProblem, board: Board) -> None:
    """Unless the leaders are measured, all go back to their earlier times."""
    if unfinished := running(db, board):
        series.cancel(db, unfinished)
        board.series_id = None
    _take_results(db, problem, board)
    if not set(_passed_last_series(db, board)).issuperset(_leaders(db, problem, board)):
        board.is_decided = False
        _recompute(db, problem, board)


def running(db: Session, board: Board) -> Series | None:
    return db.scalar(select(Series).where(Series.id == board.series_id, Series.ended_at.is_(None)))


def stuck(db: Session, problem: CompetitionProblem, board: Board) -> list[int]:
    """Our own faults never count against a leader, and a leader that causes them gains nothing."""
    unmeasurable = _unmeasurable(db, board)
    return [leader for leader in _leaders(db, problem, board) if leader in unmeasurable]


def _leaders(db: Session, problem: CompetitionProblem, board: Board) -> Sequence[int]:
    return _first(db, board, problem.competition.finalists)


def _contenders(db: Session, problem: CompetitionProblem, board: Board, passed: Sequence[int]) -> list[int]:
    """Unmeasured entries that are ahead of the last place that a measured one takes.

    A series at most doubles, since leaders that slow down a lot would otherwise bring in the whole board.
    """
    places, unmeasurable, found = problem.competition.finalists, _unmeasurable(db, board), []
    for entry in _first(db, board, places + (most := max(places, len(passed)))):
        if entry in passed:
            if not (places := places - 1):
                break
        elif entry not in unmeasurable:
            found.append(entry)
    return found[:most]


def _first(db: Session, board: Board, count: int) -> Sequence[int]:
    ordered = select(BoardEntry.submission_id).where(BoardEntry.board_id == board.id).order_by(*ORDER)
    return db.scalars(ordered.limit(count)).all()


def _passed_last_series(db: Session, board: Board) -> Sequence[int]:
    own = select(Remeasurement.submission_id).filter_by(board_id=board.id, series_id=board.series_id)
    passed = own.join(Submission).where(Remeasurement.verdict == Verdict.PASSED, CAN_RANK)
    return db.scalars(passed.order_by(Remeasurement.score, Submission.id)).all()


def _unmeasurable(db: Session, board: Board) -> set[int]:
    return {
        member
        for member, again in entries.remeasurements(db, board).items()
        if sum(one.verdict is Verdict.SYSTEM_ERROR for one in again) > best_run.DOUBTS_ALLOWED
    }


def _take_results(db: Session, problem: CompetitionProblem, board: Board) -> None:
    """Those of its series, which has ended."""
    taken = select(Remeasurement).filter_by(board_id=board.id)
    if board.series_id is None or db.scalar(taken.filter_by(series_id=board.series_id).limit(1)):
        return
    results = series.results(db, db.get_one(Series, board.series_id))
    again = {member: _remeasurement(board, member, rounds) for member, rounds in results.items()}
    newcomers = again.keys() - {one.submission_id for one in db.scalars(taken) if one.score}
    earlier = db.execute(
        select(BoardEntry.submission_id, BoardEntry.score).where(
            BoardEntry.board_id == board.id, BoardEntry.submission_id.in_(newcomers)
        )
    )
    for member in best_run.slowed(
        {member: new / old for member, old in earlier if (new := again[member].score)}
    ):
        again[member].has_slowed = True
    db.add_all(again.values())
    board.is_decided = True
    _recompute(db, problem, board)


def _remeasurement(board: Board, submission_id: int, rounds: Sequence[Evaluation]) -> Remeasurement:
    one = Remeasurement(
        board_id=board.id, series_id=board.series_id, submission_id=submission_id, runs=len(rounds)
    )
    if rounds and rounds[-1].verdict is not Verdict.PASSED:
        one.verdict, one.message = rounds[-1].verdict, shorten(rounds[-1].report.message, 1000)
    elif not rounds or any(run.score is None or run.method != board.method for run in rounds):
        one.verdict, one.message = Verdict.SYSTEM_ERROR, f"No worker timed it by {board.method}."
    else:
        one.verdict, one.message = Verdict.PASSED, ""
        one.score, one.low, one.high, _, one.cases = pooled([Time.of(run.report) for run in rounds])
    return one


def _recompute(db: Session, problem: CompetitionProblem, board: Board) -> None:
    measured = select(Submission.user_id).join(Remeasurement).where(Remeasurement.board_id == board.id)
    users = db.scalars(measured.distinct()).all()
    entries.recompute(db, problem.slug, users, only=(board.problem_version_id, board.hardware))
