"""Competitors who upload, and GPU workers that only pretend to judge."""

import asyncio
import contextlib
import itertools
import json
import random
import statistics
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from benchmarks.load import seed
from benchmarks.load.stack import Stack
from benchmarks.load.wire import Connection, Headers
from hotlap_app import admin
from hotlap_app.web.common.visitor import COOKIE
from hotlap_protocol.build import Target
from hotlap_protocol.card import Calibration, Card
from hotlap_protocol.job import (
    PROTOCOL,
    PROTOCOL_VERSION,
    WORKER_API,
    Health,
    Heartbeat,
    JobResult,
    WorkerHello,
)
from hotlap_protocol.report import (
    CaseResult,
    Environment,
    Interval,
    PhaseName,
    Progress,
    Report,
    Timing,
    Verdict,
)

_PROBLEMS = Path(__file__).parents[2] / "reference_problems"
KERNEL = "".join(
    (_PROBLEMS / one / "starters/triton_kernel.py").read_text() for one in ("attention", "matmul")
)
"""Two Triton kernels: 2.5 kB that the site has to parse."""
RESULTS_PER_SECOND = 5
_BOUNDARY = "hotlap-load"
_SAMPLES = 100
_LANGUAGES = ("cuda", "triton", "pytorch", "cute", "mojo", "cupy", "numba", "warp", "tilelang", "c", "c++")
_HELLO = WorkerHello(
    hardware=seed.HARDWARE,
    model="NVIDIA H100 80GB HBM3",
    target=Target(device="cuda", architecture="sm_90", runtime="pretended"),
    languages=dict.fromkeys(_LANGUAGES, "1.0"),
)


_CARD = Card(
    model=_HELLO.model,
    memory_mb=81559,
    calibration=Calibration(multiprocessors=132, bytes_per_second=3e12, flops=6e13),
)


def bearer(user: int) -> Headers:
    return {"Authorization": f"Bearer {seed.token(user)}"}


def cookie(user: int) -> Headers:
    return {"Cookie": f"{COOKIE}={seed.token(user)}"}


async def upload(
    site: Connection, user: int, code: str, hardware: str = seed.HARDWARE, problem: str = seed.PROBLEM
) -> int:
    parts = {'"mode"': "ranked", '"hardware"': hardware, '"files"; filename="submission.py"': code}
    body = "".join(
        f"--{_BOUNDARY}\r\nContent-Disposition: form-data; name={name}\r\n\r\n{value}\r\n"
        for name, value in parts.items()
    )
    headers = {
        "Content-Type": f"multipart/form-data; boundary={_BOUNDARY}",
        "Idempotency-Key": random.randbytes(16).hex(),
        **bearer(user),
    }
    path = f"/api/v1/problems/{problem}/submissions"
    return json.loads(await site.post(path, headers, f"{body}--{_BOUNDARY}--\r\n".encode()))["id"]


class Gpu:
    def __init__(self, stack: Stack, number: int) -> None:
        token = admin.create_worker_token(stack.database_url, f"gpu{number}")
        self._headers = {"Authorization": f"Bearer {token}", PROTOCOL: PROTOCOL_VERSION}
        self._job: dict[str, Any] = {}

    async def hello(self, site: Connection) -> None:
        await site.post(f"{WORKER_API}/hello", self._headers, _HELLO.model_dump_json().encode())
        await site.post(f"{WORKER_API}/health", self._headers, Health(card=_CARD).model_dump_json().encode())

    async def claim(self, site: Connection) -> bool:
        self._job = json.loads(await site.post(f"{WORKER_API}/claim", self._headers) or b"{}")
        return bool(self._job)

    async def heartbeat(self, site: Connection) -> None:
        """Each has news, as most of a short job's do."""
        progress = Progress(phase=PhaseName.BENCHMARK, cases=_cases(1e-4)[:5])
        await self._tell(site, "heartbeat", Heartbeat(attempt=self._job["attempt"], progress=progress))

    async def report(self, site: Connection, score: float) -> None:
        report = Report(
            verdict=Verdict.PASSED,
            message="All cases passed.",
            score=score,
            score_interval=_around(score),
            languages=("triton",),
            cases=_cases(score),
            environment=Environment(hardware=seed.HARDWARE, model=_HELLO.model, method=seed.METHOD),
        )
        await self._tell(site, "report", JobResult(attempt=self._job["attempt"], report=report))

    async def _tell(self, site: Connection, action: str, body: Heartbeat | JobResult) -> None:
        path = f"{WORKER_API}/jobs/{self._job['id']}/{action}"
        await site.post(path, self._headers, body.model_dump_json().encode())


class Fleet:
    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self.gpus = [Gpu(stack, number) for number in range(stack.size.workers)]
        self.results = 0
        scores = [score for _, score in stack.main_board()]
        self._record, self._median = scores[0], statistics.median(scores)

    async def join(self) -> None:
        with Connection(self._stack.port(0)) as site:
            for gpu in self.gpus:
                await gpu.hello(site)

    def next_score(self) -> float:
        """It lands in the board's upper half, so most move their author up. Each fiftieth is a record."""
        self.results += 1
        if self.results % 50:
            return random.uniform(self._record, self._median)
        self._record *= 0.999
        return self._record

    async def judge(self, gpu: Gpu, site: Connection) -> None:
        if await gpu.claim(site):
            await gpu.report(site, self.next_score())

    @contextlib.asynccontextmanager
    async def judging(self) -> AsyncIterator[None]:
        """Meanwhile, results enter the main board at a steady rate, however long each takes."""
        idle = asyncio.Queue()
        for gpu in self.gpus:
            idle.put_nowait(gpu)
        ended = asyncio.Event()

        async def judge(gpu: Gpu, port: int) -> None:
            with Connection(port) as site:
                await self.judge(gpu, site)
            idle.put_nowait(gpu)

        async def deal(jobs: asyncio.TaskGroup) -> None:
            began = asyncio.get_running_loop().time()
            for turn in itertools.count():
                await asyncio.sleep(began + turn / RESULTS_PER_SECOND - asyncio.get_running_loop().time())
                gpu = await idle.get()
                if ended.is_set():
                    return
                jobs.create_task(judge(gpu, self._stack.port(turn)))

        async with asyncio.TaskGroup() as jobs:
            jobs.create_task(deal(jobs))
            yield
            ended.set()


def _around(seconds: float) -> Interval:
    return Interval(low=seconds * 0.999, high=seconds * 1.001)


def _cases(seconds: float) -> tuple[CaseResult, ...]:
    def timed(n: int) -> CaseResult:
        samples = [seconds * random.uniform(0.99, 1.01) for _ in range(_SAMPLES)]
        timing = Timing(
            median=seconds,
            mean=statistics.fmean(samples),
            min=min(samples),
            max=max(samples),
            stdev=seconds / 200,
            interval=_around(seconds),
            samples=samples,
        )
        return CaseResult(
            name=f"n={n}", kind="benchmark", verdict=Verdict.PASSED, params={"n": n}, timing=timing
        )

    tests = (
        CaseResult(name=f"n={n}", kind="test", verdict=Verdict.PASSED, params={"n": n}) for n in range(4)
    )
    return (*tests, *map(timed, (1 << 20, 1 << 24, 1 << 27)))
