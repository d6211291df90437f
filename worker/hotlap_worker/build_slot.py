"""A builder's work: compiling a job for the worker that will run it."""

from collections.abc import Callable

from hotlap_evaluator.build import Builder
from hotlap_evaluator.sandbox import SandboxError
from hotlap_protocol.build import Build
from hotlap_protocol.job import CheckJob, Job
from hotlap_protocol.report import PhaseName, Progress, Report, Verdict
from hotlap_worker.claims import ClaimLoop
from hotlap_worker.cpu_lock import CpuLock
from hotlap_worker.site import Site


class BuildSlot(ClaimLoop):
    doing = "building"

    def __init__(
        self, site: Site, builder: Builder, check_sandbox: Callable[[], None], cpu_lock: CpuLock
    ) -> None:
        super().__init__(site)
        self._builder = builder
        self._check_sandbox = check_sandbox
        self._cpu_lock = cpu_lock
        self._in_doubt = False

    def _prepare(self) -> None:
        """A check starts a sandbox, so it is made only after a fault."""
        self._cpu_lock.prepare()
        if self._in_doubt:
            self._check_sandbox()
        self._in_doubt = False

    def _work(self, job: Job | CheckJob, on_progress: Callable[[Progress], None]) -> Report | Build:
        if isinstance(job, CheckJob) or job.target is None:
            return Report(verdict=Verdict.SYSTEM_ERROR, message="The site named no target to build for.")
        on_progress(Progress(phase=PhaseName.BUILD))
        try:
            with self._cpu_lock.hold("building", self._cancel):
                build = self._builder.build(job.problem, job.submission, job.target, cancel=self._cancel)
        except (SandboxError, OSError) as error:
            self._in_doubt = True
            return Report(verdict=Verdict.SYSTEM_ERROR, message=str(error))
        if build.failure is None:
            return build
        environment = build.failure.environment.model_copy(update={"hardware": job.hardware})
        return build.failure.model_copy(update={"environment": environment})
