"""A job as its worker reads it. A worker's manifest refuses any key that it does not know."""

from typing import Any

from hotlap_app.models.workers import Worker
from hotlap_protocol.features import COMMON_KEYS, FIRST_KEYS, only_keys
from hotlap_protocol.job import Claim

_FIRST_FIELDS = ("id", "attempt", "submission_id", "lease_seconds", "mode", "hardware", "submission")


def dump_job(job: Claim, worker: Worker) -> str:
    is_first_release = worker.runner is None and worker.builder is None
    keys = FIRST_KEYS if is_first_release else COMMON_KEYS | worker.features
    fields: dict[str, Any] = dict.fromkeys(
        _FIRST_FIELDS if is_first_release else type(job).model_fields, True
    )
    fields["problem"] = dict.fromkeys(type(job.problem).model_fields, True) | {
        "manifest": only_keys(job.problem.manifest, keys)
    }
    if is_first_release:
        del fields["problem"]["solutions"]
    return job.model_dump_json(include=fields)
