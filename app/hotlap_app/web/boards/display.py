"""What a problem's pages show of its board: the leaders, or a page of the whole."""

import math
from datetime import UTC, datetime
from itertools import pairwise
from typing import Annotated, Any, NamedTuple
from urllib.parse import urlencode

from fastapi import Depends
from markupsafe import Markup, escape
from sqlalchemy.orm import Session

from hotlap_app.boards import board_context, cache, reading, records
from hotlap_app.boards.board_page import BoardPage, Texts
from hotlap_app.boards.visibility import View
from hotlap_app.models.accounts import User
from hotlap_app.web.common import charts
from hotlap_app.web.common.paging import PAGE_SIZE, Page
from hotlap_app.web.common.templates import macros
from hotlap_protocol.plaintext.timing import describe_board_method
from hotlap_protocol.replies.boards import Entry, Kind, Record
from hotlap_protocol.units import format_seconds

LEADERS = 10
_METHOD_FIELDS = {"method", "usual_method", "retiming"}

_HISTORIES = cache.Section[Markup](len)


class _Choice(NamedTuple):
    hardware: str | None
    version: int | None
    method: str | None
    board: Kind | None
    language: str | None
    cases: bool
    page: int


async def _choice(
    hardware: str | None = None,
    version: int | None = None,
    method: str | None = None,
    board: Kind | None = None,
    language: str | None = None,
    cases: bool = False,
    page: Page = 1,
) -> _Choice:
    """FastAPI would call a class in a thread."""
    return _Choice(hardware or None, version, method, board, language, cases, page)


Choice = Annotated[_Choice, Depends(_choice)]


def shown(db: Session, viewer: User | None, slug: str, choice: Choice, *, whole: bool) -> dict[str, Any]:
    context = board_context.of(
        db,
        viewer,
        board_context.BoardQuery(slug, choice.hardware, choice.version, choice.method, choice.board),
    )
    values: dict[str, Any] = {
        "problem": context.problem,
        "current_version": context.current_number,
        "earlier": context.earlier_numbers,
        "hardware_choices": context.offered,
        "is_whole": whole,
        "board": None,
    }
    if (view := context.view) is None:
        return values
    size, page = (PAGE_SIZE, choice.page) if whole else (LEADERS, 1)
    language, write = (choice.language, _whole_row) if whole else (None, _short_row)
    board_page = reading.page(
        db, view, viewer, language, (page - 1) * size, size, None if choice.cases else write
    )
    board, indexes = board_page.board(with_entries=False), list(board_page.indexes)
    if indexes and board_page.own is not None and board.own_offset is not None:
        indexes = sorted({*indexes, board_page.own})  # before or after the others, if it is on another page
    kept = choice._asdict() | {"hardware": view.hardware, "page": page if page > 1 else None}

    def query(**changes: object) -> str:
        return urlencode({name: value for name, value in (kept | changes).items() if value})

    values |= {
        "board": board,
        "lines": board_page.rows(indexes, write),
        "after_gaps": ()
        if board.language
        else {low + 1 for high, low in pairwise(indexes) if low > high + 1},
        "leader": board_page.leader,
        "method_notice": describe_board_method(board.model_dump(include=_METHOD_FIELDS)),
        "query": query,
        "by_case": choice.cases,
        "page": page,
        "pages": max(1, math.ceil(board.total / size)),
        "own_page": None if board.own_offset is None else board.own_offset // PAGE_SIZE + 1,
        "own_whole_page": (board.own.rank - 1) // PAGE_SIZE + 1 if board.own else None,
    }
    if whole:
        history = records.of_board(db, view)
        values |= {"records": history, "history": _history(view, history)}
        values |= _cases(board_page, indexes) if choice.cases and indexes else {}
    return values


def _whole_row(entry: Entry) -> Texts:
    cells = macros("boards/cells.html")
    return _plain(
        cells.opening(entry), format_seconds(entry.score), cells.interval(entry), cells.figures(entry)
    )


def _short_row(entry: Entry) -> Texts:
    cells = macros("boards/cells.html")
    return _plain(cells.opening(entry), format_seconds(entry.score), cells.figures_in_short(entry))


def _plain(*parts: str) -> Texts:
    """Escaped, and as plain strings, which are smaller and quicker to join."""
    return tuple(str(escape(part)) for part in parts)


def _cases(board_page: BoardPage, indexes: list[int]) -> dict[str, Any]:
    """`cases` has the lowest time of each, on this page or the leader's."""
    by_rank = {index + 1: board_page.entry(index).cases for index in (0, *indexes)}
    timed = (by_rank[index + 1] for index in (0, *board_page.indexes) if by_rank[index + 1])
    lowest = [min(times, key=lambda case: case.seconds) for times in zip(*timed, strict=True)]
    return {"cases_by_rank": by_rank, "cases": lowest}


def _history(view: View, history: list[Record]) -> Markup:
    """With a wide chart, and one for a phone, on which the wide one's text would be too small."""
    if not history or view.board is None:
        return Markup()
    end, competition_problem = datetime.now(UTC).replace(second=0, microsecond=0), view.competition_problem
    if competition_problem and view.kind in (Kind.LIVE, Kind.FROZEN, Kind.FINAL):
        end = min(
            end,
            competition_problem.freeze
            if view.kind is Kind.FROZEN and competition_problem.freeze
            else competition_problem.deadline,
        )
    if cached := _HISTORIES.get(view.board.id, (history, end)):
        return cached
    steps = tuple(charts.Step(record.set_at, record.score, record.name) for record in history)
    drawn = [charts.record_chart(steps, end, width, 170) for width in (760, 340)]
    return _HISTORIES.put(
        view.board.id, (history, end), macros("boards/history.html").history(history, drawn)
    )
