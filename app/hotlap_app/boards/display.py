"""What a problem's pages show of its board: the leaders, or a page of the whole."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends
from markupsafe import Markup
from sqlalchemy.orm import Session

from hotlap_app.accounts.models import User
from hotlap_app.boards import records, service, views
from hotlap_app.competitions import access, rules
from hotlap_app.problems import service as problems
from hotlap_app.web import charts
from hotlap_app.web.paging import PAGE_SIZE, Page
from hotlap_app.workers.hardware import resolve
from hotlap_protocol.replies.boards import Kind, Leaderboard, Record

LEADERS = 10


@dataclass(frozen=True)
class _Choice:
    hardware: str | None = None
    version: int | None = None
    method: str | None = None
    board: Kind | None = None
    language: str | None = None
    cases: bool = False
    page: Page = 1


Choice = Annotated[_Choice, Depends()]


def shown(db: Session, viewer: User | None, slug: str, choice: Choice, *, whole: bool) -> dict[str, Any]:
    problem = access.problem(db, viewer, slug, choice.version)
    offered = rules.offered(db, problem)
    hardware = (
        resolve(db, problem.manifest, choice.hardware) if choice.hardware else next(iter(offered), None)
    )
    context: dict[str, Any] = {
        "problem": problem,
        "current_version": problems.current_number(db, problem),
        "earlier": [number for number in problems.released_numbers(db, problem) if number < problem.number],
        "hardware_choices": offered,
        "is_whole": whole,
        "board": None,
    }
    if hardware is None:
        return context
    size, page = (PAGE_SIZE, choice.page) if whole else (LEADERS, 1)
    view = views.choose(db, viewer, problem, hardware, kind=choice.board, method=choice.method)
    board, leader = service.stretch(
        db, view, viewer, choice.language if whole else None, (page - 1) * size, size
    )
    kept = {**vars(choice), "hardware": hardware, "page": page if page > 1 else None}

    def query(**changes: object) -> str:
        return urlencode({name: value for name, value in (kept | changes).items() if value})

    context |= {
        "board": board,
        "leader": leader,
        "query": query,
        "by_case": choice.cases,
        "page": page,
        "pages": max(1, math.ceil(board.total / size)),
        "own_page": None if board.own_offset is None else board.own_offset // PAGE_SIZE + 1,
        "own_whole_page": (board.own.rank - 1) // PAGE_SIZE + 1 if board.own else None,
    }
    if whole:
        history = records.of_board(db, view)
        context |= {
            "records": history,
            "record_charts": _charts(board, history) if history else None,
        }
    return context


def _charts(board: Leaderboard, history: list[Record]) -> tuple[Markup, Markup]:
    """A wide one, and one for a phone, on which the wide one's text would be too small."""
    end, contest = datetime.now(UTC).replace(second=0, microsecond=0), board.competition
    if contest and board.board in (Kind.LIVE, Kind.FROZEN, Kind.FINAL):
        end = min(end, contest.freeze if board.board is Kind.FROZEN and contest.freeze else contest.deadline)
    steps = tuple(charts.Step(record.set_at, record.score, record.name) for record in history)
    return charts.record_chart(steps, end, 760, 170), charts.record_chart(steps, end, 340, 170)
