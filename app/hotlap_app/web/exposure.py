"""Refusing visitors from elsewhere while the settings will do only on one machine.

A start cannot know of a proxy or a tunnel in front of the site, or what an ASGI server listens on.
"""

import logging
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from hotlap_app.core.settings import Settings
from hotlap_app.core.unsafe_settings import is_local, reasons_once_reached
from hotlap_protocol.replies.errors import Error, ErrorReply

log = logging.getLogger(__name__)

_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
_REFUSAL = Error(
    code="unsafe_settings",
    message="This site's settings are not safe for visitors from other machines. Its log names the remedy.",
)


class RefuseWhileUnsafe:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app = app
        self._reasons = {secure: reasons_once_reached(settings, by_https=secure) for secure in (False, True)}
        self._logged: set[str] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reasons = self._reasons[scope["scheme"] == "https"] if scope["type"] == "http" else []
        if not reasons or not _is_from_elsewhere(HTTPConnection(scope)):
            return await self.app(scope, receive, send)
        for reason in reasons:
            if reason not in self._logged:
                self._logged.add(reason)
                log.error("A request from another machine was refused. %s", reason)
        return await JSONResponse(ErrorReply(error=_REFUSAL).model_dump(), 403)(scope, receive, send)


def _is_from_elsewhere(request: HTTPConnection) -> bool:
    try:
        host = urlsplit(f"//{request.headers.get('host', '')}").hostname
    except ValueError:
        return True
    is_direct = not any(name in request.headers for name in _PROXY_HEADERS)
    return not (is_direct and is_local(host) and is_local(request.client.host if request.client else None))
