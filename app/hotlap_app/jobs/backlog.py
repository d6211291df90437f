"""For how long a site process has kept workers waiting."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_USUAL_SECONDS = 1
"""A call may take so long before the process counts as behind."""


class Backlog:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._arrivals: dict[object, float] = {}
        self._counted_until = clock()
        self._seconds = 0.0

    @contextmanager
    def call(self) -> Iterator[None]:
        with self._lock:
            self._arrivals[key := object()] = self._clock()
        try:
            yield
        finally:
            with self._lock:
                self._count()
                del self._arrivals[key]

    async def watch_loop(self) -> None:
        """While the event loop is held up, calls wait where it cannot count them."""
        while True:
            with self.call():
                await asyncio.sleep(_USUAL_SECONDS / 2)

    def take(self) -> float:
        """The seconds for which the process was behind, since this was last called."""
        with self._lock:
            self._count()
            seconds, self._seconds = self._seconds, 0.0
        return seconds

    def _count(self) -> None:
        now = self._clock()
        oldest = next(iter(self._arrivals.values()), now)
        self._seconds += max(0, now - max(oldest + _USUAL_SECONDS, self._counted_until))
        self._counted_until = now
