"""What can be downloaded of a submission, by page and API alike."""

import shlex

from fastapi import Response
from sqlalchemy.orm import Session

from hotlap_app.jobs import downloads
from hotlap_app.models.bundles import as_zip, load_bundle
from hotlap_app.models.jobs import Job
from hotlap_app.problems import lookup as problems
from hotlap_app.web.common.attachments import attachment
from hotlap_protocol.hardware import device_kind


def source_zip(db: Session, job: Job) -> Response:
    return attachment(_zip_name(job), as_zip(load_bundle(db, job.submission.bundle_digest)))


def download(db: Session, job: Job, name: str) -> Response:
    return attachment(name, downloads.read(db, job, name))


def rerun_command(db: Session, job: Job) -> str:
    """Only a reference problem comes with `hotlap`. For any other, the reader supplies the folder."""
    slug = job.version.manifest.slug
    problem = slug if problems.is_reference(db, job.version) else f"path/to/{slug}"
    options = ["--device", device_kind(job.hardware), "--mode", job.submission.mode]
    return shlex.join(["hotlap", "eval", problem, _zip_name(job), *options])


def _zip_name(job: Job) -> str:
    return f"submission-{job.submission_id}.zip"
