from datetime import datetime
from enum import StrEnum

from sqlalchemy import Double, ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from hotlap_app.database import Base, Document, Id, Key, Now
from hotlap_app.jobs.needs import Needs
from hotlap_app.problems.models import ProblemVersion
from hotlap_app.submissions.models import Submission
from hotlap_app.workers.models import Worker
from hotlap_protocol.build import Target
from hotlap_protocol.report import Progress, Report, Verdict


class Status(StrEnum):
    QUEUED = "queued"
    BUILDING = "building"
    RUNNING = "running"
    DONE = "done"
    CANCELLED = "cancelled"


class Outcome(StrEnum):
    BUILT = "built"
    JUDGED = "judged"
    FAULT = "fault"
    """The worker reported a `system_error`."""
    LOST = "lost"
    """The lease ran out, or the worker restarted."""
    RELEASED = "released"


class Evaluation(Base):
    """The one result of a job. Immutable: a trigger refuses updates."""

    __tablename__ = "evaluations"

    id: Mapped[Id]
    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id"), unique=True)
    verdict: Mapped[Verdict]
    score: Mapped[float | None] = mapped_column(Double)
    method: Mapped[str]
    report: Mapped[Report] = mapped_column(Document(Report), deferred=True)
    created_at: Mapped[Now]


class StoredDownload(Base):
    """A file that a job's report lists. Immutable."""

    __tablename__ = "downloads"

    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[bytes]


class StoredBuild(Base):
    """What a builder made of a submission. Immutable."""

    __tablename__ = "builds"
    __table_args__ = (
        UniqueConstraint(
            "submission_digest", "problem_version_id", "target", "toolchain", name="builds_inputs_key"
        ),
    )

    id: Mapped[Id]
    submission_digest: Mapped[str] = mapped_column(ForeignKey("bundles.digest"))
    problem_version_id: Mapped[int] = mapped_column(ForeignKey("problem_versions.id"))
    target: Mapped[Target] = mapped_column(Key(Target))
    toolchain: Mapped[str]
    artifact_digest: Mapped[str] = mapped_column(ForeignKey("bundles.digest"))
    seconds: Mapped[float] = mapped_column(Double)
    log: Mapped[str]
    created_at: Mapped[Now] = mapped_column(index=True)


class Attempt(Base):
    """One claim of a job."""

    __tablename__ = "job_attempts"

    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    worker_id: Mapped[int] = mapped_column(ForeignKey("workers.id"))
    builds_for: Mapped[Target | None] = mapped_column(Document(Target))
    """None for a run."""
    started_at: Mapped[Now]
    ended_at: Mapped[datetime | None]
    outcome: Mapped[Outcome | None]
    detail: Mapped[str | None]
    """What went wrong, for organizers only: it may quote the problem's code."""

    worker: Mapped[Worker] = relationship()


class Job(Base):
    """Judging one submission against one problem version. A build is a round of its own, before the run."""

    __tablename__ = "jobs"
    __table_args__ = (
        Index("jobs_queued_idx", "hardware", "id", postgresql_where=text("status = 'queued'")),
        Index("jobs_leased_idx", "worker_id", postgresql_where=text("worker_id IS NOT NULL")),
    )

    id: Mapped[Id]
    submission_id: Mapped[int] = mapped_column(ForeignKey("submissions.id"), index=True)
    problem_version_id: Mapped[int] = mapped_column(ForeignKey("problem_versions.id"))
    hardware: Mapped[str] = mapped_column(ForeignKey("hardware_types.name"))
    status: Mapped[Status] = mapped_column(default=Status.QUEUED)
    attempt: Mapped[int] = mapped_column(default=0)
    """The number of the latest claim."""
    failures: Mapped[int] = mapped_column(default=0)
    """The build and the run each have their own tries."""
    needs: Mapped[Needs] = mapped_column(Key(Needs), server_default="{}")
    build_id: Mapped[int | None] = mapped_column(ForeignKey("builds.id", ondelete="SET NULL"), index=True)
    build_reused: Mapped[bool] = mapped_column(default=False, server_default="false")
    worker_id: Mapped[int | None] = mapped_column(ForeignKey("workers.id"))
    """Set, like the two columns below, only while the job is leased."""
    lease_expires_at: Mapped[datetime | None]
    progress: Mapped[Progress | None] = mapped_column(Document(Progress))
    created_at: Mapped[Now]

    submission: Mapped[Submission] = relationship()
    version: Mapped[ProblemVersion] = relationship()
    build: Mapped[StoredBuild | None] = relationship()
    evaluation: Mapped[Evaluation | None] = relationship()
    attempts: Mapped[list[Attempt]] = relationship(order_by=Attempt.number, viewonly=True)

    @property
    def has_ended(self) -> bool:
        return self.status in (Status.DONE, Status.CANCELLED)
