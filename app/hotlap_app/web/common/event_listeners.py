"""Waking streams in turn. Each wake-up leads to a read, so the pace bounds what live pages can cost."""

import asyncio
from collections.abc import Callable

from hotlap_app.core import topics

_SUBMISSIONS_PER_SECOND, _QUEUES_PER_SECOND, _BOARDS_PER_SECOND = 20, 5, 50
_MOST_SLOWED = 4


class _Line:
    def __init__(self, per_second: float, giving_way_to: Callable[[], int] = lambda: 0) -> None:
        self._gap = 1 / per_second
        self._others = giving_way_to
        self._waiting: dict[asyncio.Event, None] = {}
        self._is_resting = False

    def join(self, due: asyncio.Event) -> None:
        self._waiting[due] = None
        if not self._is_resting:
            self._wake_first()

    def leave(self, due: asyncio.Event) -> None:
        self._waiting.pop(due, None)

    def _wake_first(self) -> None:
        self._is_resting = bool(self._waiting)
        if self._waiting:
            self.leave(due := next(iter(self._waiting)))
            due.set()
            gap = self._gap * min(1 + self._others(), _MOST_SLOWED)
            asyncio.get_running_loop().call_later(gap, self._wake_first)


class Throttle:
    """One line for each kind of topic, so that a crowd on a board delays nobody's own result."""

    def __init__(self, requests: Callable[[], int] = lambda: 0) -> None:
        """`requests` counts those in progress. Boards and places in the queue give way to them."""
        self._boards = _Line(_BOARDS_PER_SECOND, requests)
        self._lines = {
            topics.SUBMISSION: _Line(_SUBMISSIONS_PER_SECOND),
            topics.QUEUE: _Line(_QUEUES_PER_SECOND, requests),
        }

    def join(self, topic: str, due: asyncio.Event) -> None:
        self._lines.get(topics.kind_of(topic), self._boards).join(due)

    def leave(self, due: asyncio.Event) -> None:
        for line in (self._boards, *self._lines.values()):
            line.leave(due)


class Listener:
    def __init__(self, pace: Throttle) -> None:
        self.topics: frozenset[str] = frozenset()
        self._pace = pace
        self._heard: set[str] = set()
        self._due = asyncio.Event()

    def wake(self, topic: str) -> None:
        if topic not in self._heard and not self._due.is_set():
            self._pace.join(topic, self._due)
        self._heard.add(topic)

    async def wait(self, seconds: float, otherwise: str) -> set[str]:
        """The topics that were announced since the last call. After `seconds`, `otherwise` is among them."""
        timer = asyncio.get_running_loop().call_later(seconds, self.wake, otherwise)
        try:
            await self._due.wait()
        finally:
            timer.cancel()
            self.step_out()
        heard, self._heard = self._heard, set()
        self._due.clear()
        return heard

    def step_out(self) -> None:
        self._pace.leave(self._due)
