"""Quotas: competitors read what they have left, and organizers set them."""

from typing import Annotated

from fastapi import APIRouter, Body
from pydantic import StrictInt

from hotlap_app.accounts.callers import ApiOrganizer, Caller
from hotlap_app.quotas import allowances, changing
from hotlap_app.quotas.changing import Quotas, Scope
from hotlap_app.web.dependencies import Db
from hotlap_protocol.replies.quotas import Allowances

router = APIRouter(prefix="/api/v1", tags=["quotas"])


@router.get("/me/quotas")
def get_my_quotas(user: Caller, db: Db) -> Allowances:
    return allowances.of(db, user)


@router.get("/quotas")
def get_quotas(organizer: ApiOrganizer, db: Db, competition: str = "", user: str = "") -> Quotas:
    """The site's, or those of one competition or one user."""
    return changing.view(db, Scope.named(db, organizer, competition, user))


@router.patch("/quotas")
def set_quotas(
    organizer: ApiOrganizer,
    db: Db,
    values: Annotated[dict[str, StrictInt | str | None], Body(embed=True)],
    competition: str = "",
    user: str = "",
) -> Quotas:
    """`values` maps a quota's name, or `all`, to a number, `off` or `default`. The others stay."""
    scope = Scope.named(db, organizer, competition, user)
    changing.change(db, organizer, scope, values)
    return changing.view(db, scope)
