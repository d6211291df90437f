"""Each request gets an id, is counted, and is logged if it failed or was slow."""

import logging
import random
import re
import time
from collections.abc import Callable
from functools import lru_cache

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hotlap_app.core import counters
from hotlap_protocol import log_fields

log = logging.getLogger(__name__)

_HEADER = b"x-request-id"
_GIVEN_ID = re.compile(rb"[A-Za-z0-9_.-]{8,64}")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"})
_SLOW_SECONDS = 5


class RequestLogger:
    """It wraps the whole app, so that it sees the reply to a crash too."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began, request_id, is_stream = time.perf_counter(), _request_id(scope), False
        fields: log_fields.Fields = {"request_id": request_id.decode()}
        # Never reset: the server logs a crash after we have left, in this same task.
        log_fields.current.set(fields)

        async def observed_send(message: Message) -> None:
            nonlocal is_stream
            if message["type"] == "http.response.start":
                message["headers"] = headers = [*message.get("headers", ()), (_HEADER, request_id)]
                if is_stream := any(value.startswith(b"text/event-stream") for _, value in headers):
                    counters.STREAMS.inc()
                _note(scope, message["status"], time.perf_counter() - began, fields)
            await send(message)

        try:
            await self.app(scope, receive, observed_send)
        finally:
            if is_stream:
                counters.STREAMS.dec()
        return fields.clear()  # a task that the request started may outlive it


def _request_id(scope: Scope) -> bytes:
    """A proxy's own id joins its log to ours."""
    for name, value in scope["headers"]:
        if name == _HEADER and _GIVEN_ID.fullmatch(value):
            return bytes(value)
    return b"%016x" % random.getrandbits(64)


def _note(scope: Scope, status: int, seconds: float, fields: log_fields.Fields) -> None:
    """The route's template stands for the path, which may hold a secret."""
    method = scope["method"] if scope["method"] in _METHODS else "other"
    is_static = scope["path"].startswith("/static/")
    route = "/static" if is_static else getattr(scope.get("route"), "path_format", "other")
    count, observe = _series(method, route, status)
    count()
    observe(seconds)
    named = scope.get("path_params", {}).get("submission_id", "")
    if named.isdecimal() and len(named) < 20:
        fields["submission_id"] = int(named)
    level = logging.WARNING if status >= 500 else logging.INFO if seconds > _SLOW_SECONDS else logging.DEBUG
    if status == 503:  # they come in crowds, and what refuses them logs why
        level = logging.DEBUG
    log.log(level, "%s %s answered %d in %.3f s", method, route, status, seconds)


@lru_cache(maxsize=1024)
def _series(method: str, route: str, status: int) -> tuple[Callable[[], None], Callable[[float], None]]:
    return (
        counters.REQUESTS.labels(method, route, str(status)).inc,
        counters.REQUEST_SECONDS.labels(method, route).observe,
    )
