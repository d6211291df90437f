"""A job that kills a whole host costs its neighbours an attempt. Keeping them apart spares the rest."""

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from hotlap_app.models.jobs import Task
from hotlap_app.models.workers import Worker


def has_room(db: Session, worker: Worker) -> bool:
    """Whether its host holds no job that has lost an attempt. That stays so until the transaction ends."""
    if worker.host_id is None:
        return True
    # Waiting could deadlock: the caller may hold the lock on the GPUs, which this one's holder needs next.
    lock = func.pg_try_advisory_xact_lock(func.hashtextextended(f"hotlap.host.{worker.host_id}", 0))
    if not db.scalar(select(lock)):
        return False
    slots = select(Worker.id).where(Worker.host_id == worker.host_id, Worker.id != worker.id)
    return not db.scalar(select(exists().where(Task.worker_id.in_(slots), Task.failures > 0)))
