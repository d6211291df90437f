"""Reading the audit log."""

from fastapi import APIRouter
from pydantic import BaseModel

from hotlap_app.accounts.callers import ApiOrganizer
from hotlap_app.audit import service
from hotlap_app.web.dependencies import Db
from hotlap_app.web.paging import Before, Limit

router = APIRouter(prefix="/api/v1", tags=["moderation"])


class Reasoned(BaseModel):
    """The body of an action whose reason is recorded."""

    reason: str


@router.get("/audit")
def audit_log(
    organizer: ApiOrganizer, db: Db, subject: str = "", before: Before = None, limit: Limit = 100
) -> dict[str, list[service.Event]]:
    return {"events": service.recent(db, subject=subject, before=before, limit=limit)}
