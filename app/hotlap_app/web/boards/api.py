"""Reading a board. Only one that is not public needs a token."""

from fastapi import APIRouter, Response
from sqlalchemy.orm import Session

from hotlap_app.boards import board_context, reading, records
from hotlap_app.boards.board_context import BoardQuery
from hotlap_app.boards.board_page import json_fields
from hotlap_app.boards.visibility import View
from hotlap_app.models.accounts import User
from hotlap_app.models.boards import Kind
from hotlap_app.web.common.callers import Reader, reader_of
from hotlap_app.web.common.dependencies import AnyBearerToken, Db
from hotlap_app.web.common.paging import Limit, Offset
from hotlap_protocol.replies.boards import Leaderboard, RecentRecords, Records

router = APIRouter(prefix="/api/v1", tags=["boards"])


@router.get("/problems/{slug}/leaderboard", response_model=Leaderboard)
def get_leaderboard(
    slug: str,
    token: AnyBearerToken,
    db: Db,
    hardware: str,
    version: int | None = None,
    method: str | None = None,
    board: Kind | None = None,
    language: str | None = None,
    offset: Offset = 0,
    limit: Limit = 100,
) -> Response:
    """With a token, `own` is your row or your team's, wherever on the board it is."""
    viewer = reader_of(token, db)  # this and the commit would each take a trip to a thread as dependencies
    view = _view(db, viewer, BoardQuery(slug, hardware, version, method, board))
    found = reading.page(db, view, viewer, language, offset, limit, json_fields)
    db.commit()
    return Response(found.as_json(), media_type="application/json")


@router.get("/problems/{slug}/records")
def get_records(
    slug: str,
    viewer: Reader,
    db: Db,
    hardware: str,
    version: int | None = None,
    method: str | None = None,
    board: Kind | None = None,
    offset: Offset = 0,
    limit: Limit = 100,
) -> Records:
    """The best time on one board, over time."""
    found = records.of_board(db, _view(db, viewer, BoardQuery(slug, hardware, version, method, board)))
    return Records(total=len(found), records=found[offset : offset + limit])


@router.get("/records")
def list_recent_records(viewer: Reader, db: Db, offset: Offset = 0, limit: Limit = 20) -> RecentRecords:
    """The latest records of all the problems that you can see."""
    return RecentRecords(records=records.recent(db, viewer, offset + limit)[offset:])


def _view(db: Session, viewer: User | None, query: BoardQuery) -> View:
    view = board_context.of(db, viewer, query).view
    assert view is not None  # the hardware is named
    return view
