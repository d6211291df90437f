"""Comparing with an API token."""

from typing import Annotated

from fastapi import APIRouter, Query

from hotlap_app.accounts.callers import Caller
from hotlap_app.compare import service
from hotlap_app.web.dependencies import Db
from hotlap_protocol.replies.comparison import Comparison

router = APIRouter(prefix="/api/v1", tags=["submissions"])


@router.get("/submissions/{submission_id}/compare")
def compare_submissions(
    submission_id: int,
    user: Caller,
    db: Db,
    base: Annotated[int | None, Query(description="By default your best other submission")] = None,
) -> Comparison:
    """This submission is the head. You must be able to read both."""
    return service.compare(db, user, submission_id, base)
