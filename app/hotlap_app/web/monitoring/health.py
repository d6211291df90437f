"""Whether the site can take submissions. That needs a migrated database, but not the broker."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from sqlalchemy import func, select

from hotlap_app.models.jobs import Job
from hotlap_app.web.common.dependencies import Db
from hotlap_app.web.common.error_replies import Error, ErrorReply
from hotlap_app.web.monitoring.readiness import Probe
from hotlap_protocol.replies.status import Readiness

router = APIRouter(tags=["health"])


@router.get("/healthz")
def health(db: Db) -> JSONResponse:
    if db.scalar(select(func.to_regclass(Job.__tablename__))) is None:
        error = Error(code="unavailable", message="The database has not been migrated.")
        return JSONResponse(ErrorReply(error=error).model_dump(), 503)
    return JSONResponse({"status": "ok"})


@router.get("/readyz", responses={503: {"model": Readiness, "description": "A required check fails"}})
async def readiness(request: Request, response: Response) -> Readiness:
    """Whether this process should get requests, with each check."""
    probe: Probe = request.app.state.probe
    found = await probe.read()
    response.status_code = 200 if found.ready else 503
    return found
