"""Judging and uploads beside a crowd that reads a large competition."""

import asyncio
import contextlib
import itertools
import json
import random
import time
from collections.abc import AsyncIterator, Awaitable
from dataclasses import dataclass, field, replace

from sqlalchemy.orm import Session

from benchmarks.crowd import readers
from benchmarks.crowd import seed as competition
from benchmarks.load import boards, seed
from benchmarks.load.actors import RESULTS_PER_SECOND, Gpu, upload
from benchmarks.load.run import Figure, Run, code, percentile
from benchmarks.load.stack import serving
from benchmarks.load.wire import Connection, LeaseLostError
from hotlap_app.core.database import connect
from hotlap_app.jobs import leases
from hotlap_app.models.jobs import Status, Task
from hotlap_evaluator.problems import load_problem

_GPUS = 20
_HEARTBEATS_IN_A_JOB = 3
_PERIODS = 3
_SHORTEST_LEASE_SECONDS = 5
_SWEEPS_IN_A_LEASE = 6
_LOST = "SELECT count(*) FROM job_attempts WHERE outcome = 'lost'"
_SUMS = """
SELECT name, sum(points) FROM (
    SELECT user_id, 100 * min(score) OVER (PARTITION BY board_id) / score AS points
    FROM board_entries JOIN boards ON boards.id = board_id
    JOIN competitions ON competitions.id = competition_id
    WHERE slug = %s AND kind = 'live'
) AS placings JOIN users ON users.id = user_id GROUP BY name ORDER BY 2 DESC LIMIT 100
"""


@dataclass
class _Work:
    """The seconds that each call took."""

    heartbeats: list[float] = field(default_factory=list)
    uploads: list[float] = field(default_factory=list)
    results: list[float] = field(default_factory=list)


async def rows(run: Run) -> AsyncIterator[Figure]:
    """On site processes of its own, whose leases last a third as long as the crowd stays."""
    _prepare(run)
    lease, shared = max(run.plan.seconds, _SHORTEST_LEASE_SECONDS), run.stack
    with serving(
        shared.folder,
        shared.size,
        shared.database_url,
        shared.broker_url,
        len(shared.sites),
        HOTLAP_LEASE_SECONDS=str(lease),
        HOTLAP_SWEEP_SECONDS=str(lease / _SWEEPS_IN_A_LEASE),
    ) as stack:
        for group in (_beside_readers, _repeated_views, _beside_a_burst):
            async for figure in group(replace(run, stack=stack)):
                yield figure


def _prepare(run: Run) -> None:
    """The queue is emptied, so that results enter the boards that the crowd reads."""
    engine = connect(run.stack.database_url)
    with Session(engine) as db, db.begin():
        leases.cancel(db, Task.status == Status.QUEUED)
        published = competition.fill(db, run.plan.crowd, load_problem(seed.PROBLEM), seed.HARDWARE)
        db.add_all(seed.measured(version, seed.HARDWARE) for version in published)
    engine.dispose()


async def _beside_readers(run: Run) -> AsyncIterator[Figure]:
    crowd, before, began = run.plan.crowd, run.stack.use(), time.perf_counter()
    async with (
        _working(run) as work,
        readers.looping(crowd, [site.port for site in run.stack.sites]) as views,
    ):
        await asyncio.sleep(_PERIODS * run.plan.seconds)
    seconds, use = time.perf_counter() - began, run.stack.use().since(before, len(views.seconds))
    beside = (
        f"Beside {crowd.readers} looping readers of {crowd.problems} problems and {crowd.entrants:,} entrants"
    )
    yield _lost_attempts(run, f"{beside}: attempts lost", work)
    yield _p95("The same: a heartbeat", work.heartbeats, 1000)
    yield _p95("The same: an upload", work.uploads, 2000)
    value = (
        f"p95 {percentile(views.seconds, 0.95) * 1e3:,.0f} ms, {len(views.seconds) / seconds:.0f} a second, "
        f"{views.refused:,} refused"
    )
    yield Figure("A looping reader's view, with its wait for a turn", value)
    yield Figure(
        "Processor time of the site for each such view, all work included", f"{use.site * 1e3:.1f} ms"
    )
    peak = max(site.megabytes("VmHWM") for site in run.stack.sites)
    yield Figure("The same: peak memory of a site process", f"{peak:.0f} MB", "250 MB", peak < 250)


async def _repeated_views(run: Run) -> AsyncIterator[Figure]:
    """Every site process must also show the sums that the database's entries give."""
    stored = run.stack.sql(_SUMS, competition.SLUG)
    for process in run.stack.sites:
        with Connection(process.port) as site:
            await site.get(readers.PAGE)
            shown = json.loads(await site.get(readers.API))["entries"]
        assert all(
            row["name"] == name and abs(row["points"] - points) < 1e-3
            for row, (name, points) in zip(shown, stored, strict=True)
        ), "A site process shows other standings than the database holds."
    for name, path in (("page", readers.PAGE), ("API", readers.API)):
        views = await run.measure(
            lambda site, path=path: site.get(path), clients=1, count=40 * run.plan.repeats
        )
        yield _p95(f"A repeated view of those standings by one reader: {name}", views.seconds, 20)


async def _beside_a_burst(run: Run) -> AsyncIterator[Figure]:
    views = readers.Views()

    async def read(number: int) -> None:
        with Connection(run.stack.port(number)) as site:
            await views.read(site, boards.PAGE, b'class="number time')

    async with _working(run) as work:
        await asyncio.gather(*map(read, range(run.plan.burst)))
    yield _lost_attempts(run, f"Beside {run.plan.burst:,} reads of a board at once: attempts lost", work)
    value = (
        f"{len(views.seconds):,} answered and {views.refused:,} refused. "
        f"The slowest heartbeat took {max(work.heartbeats):.1f} s, and upload {max(work.uploads):.1f} s"
    )
    yield Figure("That burst", value)


@contextlib.asynccontextmanager
async def _working(run: Run) -> AsyncIterator[_Work]:
    """Uploads come at a steady rate, and workers judge them. The first worker's job lasts throughout."""
    work, ended, stack = _Work(), asyncio.Event(), run.stack
    first, *others = run.fleet.gpus[:_GPUS]
    gap = min(1, run.plan.seconds / 10)

    async def send(number: int) -> None:
        user, slug = random.randint(1, stack.size.users), random.choice(run.plan.crowd.slugs)
        with Connection(stack.port(number)) as site:
            await _timed(work.uploads, upload(site, user, code(random.getrandbits(60)), problem=slug))

    async def send_steadily() -> None:
        for number in itertools.count():
            if ended.is_set():
                return
            tasks.create_task(send(number))
            await asyncio.sleep(gap / RESULTS_PER_SECOND)

    async def judge(gpu: Gpu, site: Connection) -> None:
        for beat in itertools.count(1):
            await asyncio.sleep(gap)
            await _timed(work.heartbeats, gpu.heartbeat(site))
            if ended.is_set() or (gpu is not first and beat == _HEARTBEATS_IN_A_JOB):
                break
        await _timed(work.results, gpu.report(site, run.fleet.next_score()))

    async def claim_in_a_loop(gpu: Gpu, port: int) -> None:
        with Connection(port) as site:
            while not ended.is_set():
                await (judge(gpu, site) if await gpu.claim(site) else asyncio.sleep(gap))

    with Connection(stack.port(0)) as own:
        await first.hello(own)
        await send(0)
        assert await first.claim(own)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(judge(first, own))
            tasks.create_task(send_steadily())
            for number, gpu in enumerate(others):
                tasks.create_task(claim_in_a_loop(gpu, stack.port(number)))
            yield work
            ended.set()


async def _timed(seconds: list[float], call: Awaitable[object]) -> None:
    began = time.perf_counter()
    with contextlib.suppress(LeaseLostError):  # which the database counts
        await call
    seconds.append(time.perf_counter() - began)


def _lost_attempts(run: Run, what: str, work: _Work) -> Figure:
    [(lost,)] = run.stack.sql(_LOST)
    return Figure(what, f"{lost}, in {len(work.results):,} jobs", "0", not lost)


def _p95(what: str, seconds: list[float], target: int) -> Figure:
    median, p95 = (percentile(seconds, share) * 1e3 for share in (0.5, 0.95))
    return Figure(what, f"median {median:,.0f} ms, p95 {p95:,.0f} ms", f"p95 {target:,} ms", p95 < target)
