"""Submitting and reading results with an API token."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, File, Form, Header, Response, UploadFile
from pydantic import BaseModel

from hotlap_app.accounts.callers import AnyCaller, Caller
from hotlap_app.jobs.models import Status
from hotlap_app.rejudges import history
from hotlap_app.submissions import files as submission_files
from hotlap_app.submissions import service
from hotlap_app.submissions.standing import Standing, standing_of
from hotlap_app.submissions.uploads import read_files
from hotlap_app.submissions.waiting import waiting_for
from hotlap_app.web.dependencies import Db
from hotlap_protocol.report import Mode, Progress, Report

router = APIRouter(prefix="/api/v1", tags=["submissions"])


class Accepted(BaseModel):
    id: int


class SubmissionState(BaseModel):
    id: int
    status: Status
    problem: str
    version: int
    hardware: str
    mode: Mode
    submitted_at: datetime
    waiting: str | None
    progress: Progress | None
    report: Report | None
    standing: Standing | None
    results: list[history.Result]


@router.post("/problems/{slug}/submissions", status_code=202)
def submit(
    slug: str,
    user: Caller,
    db: Db,
    response: Response,
    mode: Annotated[str, Form(description=", ".join(Mode))],
    hardware: Annotated[str, Form(description="Default: the files' `#!POPCORN gpu` line")] = "",
    files: Annotated[list[UploadFile] | None, File()] = None,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> Accepted:
    submission = service.submit(
        db,
        user,
        slug,
        hardware=hardware,
        mode=mode,
        uploads=read_files(files),
        idempotency_key=idempotency_key,
    )
    return _accepted(response, submission.id)


@router.post("/submissions", status_code=202)
def submit_anywhere(
    user: Caller,
    db: Db,
    response: Response,
    mode: Annotated[str, Form(description=", ".join(Mode))],
    problem: Annotated[str, Form(description="Default: the files' `#!POPCORN leaderboard` line")] = "",
    hardware: Annotated[str, Form(description="Default: the files' `#!POPCORN gpu` line")] = "",
    files: Annotated[list[UploadFile] | None, File()] = None,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> Accepted:
    return submit(problem, user, db, response, mode, hardware, files, idempotency_key)


@router.post("/submissions/{submission_id}/rank-best", status_code=202)
def rank_best(
    submission_id: int,
    user: Caller,
    db: Db,
    response: Response,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> Accepted:
    return _accepted(response, service.submit_best(db, user, submission_id, idempotency_key).id)


@router.get("/submissions/{submission_id}")
def get_submission(submission_id: int, user: Caller, db: Db, version: int | None = None) -> SubmissionState:
    job = history.against(db, user, service.job_of(db, user, submission_id), version)
    return SubmissionState(
        id=job.submission_id,
        status=job.status,
        problem=job.version.manifest.slug,
        version=job.version.number,
        hardware=job.hardware,
        mode=job.submission.mode,
        submitted_at=job.submission.created_at,
        waiting=waiting_for(db, job),
        progress=job.progress,
        report=job.evaluation.report if job.evaluation else None,
        standing=standing_of(db, job, user),
        results=history.results(db, user, job),
    )


@router.get("/submissions/{submission_id}/source.zip", response_class=Response)
def get_source(submission_id: int, user: AnyCaller, db: Db) -> Response:
    return submission_files.source_zip(db, service.job_for_code(db, user, submission_id))


@router.get("/submissions/{submission_id}/downloads/{name:path}", response_class=Response)
def get_download(submission_id: int, name: str, user: Caller, db: Db) -> Response:
    return submission_files.download(db, service.job_of(db, user, submission_id), name)


def _accepted(response: Response, submission_id: int) -> Accepted:
    response.headers["Location"] = f"{router.prefix}/submissions/{submission_id}"
    return Accepted(id=submission_id)
