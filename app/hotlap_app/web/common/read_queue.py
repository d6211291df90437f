"""Reads take turns, and one that has waited too long is refused.

They wait before they are routed. So a crowd costs little, and few threads compete with workers' calls.
"""

import logging
import time

import anyio
from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hotlap_app.core.errors import BusyError
from hotlap_app.web.common.capacity import Traffic, traffic_at
from hotlap_app.web.common.error_replies import reply_to

log = logging.getLogger(__name__)

_WARN_SECONDS = 60
_PATIENCE_SECONDS = 5
_RETRY_SECONDS = 5
_FILES_AT_ONCE = 2


class ReadQueue:
    def __init__(self, app: ASGIApp, at_once: int) -> None:
        self.app = app
        self._pages = anyio.Semaphore(at_once, fast_acquire=True)
        self._files = anyio.Semaphore(_FILES_AT_ONCE, fast_acquire=True)
        self._warn_at = time.monotonic()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not _is_read(scope):
            return await self.app(scope, receive, send)
        is_file = scope["path"].startswith("/static/")  # of a page that has had its turn
        turns = self._files if is_file else self._pages
        try:
            with anyio.fail_after(None if is_file else _PATIENCE_SECONDS):
                await turns.acquire()
        except TimeoutError:
            if time.monotonic() >= self._warn_at:
                self._warn_at = time.monotonic() + _WARN_SECONDS
                log.warning("The site is busy, so reads are refused after waiting %g s", _PATIENCE_SECONDS)
            return await reply_to(Request(scope), BusyError(_RETRY_SECONDS))(scope, receive, send)
        has_turn = True

        async def send_out_of_turn(message: Message) -> None:
            """A stream, or a client that reads slowly, holds up nobody."""
            nonlocal has_turn
            if has_turn:
                has_turn = False
                turns.release()
            await send(message)

        try:
            return await self.app(scope, receive, send_out_of_turn)
        finally:
            if has_turn:
                turns.release()


def _is_read(scope: Scope) -> bool:
    """A sign-in through OAuth is a GET too, but it waits for another site."""
    return (
        scope.get("method") in ("GET", "HEAD")
        and traffic_at(scope["path"]) is Traffic.OTHER
        and not scope["path"].startswith("/oauth/")
    )
