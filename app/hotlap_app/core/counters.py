"""What a site process counts as it happens. Those of one `hotlap site` are added up when read.

No label takes its value from a request, so none can grow without bound.
"""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

REGISTRY = CollectorRegistry()
_JOB_SECONDS = (0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600)

REQUESTS = Counter(
    "hotlap_http_requests", "Requests answered", ("method", "route", "status"), registry=REGISTRY
)
REQUEST_SECONDS = Histogram(
    "hotlap_http_request_seconds",
    "From a request's start to that of its reply",
    ("method", "route"),
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10),
    registry=REGISTRY,
)
STREAMS = Gauge(
    "hotlap_open_streams",
    "Live pages and other event streams",
    multiprocess_mode="livesum",
    registry=REGISTRY,
)
SUBMISSIONS = Counter("hotlap_submissions", "Submissions accepted", ("hardware", "mode"), registry=REGISTRY)
VERDICTS = Counter("hotlap_verdicts", "Results of jobs", ("hardware", "verdict"), registry=REGISTRY)
TRIES = Counter("hotlap_tries", "Claims that have ended", ("hardware", "outcome"), registry=REGISTRY)
WAIT_SECONDS = Histogram(
    "hotlap_job_wait_seconds",
    "From an upload to its first claim",
    ("hardware",),
    buckets=_JOB_SECONDS,
    registry=REGISTRY,
)
TRY_SECONDS = Histogram(
    "hotlap_try_seconds",
    "From a claim to its end",
    ("hardware", "round"),
    buckets=_JOB_SECONDS,
    registry=REGISTRY,
)
SWEPT = Gauge(
    "hotlap_sweep_last_success_timestamp_seconds",
    "When a sweep last ran without a fault, or 0",
    multiprocess_mode="max",
    registry=REGISTRY,
)
