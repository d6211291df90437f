"""Reading a board. Only one that is not public needs a token."""

from fastapi import APIRouter

from hotlap_app.accounts.callers import Reader
from hotlap_app.boards import records, service, views
from hotlap_app.boards.models import Kind
from hotlap_app.competitions import access
from hotlap_app.web.dependencies import Db
from hotlap_app.web.paging import Limit, Offset
from hotlap_app.workers.hardware import resolve
from hotlap_protocol.replies.boards import Leaderboard, RecentRecords, Records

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
    language: str | None = None,
    offset: Offset = 0,
    limit: Limit = 100,
) -> Leaderboard:
    """With a token, `own` is your row or your team's, wherever on the board it is."""
    problem = access.problem(db, viewer, slug, version)
    return service.read(
        db,
        problem,
        resolve(db, problem.manifest, hardware),
        viewer=viewer,
        kind=board,
        method=method,
        language=language,
        find_own=True,
        offset=offset,
        limit=limit,
    )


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
    problem = access.problem(db, viewer, slug, version)
    hardware = resolve(db, problem.manifest, hardware)
    found = records.of_board(db, views.choose(db, viewer, problem, hardware, kind=board, method=method))
    return Records(total=len(found), records=found[offset : offset + limit])


@router.get("/records")
def list_recent_records(viewer: Reader, db: Db, offset: Offset = 0, limit: Limit = 20) -> RecentRecords:
    """The latest records of all the problems that you can see."""
    return RecentRecords(records=records.recent(db, viewer, offset + limit)[offset:])
