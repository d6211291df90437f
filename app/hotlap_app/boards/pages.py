"""A board's own page, and what keeps a board live."""

from fastapi import APIRouter, Request, Response

from hotlap_app.accounts.visitor import AnyVisitor
from hotlap_app.boards import display
from hotlap_app.events import streams
from hotlap_app.web.dependencies import Db
from hotlap_app.web.templates import render

router = APIRouter(prefix="/problems/{slug}/board", include_in_schema=False)


@router.get("")
def board_page(request: Request, slug: str, visitor: AnyVisitor, db: Db, choice: display.Choice) -> Response:
    return render(request, "boards/page.html", **display.shown(db, visitor.user, slug, choice, whole=True))


@router.get("/part")
def board_part(
    request: Request, slug: str, visitor: AnyVisitor, db: Db, choice: display.Choice, whole: bool = False
) -> Response:
    """The part of a page that changes, for its script to fetch."""
    template = "boards/whole.html" if whole else "boards/leaders.html"
    return render(request, template, **display.shown(db, visitor.user, slug, choice, whole=whole))


@router.get("/events")
def board_events(
    request: Request, slug: str, visitor: AnyVisitor, db: Db, hardware: str, version: int | None = None
) -> Response:
    return streams.board(request, db, visitor.user, slug, hardware, version)
