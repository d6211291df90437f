"""Reading the main board, while it stands still and while results enter it."""

import json
import math
import random
from collections.abc import AsyncIterator

from benchmarks.load import seed
from benchmarks.load.actors import RESULTS_PER_SECOND, bearer, cookie
from benchmarks.load.run import Figure, Measured, Request, Run
from benchmarks.load.wire import Connection
from hotlap_app.web.common.paging import PAGE_SIZE

PAGE = f"/problems/{seed.PROBLEM}/board?hardware={seed.HARDWARE}"
API = f"/api/v1/problems/{seed.PROBLEM}/leaderboard?hardware={seed.HARDWARE}"
_API_SIZE = 100
_LANGUAGE, _ITS_SHARE = "triton", 0.25


async def rows(run: Run) -> AsyncIterator[Figure]:
    await run.fill_queue(jobs_for(6 * run.plan.seconds))
    for name, first, anywhere in (("page", PAGE, any_page), ("API", API, any_stretch)):
        still = await run.measure(lambda site, first=first: site.get(first))
        yield _row(f"Board {name}: the top, signed out, no new results", still)
        yield still.cost(f"board {name}, the top")
        yield (await run.measure(anywhere(run))).cost(f"board {name}, anywhere, signed in")
        async with run.fleet.judging():
            moving = await run.measure(anywhere(run))
            in_language = await run.measure(anywhere(run, _LANGUAGE))
        yield _row(f"Board {name}: anywhere, signed in, {RESULTS_PER_SECOND} results a second", moving)
        yield _row(f"Board {name}: the same, in one language", in_language)
    await verify(run)


def jobs_for(seconds: float) -> int:
    """Enough for results to keep entering for so long."""
    return math.ceil(2 * RESULTS_PER_SECOND * (seconds + 2))


def any_page(run: Run, language: str = "") -> Request:
    users = run.stack.size.users
    pages = math.ceil(users * (_ITS_SHARE if language else 1) / PAGE_SIZE)

    async def request(site: Connection) -> None:
        path = f"{PAGE}&language={language}&page={random.randint(1, pages)}"
        page = await site.get(path, cookie(random.randint(1, users)))
        assert all(mark in page for mark in (b'class="number time', b"Your rank")), path

    return request


def any_stretch(run: Run, language: str = "") -> Request:
    users = run.stack.size.users
    last = max(0, int(users * (_ITS_SHARE if language else 1)) - _API_SIZE)

    async def request(site: Connection) -> None:
        path = f"{API}&language={language}&offset={random.randint(0, last)}"
        board = await site.get(path, bearer(random.randint(1, users)))
        assert all(mark in board for mark in (b'"entries":[{', b'"own":{')), path

    return request


async def verify(run: Run) -> None:
    """Every site process must show the board that the database holds."""
    stored = [submission for submission, _ in run.stack.main_board()]
    assert len(stored) == run.stack.size.users
    for process in run.stack.sites:
        with Connection(process.port) as site:
            stretches = [await site.get(f"{API}&offset={at}") for at in range(0, len(stored), _API_SIZE)]
        shown = [entry["submission_id"] for one in stretches for entry in json.loads(one)["entries"]]
        assert shown == stored, "A site process shows another board than the database holds."


def _row(what: str, measured: Measured) -> Figure:
    p95, rate = measured.milliseconds(0.95), measured.per_second
    value = f"p95 {p95:.0f} ms, {rate:.0f} a second"
    return Figure(what, value, "50 ms, 300 a second", p95 < 50 and rate >= 300)
