"""Following a submission, a board or standings with an API token."""

from typing import Any

from fastapi import APIRouter, Request, Response

from hotlap_app.web.common.callers import Caller, Reader
from hotlap_app.web.common.dependencies import Db
from hotlap_app.web.events import streams

router = APIRouter(prefix="/api/v1", tags=["events"], default_response_class=Response)

_STREAM: dict[int | str, dict[str, Any]] = {
    200: {"description": "Server-sent events", "content": {"text/event-stream": {}}}
}


@router.get("/submissions/{submission_id}/events", responses=_STREAM)
def follow_submission(
    request: Request,
    submission_id: int,
    user: Caller,
    db: Db,
    version: int | None = None,
    method: str | None = None,
) -> Response:
    """`state` holds the submission, at once and after each change. `end` follows its last state."""
    return streams.submission(request, db, user, submission_id, version, method)


@router.get("/problems/{slug}/leaderboard/events", responses=_STREAM)
def follow_leaderboard(
    request: Request, slug: str, viewer: Reader, db: Db, hardware: str, version: int | None = None
) -> Response:
    """`ready` comes at once. After that and after each `changed`, read the board."""
    return streams.board(request, db, viewer, slug, hardware, version)


@router.get("/competitions/{slug}/standings/events", responses=_STREAM)
def follow_standings(request: Request, slug: str, viewer: Reader, db: Db) -> Response:
    """`ready` comes at once. After that and after each `changed`, read the standings."""
    return streams.standings(request, db, viewer, slug)
