"""A submission's way: its upload, the claim, heartbeats and the result."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator

import psycopg

from benchmarks.load.actors import upload
from benchmarks.load.run import Figure, Run, code, percentile
from benchmarks.load.stack import environment
from benchmarks.load.wire import Connection
from hotlap_app import admin
from hotlap_app.core import topics
from hotlap_cli.services.worker import WorkerService
from hotlap_protocol.hardware import CPU

_ROUNDS = 3
_REST_SECONDS = 0.5
"""After a job, a worker prepares its next sandboxes."""
_SOLUTION = "def custom_kernel(data):\n    return data[0] + data[1]\n"
_STORED = """
SELECT submissions.id, submissions.user_id, sha256(content) FROM submissions
JOIN jobs ON submission_id = submissions.id JOIN bundle_files USING (bundle_digest)
WHERE submissions.id > %s AND submissions.hardware <> 'cpu'
"""
_BYTES = """
SELECT avg(pg_column_size(content)), avg(pg_column_size(report)) FROM submissions
JOIN jobs ON submission_id = submissions.id JOIN evaluations ON job_id = jobs.id
JOIN bundle_files USING (bundle_digest) WHERE submissions.id = ANY(%s)
"""


async def intake(run: Run) -> AsyncIterator[Figure]:
    measured = await run.upload(run.plan.queued)
    stored = run.stack.sql(_STORED, run.stack.size.submissions)
    sent = {(one, user, hashlib.sha256(code(n).encode()).digest()) for one, (user, n) in run.accepted.items()}
    lost = len(sent.difference(stored))
    assert len(stored) == len(sent) - lost, "The database holds a submission twice, or one that got no 202."
    rate = measured.per_second
    value = f"{rate:.0f} a second, {lost} of {len(sent):,} lost"
    yield Figure("Intake", value, "100 a second, none lost", rate >= 100 and not lost)
    yield measured.cost("an upload")


async def claims(run: Run) -> AsyncIterator[Figure]:
    """All the workers claim, one after another. Then all send a heartbeat, and then their results."""
    fleet, count = run.fleet, len(run.fleet.gpus)
    await run.fill_queue(run.plan.queued + _ROUNDS * count)
    steps = {
        "a claim": lambda gpu, site: gpu.claim(site),
        "a heartbeat": lambda gpu, site: gpu.heartbeat(site),
        "a ranked result": lambda gpu, site: gpu.report(site, fleet.next_score()),
    }
    rounds = {name: [] for name in steps}
    for _ in range(_ROUNDS):
        for name, step in steps.items():
            turns = iter(fleet.gpus)
            rounds[name].append(
                await run.measure(
                    lambda site, step=step, turns=turns: step(next(turns), site), clients=1, count=count
                )
            )
    seconds = [one for measured in rounds["a claim"] for one in measured.seconds]
    median, p95 = (percentile(seconds, share) * 1e3 for share in (0.5, 0.95))
    value = f"median {median:.0f} ms, p95 {p95:.0f} ms"
    yield Figure(f"Claiming with {run.plan.queued:,} jobs queued", value, "20 ms", p95 < 20)
    for name, measured in rounds.items():
        yield sorted(measured, key=lambda one: one.use.site)[_ROUNDS // 2].cost(name)

    before = run.stack.use()
    await asyncio.sleep(run.plan.seconds)
    site, database, _ = run.stack.use().since(before, run.plan.seconds * len(run.stack.sites))
    what = "Processor time, site + database: one idle site process and its sweeps, each second"
    yield Figure(what, f"{site * 1e3:.0f} + {database * 1e3:.0f} ms")

    [(whole,)] = run.stack.sql("SELECT pg_database_size(current_database())")
    rows = whole / (run.stack.size.submissions + len(run.accepted))
    [(source, report)] = run.stack.sql(_BYTES, list(run.accepted))
    value = f"{rows / 1e3:.1f} + {source / 1000:.1f} + {report / 1000:.1f} kB"
    yield Figure("Stored for a submission: rows and indexes + source + report", value)


async def wakeups(run: Run) -> AsyncIterator[Figure]:
    """From the 202 until the claim has committed. Only Celery can wake this worker in time."""
    stack, seconds = run.stack, []
    settings = environment(
        HOTLAP_BROKER_URL=stack.broker_url,
        HOTLAP_WORKER_TOKEN=admin.create_worker_token(stack.database_url, "real"),
        HOTLAP_CACHE_DIR=str(stack.folder.cache),
    )
    with (
        WorkerService(CPU, stack.sites[-1].url, stack.folder.path, settings),
        Connection(stack.port(0)) as site,
    ):
        async with await psycopg.AsyncConnection.connect(stack.database_address, autocommit=True) as database:
            await database.execute(f"LISTEN {topics.CHANNEL}")
            for number in range(run.plan.wakeups):
                await asyncio.sleep(_REST_SECONDS)
                user = number % stack.size.users + 1
                submission = await upload(site, user, f"{_SOLUTION}VERSION = {number}\n", CPU)
                accepted = time.perf_counter()
                seconds.append(await _until(database, submission, "running", "done") - accepted)
                await _until(database, submission, "done")
    median, p95 = (percentile(seconds, share) * 1e3 for share in (0.5, 0.95))
    value = f"median {median:.0f} ms, p95 {p95:.0f} ms"
    yield Figure("Accepted to claimed by an idle worker", value, "p95 100 ms", p95 < 100)


async def _until(database: psycopg.AsyncConnection, submission: int, *statuses: str) -> float:
    """When the change to one of these was announced."""
    async with asyncio.timeout(120):
        while True:
            heard = [notice.payload async for notice in database.notifies(stop_after=1)]
            at = time.perf_counter()
            if topics.submission(submission) in heard:
                found = await database.execute(
                    "SELECT status FROM jobs WHERE submission_id = %s", [submission]
                )
                if (await found.fetchone())[0] in statuses:
                    return at
