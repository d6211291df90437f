"""Open pages that follow their streams as static/follow.js does, and the memory that all this takes."""

import asyncio
import contextlib
import itertools
import random
import statistics
import time
from collections.abc import AsyncIterator

from benchmarks.load import boards, seed
from benchmarks.load.actors import cookie
from benchmarks.load.run import Figure, Measured, Run
from benchmarks.load.wire import Connection

_SUBMISSIONS_SHARE = 0.2
_BOARD_PAUSE_SECONDS = 1.5
_OPENED_AT_ONCE = 8
_LAPS = 3
_LIMIT_MEGABYTES, _FLAT_MEGABYTES = 250, 5
_PATIENCE_SECONDS = 120


class Page:
    def __init__(self, port: int, user: int, events: str, part: str, pause: float) -> None:
        self._port, self._headers = port, cookie(user)
        self._events, self._part, self._pause = events, part, pause
        self._changed = asyncio.Event()
        self.has_spoken, self.has_followed = asyncio.Event(), asyncio.Event()
        self.fetched_at: list[float] = []

    async def listen(self) -> None:
        with Connection(self._port) as site:
            async for _ in site.events(self._events, self._headers):
                if self.has_spoken.is_set():  # the first event only says where things stand
                    self._changed.set()
                self.has_spoken.set()

    async def refresh(self) -> None:
        with Connection(self._port) as site:
            while True:
                await self._changed.wait()
                await asyncio.sleep(self._pause * (0.5 + random.random()))
                self._changed.clear()
                await site.get(self._part, self._headers)
                self.fetched_at.append(time.perf_counter())
                self.has_followed.set()


async def rows(run: Run) -> AsyncIterator[Figure]:
    measured, on_board, waiting = await _lap(run, 3)
    p95 = measured.milliseconds(0.95)
    value = f"p95 {p95:.0f} ms, {measured.per_second:.0f} a second"
    yield Figure(
        f"Board page, anywhere, beside {run.plan.pages:,} live pages", value, "p95 100 ms", p95 < 100
    )
    for name, pages in (("a board", on_board), ("a queued submission", waiting)):
        gaps = [late - early for page in pages for early, late in itertools.pairwise(page.fetched_at)]
        if gaps:
            yield Figure(
                f"Meanwhile, a page of {name} is refreshed every", f"{statistics.median(gaps):.1f} s"
            )


async def memory(run: Run) -> AsyncIterator[Figure]:
    """The same lap several times: uploads, results, live pages and both kinds of reads."""
    laps = []
    for _ in range(_LAPS):
        await run.upload(run.plan.pages // 2)
        await run.measure(boards.any_stretch(run))
        await _lap(run, 1)
        laps.append([site.megabytes() for site in run.stack.sites])
    for number, site in enumerate(run.stack.sites):
        sizes, peak = [lap[number] for lap in laps], site.megabytes("VmHWM")
        value = (
            f"{run.at_start[number]:.0f}, then {', '.join(f'{one:.0f}' for one in sizes)}; peak {peak:.0f} MB"
        )
        met = peak < _LIMIT_MEGABYTES and sizes[-1] - sizes[-2] < _FLAT_MEGABYTES
        yield Figure(
            f"Site process {number + 1}: at its start, then after each lap", value, "250 MB, flat", met
        )


async def _lap(run: Run, periods: int) -> tuple[Measured, list[Page], list[Page]]:
    stack, count = run.stack, run.plan.pages
    followed = round(count * _SUBMISSIONS_SHARE)
    await run.fill_queue(followed + boards.jobs_for((periods + 3) * run.plan.seconds))
    board = f"/problems/{seed.PROBLEM}/board"
    events, part = (f"{board}/{name}hardware={seed.HARDWARE}" for name in ("events?", "part?whole=1&"))
    on_board = [
        Page(stack.port(number), number % stack.size.users + 1, events, part, _BOARD_PAUSE_SECONDS)
        for number in range(count - followed)
    ]
    waiting = [
        Page(
            stack.port(one), run.accepted[one][0], f"/submissions/{one}/events", f"/submissions/{one}/run", 0
        )
        for one in sorted(run.accepted)[-followed:]
    ]
    async with _opened(on_board + waiting), run.fleet.judging():
        measured = await run.measure(boards.any_page(run), periods=periods)
        async with asyncio.timeout(_PATIENCE_SECONDS):  # a page that hears nothing would be no load
            for page in on_board + waiting:
                await page.has_followed.wait()
    await boards.verify(run)
    return measured, on_board, waiting


@contextlib.asynccontextmanager
async def _opened(pages: list[Page]) -> AsyncIterator[None]:
    async with asyncio.TaskGroup() as group:
        tasks = []
        for start in range(0, len(pages), _OPENED_AT_ONCE):
            batch = pages[start : start + _OPENED_AT_ONCE]
            tasks += [group.create_task(work()) for page in batch for work in (page.listen, page.refresh)]
            for page in batch:
                await page.has_spoken.wait()
        yield
        for task in tasks:
            task.cancel()
