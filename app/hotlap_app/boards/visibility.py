"""Which of a problem's boards a viewer may read, and which one they are shown first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import bindparam, or_, select
from sqlalchemy.orm import Session

from hotlap_app.core.errors import NotFoundError, quote
from hotlap_app.core.timing_methods import current_method
from hotlap_app.models.accounts import User
from hotlap_app.models.boards import Board, Kind
from hotlap_app.models.competitions import CompetitionProblem
from hotlap_app.models.problems import ProblemVersion
from hotlap_app.problems import competition_rules
from hotlap_app.problems import lookup as problems
from hotlap_app.problems.figures import ReferenceFigures
from hotlap_protocol.replies.boards import Retiming

_BOARDS = (
    select(Board)
    .where(
        # An empty frozen board would tell that someone has uploaded since the freeze.
        or_(Board.kind != Kind.FROZEN, ~Board.is_empty),
        Board.problem_version_id == bindparam("version"),
        or_(Board.competition_id.is_(None), Board.competition_id == bindparam("owner")),
    )
    .order_by(Board.id.desc())
)


@dataclass(frozen=True)
class View:
    competition_problem: CompetitionProblem | None
    version: ProblemVersion
    hardware: str
    kind: Kind
    kinds: list[Kind]
    method: str
    by_method: dict[str, Board]
    usual_method: str
    retiming: Retiming | None
    """Of the usual method's board."""
    reference_figures: ReferenceFigures | None = None
    """If it has been read already."""

    @property
    def board(self) -> Board | None:
        """None while it has had no entry."""
        return self.by_method.get(self.method)

    def timed_by(self, method: str) -> "View":
        return replace(self, method=method, reference_figures=None)


def kinds_for(competition_problem: CompetitionProblem, *, organizer: bool) -> list[Kind]:
    """The first is the competition's standings, as far as the viewer may know them."""
    if competition_problem.settled_at:
        kinds = [Kind.FINAL, Kind.LIVE]
    elif competition_problem.is_frozen:
        kinds = [Kind.LIVE, Kind.FROZEN] if organizer else [Kind.FROZEN]
    else:
        kinds = [Kind.LIVE]
    return [*kinds, Kind.PRACTICE] if organizer or competition_problem.is_over else kinds


def choose(
    db: Session,
    viewer: User | None,
    version: ProblemVersion,
    hardware: str,
    *,
    kind: Kind | None = None,
    method: str | None = None,
) -> View:
    """The viewer must be able to see the problem."""
    competition_problem = competition_rules.find(db, version.manifest.slug)
    boards = boards_of(db, competition_problem, version, hardware)
    kinds = (
        kinds_for(competition_problem, organizer=viewer is not None and viewer.is_organizer)
        if competition_problem
        else []
    )
    if competition_problem is None or any(board.kind is Kind.OPEN for board in boards):
        kinds.append(Kind.OPEN)
    if competition_problem and competition_problem.final_version and kinds[0] is Kind.FINAL:
        final = competition_problem.final_version
        if final.boards_id != version.boards_id:  # the final standings stay with their version
            if kind is None and not problems.has_current_boards(db, version):
                kind = Kind.LIVE
            elif kind in (None, Kind.FINAL):
                version, boards = final, boards_of(db, competition_problem, final, hardware)
    kind = kind or kinds[0]
    if kind not in kinds:
        raise NotFoundError(f"No {kind} board is shown now. Choose one of: {', '.join(kinds)}.")
    by_method = {board.method: board for board in boards if board.kind is kind}
    if method is not None and method not in by_method and method != current_method(hardware):
        raise NotFoundError(f"There is no board for the timing method {quote(method)}.")
    usual = usual_method(hardware, list(by_method.values()))
    retiming = by_method[usual].retiming if usual in by_method else None
    return View(
        competition_problem, version, hardware, kind, kinds, method or usual, by_method, usual, retiming
    )


def usual_method(hardware: str, boards: Sequence[Board]) -> str:
    """Of `boards`, which are newest first and differ only in their method, each is shown until replaced."""
    return next((one.method for one in reversed(boards) if not one.is_replaced), current_method(hardware))


def boards_of(
    db: Session,
    competition_problem: CompetitionProblem | None,
    version: ProblemVersion,
    hardware: str | None = None,
) -> Sequence[Board]:
    """Newest first."""
    values = {
        "version": version.boards_id,
        "owner": competition_problem.competition_id if competition_problem else None,
    }
    boards = db.scalars(_BOARDS, values, execution_options={"populate_existing": True})
    return [board for board in boards if hardware in (None, board.hardware)]


def usual_boards(boards: Sequence[Board], kind: Kind) -> list[Board]:
    """Of `boards`, which are newest first, the one of that kind for each hardware type."""
    by_hardware: dict[str, dict[str, Board]] = {}
    for board in boards:
        if board.kind is kind:
            by_hardware.setdefault(board.hardware, {})[board.method] = board
    usual = (one.get(usual_method(name, list(one.values()))) for name, one in sorted(by_hardware.items()))
    return [board for board in usual if board]
