"""Following a rejudge in a browser, and applying or cancelling it."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from hotlap_app.web.common.dependencies import Db
from hotlap_app.web.common.templates import render
from hotlap_app.web.common.visitor import CSRF_CHECK, Organizer
from hotlap_app.workflows.rejudges import lifecycle, preview

router = APIRouter(prefix="/organize", include_in_schema=False)
Ticked = Annotated[bool, Form()]


@router.post("/problems/{slug}/rejudge", dependencies=[CSRF_CHECK])
def start(
    slug: str, user: Organizer, db: Db, reason: Annotated[str, Form()] = "", earlier: Ticked = False
) -> Response:
    return _back(lifecycle.repeat(db, user, slug, reason, earlier=earlier).id)


@router.get("/rejudges/{rejudge_id}")
def rejudge_page(request: Request, rejudge_id: int, user: Organizer, db: Db) -> Response:
    return render(request, "rejudges/rejudge.html", rejudge=preview.view(db, lifecycle.get(db, rejudge_id)))


@router.get("/rejudges/{rejudge_id}/run")
def rejudge_fragment(request: Request, rejudge_id: int, user: Organizer, db: Db) -> Response:
    """The part of the page that changes, for its script to fetch."""
    return render(request, "rejudges/state.html", rejudge=preview.view(db, lifecycle.get(db, rejudge_id)))


@router.post("/rejudges/{rejudge_id}/apply", dependencies=[CSRF_CHECK])
def apply(rejudge_id: int, user: Organizer, db: Db, force: Ticked = False) -> Response:
    lifecycle.apply(db, user, lifecycle.get(db, rejudge_id), force=force)
    return _back(rejudge_id)


@router.post("/rejudges/{rejudge_id}/cancel", dependencies=[CSRF_CHECK])
def cancel(rejudge_id: int, user: Organizer, db: Db) -> Response:
    lifecycle.cancel(db, user, lifecycle.get(db, rejudge_id))
    return _back(rejudge_id)


@router.post("/rejudges/{rejudge_id}/retry", dependencies=[CSRF_CHECK])
def retry(rejudge_id: int, user: Organizer, db: Db) -> Response:
    lifecycle.retry(db, lifecycle.get(db, rejudge_id), user)
    return _back(rejudge_id)


def _back(rejudge_id: int) -> Response:
    return RedirectResponse(f"/organize/rejudges/{rejudge_id}", 303)
