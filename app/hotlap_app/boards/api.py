"""Reading a board. No token is needed."""

from typing import Annotated

from fastapi import APIRouter, Query

from hotlap_app.accounts.callers import Reader
from hotlap_app.boards import service
from hotlap_app.competitions import access
from hotlap_app.database import MAX_ID
from hotlap_app.web.dependencies import Db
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
    offset: Annotated[int, Query(ge=0, le=MAX_ID)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> service.Leaderboard:
    problem = access.problem(db, viewer, slug, version)
    hardware = resolve(db, problem.manifest, hardware)
    return service.read(db, problem, hardware, method=method, offset=offset, limit=limit)
