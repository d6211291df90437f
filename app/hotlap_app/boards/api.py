"""Reading a board. Only one that is not public needs a token."""

from fastapi import APIRouter

from hotlap_app.accounts.callers import Reader
from hotlap_app.boards import service
from hotlap_app.boards.models import Kind
from hotlap_app.competitions import access
from hotlap_app.web.dependencies import Db
from hotlap_app.web.paging import Limit, Offset
from hotlap_app.workers.hardware import resolve

router = APIRouter(prefix="/api/v1", tags=["boards"])


@router.get("/problems/{slug}/leaderboard")
def get_leaderboard(
    slug: str,
    viewer: Reader,
    db: Db,
    hardware: str,
    version: int | None = None,
    method: str | None = None,
    board: Kind | None = None,
    offset: Offset = 0,
    limit: Limit = 100,
) -> service.Leaderboard:
    problem = access.problem(db, viewer, slug, version)
    hardware = resolve(db, problem.manifest, hardware)
    return service.read(
        db, problem, hardware, viewer=viewer, kind=board, method=method, offset=offset, limit=limit
    )
