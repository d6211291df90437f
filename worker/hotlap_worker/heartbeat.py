"""Keeps a job's lease while it is judged, and carries its progress to the site."""

import logging
import threading
from typing import Self

from hotlap_protocol.job import CheckJob, Job
from hotlap_protocol.log_fields import about
from hotlap_protocol.report import Progress
from hotlap_worker.site import LeaseLostError, Site, SiteError, SiteUnavailableError, TokenRefusedError

_LEAST_GAP_SECONDS = 0.25
_LONGEST_GAP_SECONDS = 2
"""A cancelled job holds its device for this long at most."""
_GIVING_WAY_SECONDS = 0.2

logger = logging.getLogger(__name__)


class Heartbeats:
    """Beats from its own thread while entered. Sets `cancel` when the site takes the job away."""

    def __init__(self, site: Site, job: Job | CheckJob, cancel: threading.Event) -> None:
        self.are_failing = False
        self._site = site
        self._job = job
        self._cancel = cancel
        self._progress: Progress | None = None
        self._news = threading.Event()
        self._over = threading.Event()
        self._thread = threading.Thread(
            target=about(**job.log_fields)(self._beat), name="heartbeats", daemon=True
        )

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._news.set()
        self._thread.join()

    def update(self, progress: Progress) -> None:
        self._progress = progress
        self._news.set()

    def _beat(self) -> None:
        interval = min(self._job.lease_seconds / 4, _LONGEST_GAP_SECONDS)
        if isinstance(self._job, CheckJob) and self._job.gives_way:
            interval = min(interval, _GIVING_WAY_SECONDS)
        while not self._over.is_set():
            self._news.wait(interval)
            self._news.clear()
            if self._over.is_set():
                return
            try:
                self._site.heartbeat(self._job, self._progress)
            except (LeaseLostError, TokenRefusedError):
                self._cancel.set()
                return
            except SiteError as error:
                # The run goes on: the site may be back before the lease ends.
                if not self.are_failing:
                    logger.warning("%s: no heartbeat. %s", self._job.name, error)
                self.are_failing = True
                if isinstance(error, SiteUnavailableError):
                    self._over.wait(min(error.retry_after, interval))
            else:
                self.are_failing = False
            self._over.wait(min(_LEAST_GAP_SECONDS, interval))
