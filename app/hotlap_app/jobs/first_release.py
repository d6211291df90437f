"""A job as a worker of the first release reads it. Its manifest refuses any key that it does not know."""

from typing import Any

from hotlap_protocol.job import Job


def _keys(names: str, **nested: Any) -> dict[str, Any]:
    return dict.fromkeys(names.split(), True) | nested


_CASES = {"__all__": _keys("params device bytes")}
_MANIFEST = _keys(
    "format slug title interface hardware score",
    tolerance=_keys("atol rtol"),
    tests=_CASES,
    benchmarks=_CASES,
    secret=_CASES,
    limits=_keys(
        "compile_seconds prepare_seconds test_seconds benchmark_seconds check_seconds "
        "memory_mb disk_mb output_mb processes"
    ),
    sampling=_keys("min_samples precision budget_seconds"),
)
_JOB = _keys(
    "id attempt submission_id lease_seconds mode hardware submission",
    problem=_keys("statement code starters", manifest=_MANIFEST),
)


def dump_job(job: Job) -> str:
    return job.model_dump_json(include=_JOB)
