"""One run against one database: what the groups of rows share."""

import asyncio
import itertools
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from benchmarks.crowd.seed import Crowd
from benchmarks.load.actors import KERNEL, Fleet, upload
from benchmarks.load.stack import Stack, Use
from benchmarks.load.wire import Connection

CLIENTS = 4
_UPLOADERS = 8

Request = Callable[[Connection], Awaitable[object]]


class Figure(NamedTuple):
    what: str
    value: str
    target: str = ""
    met: bool = True


class Measured(NamedTuple):
    seconds: Sequence[float]
    """Of each request."""
    per_second: float
    use: Use
    """For each request."""

    def milliseconds(self, share: float) -> float:
        return percentile(self.seconds, share) * 1e3

    def cost(self, what: str) -> Figure:
        site, database, _ = (seconds * 1e3 for seconds in self.use)
        return Figure(f"Processor time, site + database: {what}", f"{site:.1f} + {database:.1f} ms")


@dataclass(frozen=True)
class Plan:
    seconds: float = 10
    """For each row that runs against the clock."""
    queued: int = 10_000
    pages: int = 1000
    wakeups: int = 40
    repeats: int = 5
    """Of each other route."""
    crowd: Crowd = field(default_factory=Crowd)
    burst: int = 8000


@dataclass
class Run:
    stack: Stack
    plan: Plan
    fleet: Fleet
    at_start: Sequence[float]
    """Each site process's megabytes."""
    accepted: dict[int, tuple[int, int]] = field(default_factory=dict)
    """By submission: its user, and the number in its code."""
    _numbers: itertools.count = field(default_factory=itertools.count)

    async def measure(
        self, request: Request, *, clients: int = CLIENTS, count: int | None = None, periods: int = 1
    ) -> Measured:
        """Each client asks again as soon as it is answered: `count` times in all, or for the plan's time."""
        seconds, turns = [], itertools.count()

        def goes_on() -> bool:
            if count is None:
                return time.perf_counter() < began + periods * self.plan.seconds
            return next(turns) < count

        async def client(number: int) -> None:
            with Connection(self.stack.port(number)) as site:
                while goes_on():
                    asked = time.perf_counter()
                    await request(site)
                    seconds.append(time.perf_counter() - asked)

        before, began = self.stack.use(), time.perf_counter()
        await asyncio.gather(*map(client, range(clients)))
        elapsed = time.perf_counter() - began
        return Measured(seconds, len(seconds) / elapsed, self.stack.use().since(before, len(seconds)))

    async def upload(self, count: int) -> Measured:
        """Users take turns, and no two files are alike."""

        async def one(site: Connection) -> None:
            number = next(self._numbers)
            user = number % self.stack.size.users + 1
            self.accepted[await upload(site, user, code(number))] = user, number

        return await self.measure(one, clients=_UPLOADERS, count=count)

    async def fill_queue(self, jobs: int) -> None:
        if (missing := jobs - len(self.accepted) + self.fleet.results) > 0:
            await self.upload(missing)


def code(number: int) -> str:
    return f"{KERNEL}\nVERSION = {number}\n"


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[math.ceil(share * len(values)) - 1]
