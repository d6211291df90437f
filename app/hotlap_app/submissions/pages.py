"""Uploading in a browser, and following the result."""

import hashlib
import secrets
from typing import Annotated, Any

from fastapi import APIRouter, File, Form, Query, Request, Response, UploadFile
from fastapi.responses import RedirectResponse
from sqlalchemy.orm import Session

from hotlap_app.accounts.models import User
from hotlap_app.accounts.visitor import CSRF_CHECK, AnyVisitor, SignedIn
from hotlap_app.bundles import load_bundle
from hotlap_app.competitions import access
from hotlap_app.database import MAX_ID
from hotlap_app.errors import HotlapError
from hotlap_app.jobs.models import Job
from hotlap_app.moderation.exclusion import covering
from hotlap_app.moderation.results import can_review
from hotlap_app.problems.figures import Yardstick
from hotlap_app.rejudges import history
from hotlap_app.submissions import files as submission_files
from hotlap_app.submissions import service
from hotlap_app.submissions.form import upload_form
from hotlap_app.submissions.standing import standing_of
from hotlap_app.submissions.uploads import read_files
from hotlap_app.submissions.waiting import waiting_for
from hotlap_app.web.dependencies import Db
from hotlap_app.web.templates import render
from hotlap_protocol.report import Mode

router = APIRouter(include_in_schema=False)

PAGE_SIZE = 50


@router.get("/problems/{slug}/submit")
def upload_page(request: Request, slug: str, user: SignedIn, db: Db, hardware: str = "") -> Response:
    return _upload_page(request, db, user, slug, hardware, Mode.RANKED)


@router.post("/problems/{slug}/submit", dependencies=[CSRF_CHECK])
def upload(
    request: Request,
    slug: str,
    user: SignedIn,
    db: Db,
    hardware: Annotated[str, Form()] = "",
    mode: Annotated[str, Form()] = "",
    nonce: Annotated[str, Form()] = "",
    files: Annotated[list[UploadFile] | None, File()] = None,
) -> Response:
    uploads = list(read_files(files))
    try:
        submission = service.submit(
            db,
            user,
            slug,
            hardware=hardware,
            mode=mode,
            uploads=uploads,
            idempotency_key=_form_key(nonce, slug, hardware, mode, uploads),
        )
    except HotlapError as error:
        db.rollback()
        return _upload_page(request, db, user, slug, hardware, mode, error)
    return RedirectResponse(f"/submissions/{submission.id}", 303)


@router.get("/submissions")
def my_submissions(
    request: Request, user: SignedIn, db: Db, before: Annotated[int | None, Query(ge=1, le=MAX_ID)] = None
) -> Response:
    jobs = service.recent_jobs(db, user, before=before, limit=PAGE_SIZE + 1)
    return render(request, "submissions/list.html", jobs=jobs[:PAGE_SIZE], has_more=len(jobs) > PAGE_SIZE)


@router.get("/submissions/{submission_id}")
def submission_page(
    request: Request, submission_id: int, user: SignedIn, db: Db, version: int | None = None
) -> Response:
    job = history.against(db, user, service.job_of(db, user, submission_id), version)
    files = load_bundle(db, job.submission.bundle_digest).files
    command = submission_files.rerun_command(db, job)
    return render(
        request,
        "submissions/submission.html",
        files=files,
        command=command,
        results=history.results(db, user, job),
        is_disqualified=user.is_organizer and bool(covering(db, job.submission)),
        can_review=user.is_organizer and can_review(db, job),
        **_run(db, user, job),
    )


@router.get("/submissions/{submission_id}/run")
def run_fragment(
    request: Request, submission_id: int, user: SignedIn, db: Db, version: int | None = None
) -> Response:
    """The part of the submission page that changes, for its script to fetch."""
    job = history.against(db, user, service.job_of(db, user, submission_id), version)
    return render(request, "submissions/run.html", **_run(db, user, job))


@router.post("/submissions/{submission_id}/rank-best", dependencies=[CSRF_CHECK])
def rank_best(submission_id: int, user: SignedIn, db: Db, nonce: Annotated[str, Form()] = "") -> Response:
    submission = service.submit_best(db, user, submission_id, _form_key(nonce, submission_id))
    return RedirectResponse(f"/submissions/{submission.id}", 303)


@router.get("/submissions/{submission_id}/source.zip")
def source(submission_id: int, visitor: AnyVisitor, db: Db) -> Response:
    return submission_files.source_zip(db, service.job_for_code(db, visitor.user, submission_id))


@router.get("/submissions/{submission_id}/source")
def code_page(request: Request, submission_id: int, visitor: AnyVisitor, db: Db) -> Response:
    job = service.job_for_code(db, visitor.user, submission_id)
    files = load_bundle(db, job.submission.bundle_digest).files
    return render(request, "submissions/code.html", job=job, files=files)


@router.get("/submissions/{submission_id}/downloads/{name:path}")
def download(submission_id: int, name: str, user: SignedIn, db: Db) -> Response:
    return submission_files.download(db, service.job_of(db, user, submission_id), name)


def _form_key(nonce: str, *sent: object) -> str | None:
    """The Back button can bring back a used form, so the key also covers what is sent with it."""
    return f"form-{hashlib.sha256(ascii((nonce, *sent)).encode()).hexdigest()}" if nonce else None


def _run(db: Session, viewer: User, job: Job) -> dict[str, Any]:
    return {
        "job": job,
        "report": job.evaluation.report if job.evaluation else None,
        "standing": standing_of(db, job, viewer),
        "yardstick": Yardstick.read(
            db, job.version, job.hardware, job.evaluation.method if job.evaluation else None
        ),
        "waiting": waiting_for(db, job),
        "nonce": secrets.token_hex(16),
    }


def _upload_page(
    request: Request,
    db: Session,
    user: User,
    slug: str,
    hardware: str,
    mode: str,
    error: HotlapError | None = None,
) -> Response:
    problem = access.problem(db, user, slug)
    return render(
        request,
        "submissions/upload.html",
        status=error.status if error else 200,
        title=problem.manifest.title,
        form=upload_form(db, problem),
        hardware=hardware,
        mode=mode,
        error=error,
    )
