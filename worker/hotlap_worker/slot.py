"""One device's work: claim a job, judge it under its lease, report it, and claim the next."""

import contextlib
import logging
import math
import threading
import time
import traceback
from collections.abc import Callable
from typing import TypeVar

from hotlap_evaluator.evaluator import EvaluationCancelledError, Evaluator
from hotlap_protocol.job import Job, WorkerHello
from hotlap_protocol.report import Mode, Report, Verdict
from hotlap_worker.heartbeat import Heartbeats
from hotlap_worker.site import LeaseLostError, Site, SiteError, SiteUnavailableError, TokenRefusedError

_RETRY_SECONDS = 0.5
_REPORT_PATIENCE_SECONDS = 600

_Answer = TypeVar("_Answer")

logger = logging.getLogger(__name__)


def discount_disturbance(report: Report, mode: Mode) -> Report:
    """A disturbed timed run is our fault. As a system error it is run again, and never ranks."""
    if report.disturbance is None or mode is Mode.TEST:
        return report
    message = f"The times cannot be relied on: {report.disturbance}"
    return report.model_copy(
        update={"verdict": Verdict.SYSTEM_ERROR, "message": message, "score": None, "score_interval": None}
    )


class Slot:
    """`drain` and `stop` are meant for different threads."""

    def __init__(self, site: Site, evaluator: Evaluator) -> None:
        self._site = site
        self._evaluator = evaluator
        self._busy = threading.Lock()
        self._stopping = threading.Event()
        self._cancel = threading.Event()

    def greet(self, hello: WorkerHello) -> None:
        self._persist(lambda: self._site.hello(hello))

    def drain(self) -> None:
        """Judge jobs until the queue is empty. Raises `SiteError` if the site will not work with us."""
        with self._busy, contextlib.suppress(SiteUnavailableError):  # only once we are stopping
            while True:
                self._cancel.clear()  # before the check, so that no `stop` is missed
                if self._stopping.is_set() or (job := self._persist(self._site.claim)) is None:
                    return
                self._run(job)

    def stop(self, timeout: float) -> None:
        """Take no more jobs, and wait until the current one has been handed back."""
        self._stopping.set()
        self._cancel.set()
        if self._busy.acquire(timeout=timeout):
            self._busy.release()

    def _run(self, job: Job) -> None:
        name = f"submission {job.submission_id}"
        logger.info("%s: judging (%s, attempt %d)", name, job.problem.manifest.slug, job.attempt)
        started = time.monotonic()
        try:
            report = self._judge(job)
            if report is not None:
                self._deliver(job, report)
                logger.info("%s: %s after %.1f s", name, report.verdict, time.monotonic() - started)
            elif self._stopping.is_set():
                self._site.release(job)
                logger.info("%s: handed back to the queue", name)
            else:
                logger.warning("%s: dropped, as the site has taken it back", name)
        except LeaseLostError:
            logger.warning("%s: dropped, as the site has taken it back", name)
        except SiteUnavailableError as error:
            logger.warning("%s: left for the site to requeue when its lease ends. %s", name, error)

    def _judge(self, job: Job) -> Report | None:
        """None if the run was cancelled."""
        try:
            with Heartbeats(self._site, job, self._cancel) as heartbeats:
                report = self._evaluator.evaluate(
                    job.problem, job.submission, job.mode, on_progress=heartbeats.update, cancel=self._cancel
                )
        except EvaluationCancelledError:
            return None
        except Exception:  # a fault of ours must cost one attempt, not the worker
            logger.exception("submission %d: the evaluator failed", job.submission_id)
            return Report(
                verdict=Verdict.SYSTEM_ERROR, message="The evaluator failed.", log=traceback.format_exc()
            )
        return discount_disturbance(report, job.mode)

    def _deliver(self, job: Job, report: Report) -> None:
        try:
            self._persist(lambda: self._site.report(job, report), _REPORT_PATIENCE_SECONDS)
        except (SiteUnavailableError, LeaseLostError, TokenRefusedError):
            raise
        except SiteError as error:
            logger.error("submission %d: the site rejected the report. %s", job.submission_id, error)
            notice = Report(verdict=Verdict.SYSTEM_ERROR, message="The site rejected the worker's report.")
            self._persist(lambda: self._site.report(job, notice), _REPORT_PATIENCE_SECONDS)

    def _persist(self, call: Callable[[], _Answer], patience: float = math.inf) -> _Answer:
        """Repeat `call` while the site is away, until `patience` runs out or we are stopping."""
        deadline = time.monotonic() + patience
        warned = False
        while True:
            try:
                return call()
            except SiteUnavailableError as error:
                if self._stopping.is_set() or time.monotonic() > deadline:
                    raise
                if not warned:
                    logger.warning("%s. Trying again until it answers.", error)
                warned = True
            self._stopping.wait(_RETRY_SECONDS)
