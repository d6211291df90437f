"""What every slot does: claim a job, work on it under its lease, deliver the result, and claim the next."""

import contextlib
import logging
import math
import threading
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, TypeVar

from hotlap_evaluator.evaluator import EvaluationCancelledError
from hotlap_evaluator.sandbox import SandboxError
from hotlap_protocol.build import Build
from hotlap_protocol.job import BuilderHello, CheckJob, Job, WorkerHello
from hotlap_protocol.report import Progress, Report, Verdict
from hotlap_worker.heartbeat import Heartbeats
from hotlap_worker.site import (
    LeaseLostError,
    Result,
    Site,
    SiteError,
    SiteUnavailableError,
    TokenRefusedError,
)

_RETRY_SECONDS = 0.5
_REPORT_PATIENCE_SECONDS = 600
_BROKEN_REST_SECONDS = 5

_Answer = TypeVar("_Answer")

logger = logging.getLogger(__name__)


class Claims(ABC):
    """`stop` is meant for another thread than `drain` and `poll`."""

    doing: ClassVar[str]
    """For the log."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._draining = threading.Lock()
        self._busy = threading.Lock()
        self._stopping = threading.Event()
        self._cancel = threading.Event()
        self._broken_at: float | None = None

    @abstractmethod
    def _prepare(self) -> None:
        """Return once a job could start. Raises `SandboxError` if none could."""

    @abstractmethod
    def _work(self, job: Job | CheckJob, on_progress: Callable[[Progress], None]) -> Result:
        """Raises `EvaluationCancelledError` once `_cancel` is set."""

    def greet(self, hello: WorkerHello | BuilderHello) -> None:
        self._persist(lambda: self._site.hello(hello))

    def drain(self) -> None:
        """Do jobs until none is left. Raises `SiteError` if the site will not work with us."""
        with self._draining:
            self._drain()

    def poll(self) -> None:
        """Claim now and then until stopped. It tells the site that we are live, and needs no broker."""
        while not self._stopping.wait(self._site.claim_again_seconds):
            if self._draining.acquire(blocking=False):
                try:
                    self._drain()
                finally:
                    self._draining.release()

    def stop(self, timeout: float) -> None:
        """Take no more jobs, and wait until the current one has been handed back."""
        self._stopping.set()
        self._cancel.set()
        if self._busy.acquire(timeout=timeout):
            self._busy.release()
        self._site.leave()

    def _drain(self) -> None:
        with contextlib.suppress(SiteUnavailableError):  # only once we are stopping
            while not self._stopping.is_set() and self._is_sound():
                with self._busy:
                    self._cancel.clear()  # before the check, so that no `stop` is missed
                    if self._stopping.is_set() or (job := self._persist(self._site.claim)) is None:
                        return
                    self._run(job)

    def _is_sound(self) -> bool:
        """A worker with no sandbox would use up the tries of every job in the queue."""
        if self._broken_at is not None and time.monotonic() < self._broken_at + _BROKEN_REST_SECONDS:
            return False
        try:
            self._prepare()
        except (SandboxError, OSError) as error:
            if self._broken_at is None and not self._stopping.is_set():
                logger.error("taking no jobs until the sandbox works again. %s", error)
                self._site.leave()
            self._broken_at = time.monotonic()
            return False
        if self._broken_at is not None:
            logger.info("the sandbox works again")
        self._broken_at = None
        return True

    def _run(self, job: Job | CheckJob) -> None:
        name = job.name
        doing = self.doing if isinstance(job, Job) else "measuring" if job.measure_only else "checking"
        logger.info("%s: %s (%s, attempt %d)", name, doing, job.problem.manifest.slug, job.attempt)
        started = time.monotonic()
        try:
            # The lease is kept through the delivery too, since an artifact can take a while to send.
            with Heartbeats(self._site, job, self._cancel) as heartbeats:
                if (result := self._result(job, heartbeats.update)) is not None:
                    self._deliver(job, result)
            if result is not None:
                logger.info("%s: %s after %.1f s", name, _outcome(result), time.monotonic() - started)
            elif self._stopping.is_set():
                self._site.release(job)
                logger.info("%s: handed back to the queue", name)
            elif isinstance(job, CheckJob) and job.gives_way:
                logger.info("%s: put off for other work", name)
            else:
                logger.warning("%s: dropped, as the site has taken it back", name)
        except LeaseLostError:
            logger.warning("%s: dropped, as the site has taken it back", name)
        except SiteUnavailableError as error:
            logger.warning("%s: left for the site to requeue when its lease ends. %s", name, error)

    def _result(self, job: Job | CheckJob, on_progress: Callable[[Progress], None]) -> Result | None:
        """None if the job was cancelled."""
        try:
            return self._work(job, on_progress)
        except EvaluationCancelledError:
            return None
        except Exception:  # a fault of ours must cost one attempt, not the worker
            logger.exception("%s: the evaluator failed", job.name)
            return Report(
                verdict=Verdict.SYSTEM_ERROR, message="The evaluator failed.", log=traceback.format_exc()
            )

    def _deliver(self, job: Job | CheckJob, result: Result) -> None:
        try:
            self._persist(lambda: self._site.report(job, result), _REPORT_PATIENCE_SECONDS)
        except (SiteUnavailableError, LeaseLostError, TokenRefusedError):
            raise
        except SiteError as error:
            logger.error("%s: the site rejected the result. %s", job.name, error)
            notice = Report(
                verdict=Verdict.SYSTEM_ERROR, message="The site rejected the worker's result.", log=str(error)
            )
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


def _outcome(result: Result) -> str:
    if isinstance(result, Report):
        return result.verdict
    return "built" if isinstance(result, Build) else result.fault or "done"
