"""The files that a run made. They are stored apart, so that reading a report stays cheap."""

import re

from sqlalchemy.orm import Session

from hotlap_app.errors import NotFoundError, quote
from hotlap_app.jobs.models import Job, StoredDownload
from hotlap_protocol.report import Download, Report

_UNSAFE = re.compile(r"[^A-Za-z0-9_.+-]|\A[.-]")
_MAX_PART, _MAX_PARTS = 120, 4


def set_apart(db: Session, job: Job, report: Report) -> Report:
    """Store the report's files, and return it with only their names and sizes."""
    listed: dict[str, Download] = {}
    for number, download in enumerate(report.downloads):
        if download.text is None:
            continue
        name = _safe(download.name)
        while name in listed:
            name = f"{number}-{name}"
        content = download.text.encode()
        db.add(StoredDownload(job_id=job.id, name=name, content=content))
        listed[name] = Download(name=name, size=len(content))
    return report.model_copy(update={"downloads": tuple(listed.values())})


def read(db: Session, job: Job, name: str) -> bytes:
    stored = db.get(StoredDownload, (job.id, name)) if name.isprintable() else None
    if stored is None:
        raise NotFoundError(f"Submission {job.submission_id} has no download named {quote(name)}.")
    return stored.content


def _safe(name: str) -> str:
    """A submission chooses its kernels' names. This one needs no quoting in a URL, a header or a shell."""
    parts = [part for part in name.split("/") if part][-_MAX_PARTS:]
    return "/".join(_UNSAFE.sub("_", part[-_MAX_PART:]) for part in parts) or "_"
