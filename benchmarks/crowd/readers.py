"""Readers who ask again as soon as they are answered, whatever `Retry-After` says."""

import asyncio
import contextlib
import math
import random
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field

from benchmarks.crowd.seed import SLUG, Crowd
from benchmarks.load.wire import BusyError, Connection
from hotlap_app.web.common.paging import PAGE_SIZE

PAGE, API = f"/competitions/{SLUG}", f"/api/v1/competitions/{SLUG}/standings"


@dataclass
class Views:
    seconds: list[float] = field(default_factory=list)
    """Of each that was answered."""
    refused: int = 0

    async def read(self, site: Connection, path: str, mark: bytes) -> None:
        began = time.perf_counter()
        try:
            assert mark in await site.get(path), path
        except BusyError:
            self.refused += 1
        else:
            self.seconds.append(time.perf_counter() - began)


@contextlib.asynccontextmanager
async def looping(crowd: Crowd, ports: Sequence[int]) -> AsyncIterator[Views]:
    """Eight in ten views are of the first page, one is of any page, and one of the API."""
    views, ended, pages = Views(), asyncio.Event(), math.ceil(crowd.entrants / PAGE_SIZE)

    async def reader(port: int) -> None:
        with Connection(port) as site:
            while not ended.is_set():
                path = random.choices((PAGE, f"{PAGE}?page={random.randint(1, pages)}", API), (8, 1, 1))[0]
                await views.read(site, path, b'"entries":[{' if path == API else b'class="number rank ')

    async with asyncio.TaskGroup() as readers:
        for number in range(crowd.readers):
            readers.create_task(reader(ports[number % len(ports)]))
        yield views
        ended.set()
