"""The routes that workers call. `hotlap_protocol.job` describes them."""

from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, Response
from pydantic import BaseModel

from hotlap_app.errors import HotlapError
from hotlap_app.jobs import leases, queue
from hotlap_app.web.dependencies import BearerToken, Db, SiteSettings
from hotlap_app.workers import service as workers
from hotlap_app.workers.models import Worker
from hotlap_protocol.job import WORKER_API, Heartbeat, JobResult, Lease, WorkerHello

router = APIRouter(prefix=WORKER_API, include_in_schema=False)
_Body = TypeVar("_Body", bound=BaseModel)


def _worker(token: BearerToken, db: Db) -> Worker:
    return workers.authenticate(db, token)


Caller = Annotated[Worker, Depends(_worker)]


@router.post("/hello", status_code=204)
def hello(body: WorkerHello, worker: Caller, db: Db, settings: SiteSettings) -> None:
    workers.introduce(db, worker, body)
    leases.recover_after_restart(db, worker, settings.max_attempts)


@router.post("/claim")
def claim(worker: Caller, db: Db, settings: SiteSettings) -> Response:
    job = queue.claim(db, worker, settings.lease_seconds)
    if job is None:
        return Response(status_code=204)
    return Response(job.model_dump_json(), media_type="application/json")


@router.post("/jobs/{job_id}/heartbeat", status_code=204)
def heartbeat(job_id: int, body: Heartbeat, worker: Caller, db: Db, settings: SiteSettings) -> None:
    leases.heartbeat(db, worker, job_id, _storable(body), settings.lease_seconds)


@router.post("/jobs/{job_id}/report", status_code=204)
def report(job_id: int, body: JobResult, worker: Caller, db: Db, settings: SiteSettings) -> None:
    leases.report(db, worker, job_id, _storable(body), settings.max_attempts)


@router.post("/jobs/{job_id}/release", status_code=204)
def release(job_id: int, body: Lease, worker: Caller, db: Db) -> None:
    leases.release(db, worker, job_id, body.attempt)


def _storable(body: _Body) -> _Body:
    """Python's JSON reader lets in NaN and lone surrogates, which could be stored but never read back."""
    try:
        return body.model_validate_json(body.model_dump_json())
    except ValueError as error:
        raise HotlapError("The body holds a number or a string that JSON does not allow.") from error
