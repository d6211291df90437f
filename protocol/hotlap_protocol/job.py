"""What the site and its workers say to each other.

A worker calls these routes with its own bearer token:

    POST /api/v1/worker/hello                 WorkerHello -> 204
    POST /api/v1/worker/claim                 -> 200 Job, or 204 if its queue is empty
    POST /api/v1/worker/jobs/{id}/heartbeat   Heartbeat -> 204, or 409 if the lease is no longer its own
    POST /api/v1/worker/jobs/{id}/report      JobResult -> 204 (also when repeated), or 409
    POST /api/v1/worker/jobs/{id}/release     Lease -> 204, or 409; requeues without using up a try
"""

from hotlap_protocol.base import Model, Text
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.hardware import HardwareName
from hotlap_protocol.problem import Problem
from hotlap_protocol.report import Mode, Progress, Report

WORKER_API = "/api/v1/worker"
WAKE_TASK = "hotlap.wake"
"""The one Celery task. It has no arguments: it only tells a worker to claim."""


def queue_name(hardware: str) -> str:
    return f"hotlap.run.{hardware}"


class WorkerHello(Model):
    """Sent at start. It also requeues any job that this worker held before a restart."""

    hardware: HardwareName
    model: Text


class Job(Model):
    id: int
    attempt: int
    submission_id: int
    lease_seconds: float
    mode: Mode
    hardware: HardwareName
    problem: Problem
    submission: Bundle


class Lease(Model):
    """Every write carries the attempt, so that a late worker changes nothing."""

    attempt: int


class Heartbeat(Lease):
    progress: Progress | None = None


class JobResult(Lease):
    report: Report
