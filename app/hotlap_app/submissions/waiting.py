"""What a queued submission is waiting for."""

from sqlalchemy.orm import Session

from hotlap_app.jobs.fleet import Fleet
from hotlap_app.jobs.models import Job, Status
from hotlap_app.workers.hardware import staffed


def waiting_for(db: Session, job: Job) -> str | None:
    """None unless the job is queued."""
    if job.status is not Status.QUEUED:
        return None
    if job.hardware not in staffed(db):
        return (
            f"No {job.hardware} worker has joined this site. "
            "The submission is stored, and runs when one does."
        )
    fleet = Fleet.read(db)
    takers = fleet.takers(job.hardware, job.needs)
    if any(taker.builds_for for taker in takers):
        return "Waiting for a free builder."
    if takers:
        return f"{'Built. ' if job.needs.built_for else ''}Waiting for a free {job.hardware} worker."
    obstacle = fleet.obstacle(job.hardware, job.needs) or "No builder that can compile it is running."
    return f"{obstacle} The submission is stored, and goes on when that changes."
