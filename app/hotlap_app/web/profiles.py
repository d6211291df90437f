"""A profile as a page, and as JSON."""

from fastapi import APIRouter, Request, Response

from hotlap_app.web.common.callers import AnyCaller
from hotlap_app.web.common.dependencies import Db
from hotlap_app.web.common.paging import PAGE_SIZE, Before, Limit, Offset, Page
from hotlap_app.web.common.templates import render
from hotlap_app.web.common.visitor import AnyVisitor
from hotlap_app.workflows import profiles

router = APIRouter()


@router.get("/api/v1/users/{name}", tags=["account"])
def read_profile(
    name: str, viewer: AnyCaller, db: Db, offset: Offset = 0, before: Before = None, limit: Limit = PAGE_SIZE
) -> profiles.Profile:
    """`offset` pages the ranks, and `before` the history."""
    return profiles.read(db, viewer, name, offset=offset, before=before, limit=limit)


@router.get("/users/{name}", include_in_schema=False)
def profile_page(
    request: Request, name: str, visitor: AnyVisitor, db: Db, page: Page = 1, before: Before = None
) -> Response:
    offset = (page - 1) * PAGE_SIZE
    profile = profiles.read(db, visitor.user, name, offset=offset, before=before, limit=PAGE_SIZE + 1)
    return render(request, "accounts/profile.html", profile=profile, page=page, size=PAGE_SIZE)
