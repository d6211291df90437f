"""Reading the audit log."""

from fastapi import APIRouter
from pydantic import BaseModel

from hotlap_app.accounts import audit
from hotlap_app.web.common.callers import ApiOrganizer
from hotlap_app.web.common.dependencies import Db
from hotlap_app.web.common.paging import Before, Limit

router = APIRouter(prefix="/api/v1", tags=["moderation"])


class Reasoned(BaseModel):
    """The body of an action whose reason is recorded."""

    reason: str


@router.get("/audit")
def audit_log(
    organizer: ApiOrganizer, db: Db, subject: str = "", before: Before = None, limit: Limit = 100
) -> dict[str, list[audit.Event]]:
    return {"events": audit.recent(db, subject=subject, before=before, limit=limit)}
