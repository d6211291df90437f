"""Artifacts: keeping them, and finding them again.

What a build is filed under comes from the site's own records and never from the build, and the first one
filed stays. So nothing that a submission does can reach what another loads.
"""

from sqlalchemy import delete, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from hotlap_app.core.retention_bounds import RetentionBound
from hotlap_app.jobs.eligibility import WorkerPool
from hotlap_app.models.bundles import delete_unused, load_bundle, store_bundle
from hotlap_app.models.jobs import ENDED, Job, StoredBuild
from hotlap_protocol.base import shorten
from hotlap_protocol.build import Build, Target
from hotlap_protocol.bundle import Bundle

_MAX_LOG = 100_000
_NOTHING = Bundle(files=()).digest


def keep(db: Session, job: Job, target: Target, toolchain: str, build: Build) -> None:
    key, log = _key(job, target, toolchain), shorten(build.log, _MAX_LOG)
    digest = store_bundle(db, build.artifact)
    size = len(log.encode()) + sum(len(file.content) for file in build.artifact.files)
    result = {"artifact_digest": digest, "seconds": build.seconds, "log": log, "size": size}
    db.execute(insert(StoredBuild).values(key | result).on_conflict_do_nothing())
    stored = db.scalars(select(StoredBuild).filter_by(**key).with_for_update(read=True, key_share=True)).one()
    if stored.artifact_digest != digest:
        delete_unused(db, [digest])
    _attach(db, job, stored, reused=build.reused)


def reuse(db: Session, job: Job) -> bool:
    """Give the job an earlier build that a builder of today would repeat, if there is one."""
    for candidate in WorkerPool.read(db).builders(job.hardware, job.needs):
        target, builder = candidate.builds_for, candidate.worker.builder
        if target and builder and target != job.needs.built_for:
            same = select(StoredBuild).filter_by(**_key(job, target, builder.toolchain))
            if stored := db.scalar(same.with_for_update(read=True, key_share=True)):
                _attach(db, job, stored, reused=True)
                return True
    return False


def load(db: Session, job: Job, target: Target | None) -> Build | None:
    """The job's build, if it is for this target."""
    stored = job.build
    if stored is None or stored.target != target:
        return None
    return Build(
        artifact=load_bundle(db, stored.artifact_digest),
        seconds=0 if job.build_reused else stored.seconds,
        log=stored.log,
        reused=job.build_reused,
    )


def forget(db: Session, bound: RetentionBound) -> bool:
    """Delete a batch of those that are over the bound. Return whether there may be more."""
    in_use = select(Job.id).where(Job.build_id == StoredBuild.id, Job.status.not_in(ENDED))
    is_unused = in_use.limit(1).scalar_subquery().is_(None)  # for NOT EXISTS, Postgres may read all jobs
    unused = select(StoredBuild.id).where(is_unused).with_for_update(skip_locked=True)
    surplus, is_full = bound.surplus(db, unused, StoredBuild.size, StoredBuild.created_at)
    # Asked again under the locks, since a job may have taken one up just before.
    gone = delete(StoredBuild).where(StoredBuild.id.in_(surplus), is_unused)
    delete_unused(db, db.scalars(gone.returning(StoredBuild.artifact_digest)).all())
    return is_full


def _key(job: Job, target: Target, toolchain: str) -> dict[str, object]:
    return {
        "submission_digest": job.submission.bundle_digest,
        "problem_version_id": job.problem_version_id,
        "target": target,
        "toolchain": toolchain,
    }


def _attach(db: Session, job: Job, stored: StoredBuild, *, reused: bool) -> None:
    job.build, job.build_reused = stored, reused
    # A file that cannot be imported without a GPU yields nothing, so its run worker needs the compilers.
    if stored.artifact_digest == _NOTHING and WorkerPool.read(db).can_judge(
        job.hardware, job.needs.on_one_host()
    ):
        job.needs = job.needs.on_one_host()
    else:
        job.needs = job.needs.model_copy(update={"built_for": stored.target})
