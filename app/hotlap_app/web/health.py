"""Whether the site can take submissions. That needs a migrated database, but not the broker."""

from fastapi import APIRouter
from fastapi.responses import JSONResponse
from sqlalchemy import func, select

from hotlap_app.jobs.models import Job
from hotlap_app.web.dependencies import Db
from hotlap_app.web.failures import Error, ErrorReply

router = APIRouter(tags=["health"])


@router.get("/healthz")
def health(db: Db) -> JSONResponse:
    if db.scalar(select(func.to_regclass(Job.__tablename__))) is None:
        error = Error(code="unavailable", message="The database has not been migrated.")
        return JSONResponse(ErrorReply(error=error).model_dump(), 503)
    return JSONResponse({"status": "ok"})
