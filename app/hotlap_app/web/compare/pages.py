"""Comparing in a browser."""

from fastapi import APIRouter, Request, Response

from hotlap_app.core.errors import HotlapError
from hotlap_app.models.bundles import load_bundle
from hotlap_app.models.jobs import Status
from hotlap_app.web.common import diffs
from hotlap_app.web.common.dependencies import Db
from hotlap_app.web.common.templates import render
from hotlap_app.web.common.visitor import SignedIn
from hotlap_app.workflows.compare import times
from hotlap_app.workflows.submissions import accepting as submissions
from hotlap_protocol.plaintext.timing import TimingLabels

router = APIRouter(include_in_schema=False)

_OTHERS = 10


@router.get("/submissions/{submission_id}/compare")
def compare_page(
    request: Request, submission_id: int, user: SignedIn, db: Db, base: int | None = None
) -> Response:
    job = submissions.job_of(db, user, submission_id)
    recent = submissions.recent_jobs(
        db, user, before=None, limit=_OTHERS + 1, problem=job.version.manifest.slug, status=Status.DONE
    )
    others = [other for other in recent if other.submission_id != submission_id][:_OTHERS]
    page = {"job": job, "others": others, "is_default": base is None}
    try:
        comparison = times.compare(db, user, submission_id, base)
    except HotlapError as error:
        is_refused = base is not None
        status = error.status if is_refused else 200
        page |= {"comparison": None, "error": error, "is_refused": is_refused}
        return render(request, "compare/compare.html", status=status, **page)
    sides = (submissions.job_of(db, user, comparison.base.id), job)
    old, new = (load_bundle(db, side.submission.bundle_digest) for side in sides)
    shown = diffs.shown(comparison.files, old, new)
    page |= {
        "diffs": shown,
        "ways": TimingLabels.of_changes([case.model_dump() for case in comparison.cases]),
    }
    return render(request, "compare/compare.html", status=200, comparison=comparison, **page)
