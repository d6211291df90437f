"""One listening connection for all the streams of a site process."""

import asyncio
import contextlib
import logging
import random
from collections import defaultdict
from collections.abc import Collection

import psycopg
from sqlalchemy import Engine

from hotlap_app.events.topics import CHANNEL

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1
_CONNECT_SECONDS = 2
_CHECK_SECONDS = 30
_WAKES_PER_SECOND = 50
"""Each wake-up leads to a read, so a topic's many listeners are spread out to this rate."""


class Hub:
    """Use it only from the event loop. It connects when the first stream opens."""

    def __init__(self, engine: Engine) -> None:
        self._arguments = engine.dialect.create_connect_args(engine.url)[1]
        self._listeners: dict[str, set[Listener]] = defaultdict(set)
        self._listening = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def start(self) -> None:
        """If it cannot connect now, all listeners are woken when it does."""
        self._task = self._task or asyncio.create_task(self._run())
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._listening.wait(), _CONNECT_SECONDS)

    async def stop(self) -> None:
        if self._task is not None:
            self._task.cancel()
            await asyncio.wait([self._task], timeout=_CONNECT_SECONDS)

    def follow(self, listener: "Listener", topics: Collection[str]) -> None:
        """In place of those that it followed."""
        for topic in listener.topics.difference(topics):
            self._listeners[topic].discard(listener)
            if not self._listeners[topic]:
                del self._listeners[topic]
        for topic in topics:
            self._listeners[topic].add(listener)
        listener.topics = frozenset(topics)

    async def _run(self) -> None:
        while True:
            try:
                await self._listen()
            except psycopg.Error as error:
                if self._listening.is_set():
                    log.warning("Live pages wait until the database is back: %s", error)
            self._listening.clear()
            await asyncio.sleep(_RETRY_SECONDS)

    async def _listen(self) -> None:
        async with await psycopg.AsyncConnection.connect(**self._arguments, autocommit=True) as connection:
            await connection.execute(f"LISTEN {CHANNEL}")
            self._listening.set()
            for topic in self._listeners:  # any may have been missed
                self._wake(topic)
            while True:
                async for notice in connection.notifies(timeout=_CHECK_SECONDS):
                    self._wake(notice.payload)
                await connection.execute(f"LISTEN {CHANNEL}")  # a dead connection is only silent

    def _wake(self, topic: str) -> None:
        listeners = self._listeners.get(topic, ())
        for listener in listeners:
            listener.wake(topic, (len(listeners) - 1) / _WAKES_PER_SECOND)


class Listener:
    def __init__(self) -> None:
        self.topics: frozenset[str] = frozenset()
        self._heard: set[str] = set()
        self._due = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None

    def wake(self, topic: str, within: float) -> None:
        is_new = topic not in self._heard
        self._heard.add(topic)
        loop = asyncio.get_running_loop()
        if is_new and (self._timer is None or loop.time() + within < self._timer.when()):
            if self._timer is not None:
                self._timer.cancel()
            self._timer = loop.call_later(random.uniform(within / 2, within), self._due.set)

    async def wait(self, seconds: float) -> set[str]:
        """The topics that were announced since the last call. Empty if none came in time."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._due.wait()
        if self._timer is not None:
            self._timer.cancel()
        heard, self._heard, self._timer = self._heard, set(), None
        self._due.clear()
        return heard
