"""Comparing with an API token."""

from typing import Annotated

from fastapi import APIRouter, Query

from hotlap_app.web.common.callers import Caller
from hotlap_app.web.common.dependencies import Db
from hotlap_app.workflows.compare import times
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
    return times.compare(db, user, submission_id, base)
