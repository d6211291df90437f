"""What is on now: competitions, problems with their leaders, and the latest records."""

from fastapi import APIRouter, Request, Response

from hotlap_app.boards import board_context, records
from hotlap_app.boards import reading as boards
from hotlap_app.models.competitions import Phase
from hotlap_app.problems import access
from hotlap_app.web.common.dependencies import Db
from hotlap_app.web.common.templates import render
from hotlap_app.web.common.visitor import AnyVisitor
from hotlap_app.web.competitions import cards

router = APIRouter(include_in_schema=False)

_RECORDS = 8


@router.get("/")
def home(request: Request, visitor: AnyVisitor, db: Db) -> Response:
    viewer = visitor.user
    shown = board_context.of_all(db, viewer)
    problems = [
        (problem.manifest, [boards.page(db, view, limit=1).board() for view in views])
        for problem, views in shown
    ]
    current = [one for one in access.competitions(db, viewer) if one.phase is not Phase.FINAL]
    return render(
        request,
        "home/home.html",
        problems=problems,
        competitions=cards.of(db, viewer, current),
        records=records.latest(db, shown, _RECORDS),
    )
