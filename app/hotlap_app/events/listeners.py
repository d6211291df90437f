"""Waking streams in turn. Each wake-up leads to a read, so the pace bounds what live pages can cost."""

import asyncio

from hotlap_app.events import topics

_PER_SECOND = {topics.SUBMISSION: 20, topics.QUEUE: 5}
_BOARDS_PER_SECOND = 50


class _Line:
    def __init__(self, per_second: float) -> None:
        self._gap = 1 / per_second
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
            asyncio.get_running_loop().call_later(self._gap, self._wake_first)


class Pace:
    """One line for each kind of topic, so that a crowd on a board delays nobody's own result."""

    def __init__(self) -> None:
        self._boards = _Line(_BOARDS_PER_SECOND)
        self._lines = {kind: _Line(rate) for kind, rate in _PER_SECOND.items()}

    def join(self, topic: str, due: asyncio.Event) -> None:
        self._lines.get(topics.kind_of(topic), self._boards).join(due)

    def leave(self, due: asyncio.Event) -> None:
        for line in (self._boards, *self._lines.values()):
            line.leave(due)


class Listener:
    def __init__(self, pace: Pace) -> None:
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
