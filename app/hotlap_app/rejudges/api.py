"""Rejudges with an organizer's token."""

from fastapi import APIRouter

from hotlap_app.accounts.callers import ApiOrganizer
from hotlap_app.rejudges import preview, service
from hotlap_app.rejudges.preview import RejudgeView
from hotlap_app.web.dependencies import Db
from hotlap_protocol.base import Authored, Text

router = APIRouter(prefix="/api/v1", tags=["rejudges"])


class Starting(Authored):
    reason: Text
    earlier: bool = False
    """Also take the submissions that were left on the boards of earlier versions."""


class Applying(Authored):
    force: bool = False


@router.post("/problems/{slug}/rejudges", status_code=201)
def start_rejudge(slug: str, body: Starting, user: ApiOrganizer, db: Db) -> RejudgeView:
    return preview.view(db, service.repeat(db, user, slug, body.reason, earlier=body.earlier))


@router.get("/rejudges/{rejudge_id}")
def get_rejudge(rejudge_id: int, user: ApiOrganizer, db: Db) -> RejudgeView:
    return preview.view(db, service.get(db, rejudge_id))


@router.post("/rejudges/{rejudge_id}/apply")
def apply_rejudge(rejudge_id: int, user: ApiOrganizer, db: Db, body: Applying | None = None) -> RejudgeView:
    service.apply(db, user, rejudge := service.get(db, rejudge_id), force=body is not None and body.force)
    return preview.view(db, rejudge)


@router.post("/rejudges/{rejudge_id}/cancel")
def cancel_rejudge(rejudge_id: int, user: ApiOrganizer, db: Db) -> RejudgeView:
    service.cancel(db, user, rejudge := service.get(db, rejudge_id))
    return preview.view(db, rejudge)


@router.post("/rejudges/{rejudge_id}/retry")
def retry_rejudge(rejudge_id: int, user: ApiOrganizer, db: Db) -> RejudgeView:
    service.retry(db, rejudge := service.get(db, rejudge_id), user)
    return preview.view(db, rejudge)
