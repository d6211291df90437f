"""A zip of submissions' files and results, written as it is sent. It holds no connection between batches."""

import tempfile
import zipfile
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime
from typing import IO

from fastapi import Response
from fastapi.concurrency import iterate_in_threadpool
from fastapi.responses import StreamingResponse
from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from hotlap_app.models.bundles import load_bundle
from hotlap_app.models.jobs import Evaluation, Job
from hotlap_app.models.submissions import Submission
from hotlap_app.problems.figures import ReferenceFigures
from hotlap_app.web.common.attachments import disposition
from hotlap_app.web.common.dependencies import Site
from hotlap_app.web.common.zip_sink import ZipSink
from hotlap_app.web.exports.formats import csv_lines
from hotlap_app.workflows.moderation import submission_rows
from hotlap_app.workflows.moderation.submission_rows import Record, Selection
from hotlap_protocol.report import Mode

_BATCH, _BATCH_BYTES = 50, 4 << 20
_SUBMISSION_COLUMNS = [*Record.model_fields, "speedup", "languages", "folder"]
_CASE_COLUMNS = ["submission_id", "case", "kind", "verdict", "seconds", "low", "high", "speedup", "timed_by"]


def response(site: Site, selection: Selection, mode: Mode | None) -> Response:
    """Deleted submissions are left out."""
    more = [Submission.deleted_at.is_(None), *([Submission.mode == mode] if mode else [])]

    async def content() -> AsyncIterator[bytes]:
        with tempfile.TemporaryFile() as submissions, tempfile.TemporaryFile() as cases:
            archive = _Archive(Selection((*selection.conditions, *more)), submissions, cases)
            while part := await site.run(archive.next_batch):
                yield part
            async for part in iterate_in_threadpool(archive.tables()):
                yield part

    return StreamingResponse(content(), media_type="application/zip", headers=disposition("submissions.zip"))


class _Archive:
    def __init__(self, selection: Selection, submissions: IO[bytes], cases: IO[bytes]) -> None:
        """The tables grow in these two files, and go last."""
        self._selection, self._submissions, self._cases = selection, submissions, cases
        self._sink, self._last = ZipSink(), 0
        self._zip = zipfile.ZipFile(self._sink, "w")
        submissions.write(csv_lines([_SUBMISSION_COLUMNS]))
        cases.write(csv_lines([_CASE_COLUMNS]))

    def next_batch(self, db: Session) -> bytes:
        """Empty after the last."""
        references: dict[tuple[int, str, str], ReferenceFigures] = {}
        for record in submission_rows.oldest(db, self._selection, after=self._last, limit=_BATCH):
            folder = f"{record.problem}/{record.id}-{record.user.rstrip('.')}"
            for file in load_bundle(db, record.digest).files:
                self._zip.writestr(_member(f"{folder}/{file.path}", record.submitted_at), file.content)
            figures = self._note_cases(db, record, references)
            self._submissions.write(csv_lines([[*record.model_dump(mode="json").values(), *figures, folder]]))
            self._last = record.id
            if len(self._sink.held) > _BATCH_BYTES:
                break
        return self._sink.take()

    def tables(self) -> Iterator[bytes]:
        for name, table in (("submissions.csv", self._submissions), ("cases.csv", self._cases)):
            member = _member(name, datetime.now(UTC))
            member.file_size = table.tell()
            table.seek(0)
            with self._zip.open(member, "w") as packed:
                while chunk := table.read(_BATCH_BYTES):
                    packed.write(chunk)
                    yield self._sink.take()
        self._zip.close()
        yield self._sink.take()

    def _note_cases(
        self, db: Session, record: Record, references: dict[tuple[int, str, str], ReferenceFigures]
    ) -> tuple[float | None, list[str]]:
        """Return its speed-up and its languages."""
        judged = select(Job).filter_by(submission_id=record.id, is_current=True)
        job = db.scalars(judged.options(joinedload(Job.evaluation).undefer(Evaluation.report))).one()
        if job.evaluation is None or record.verdict is None:
            return None, []
        report, key = job.evaluation.report, (job.problem_version_id, job.hardware, job.evaluation.method)
        if key not in references:
            references[key] = ReferenceFigures.read(db, job.version, *key[1:])
        for case, figures in zip(report.cases, references[key].of_cases(report.cases), strict=True):
            timing = case.timing
            times = (timing.median, timing.interval.low, timing.interval.high) if timing else (None,) * 3
            row = [
                record.id,
                case.name,
                case.kind,
                case.verdict,
                *times,
                figures.speedup,
                timing and timing.timed_by,
            ]
            self._cases.write(csv_lines([row]))
        return references[key].of(report.score).speedup if report.score else None, list(report.languages)


def _member(name: str, at: datetime) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name, at.astimezone(UTC).timetuple()[:6])
    member.compress_type, member.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
    return member
