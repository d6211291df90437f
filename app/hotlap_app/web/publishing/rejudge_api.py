"""Rejudges with an organizer's token."""

from fastapi import APIRouter

from hotlap_app.web.common.callers import ApiOrganizer
from hotlap_app.web.common.dependencies import Db
from hotlap_app.workflows.rejudges import lifecycle, preview
from hotlap_app.workflows.rejudges.preview import RejudgeView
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
    return preview.view(db, lifecycle.repeat(db, user, slug, body.reason, earlier=body.earlier))


@router.get("/rejudges/{rejudge_id}")
def get_rejudge(rejudge_id: int, user: ApiOrganizer, db: Db) -> RejudgeView:
    return preview.view(db, lifecycle.get(db, rejudge_id))


@router.post("/rejudges/{rejudge_id}/apply")
def apply_rejudge(rejudge_id: int, user: ApiOrganizer, db: Db, body: Applying | None = None) -> RejudgeView:
    lifecycle.apply(db, user, rejudge := lifecycle.get(db, rejudge_id), force=body is not None and body.force)
    return preview.view(db, rejudge)


@router.post("/rejudges/{rejudge_id}/cancel")
def cancel_rejudge(rejudge_id: int, user: ApiOrganizer, db: Db) -> RejudgeView:
    lifecycle.cancel(db, user, rejudge := lifecycle.get(db, rejudge_id))
    return preview.view(db, rejudge)


@router.post("/rejudges/{rejudge_id}/retry")
def retry_rejudge(rejudge_id: int, user: ApiOrganizer, db: Db) -> RejudgeView:
    lifecycle.retry(db, rejudge := lifecycle.get(db, rejudge_id), user)
    return preview.view(db, rejudge)
