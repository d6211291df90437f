"""What holds for every request: a bound on its body, and protective headers on its reply."""

from collections.abc import Sequence

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hotlap_protocol.build import MAX_ARTIFACT_BYTES
from hotlap_protocol.intake import MAX_FILES, MAX_UPLOAD_BYTES
from hotlap_protocol.intake.limits import MIB
from hotlap_protocol.job import WORKER_API

MAX_REPORT_BYTES = 16 * MIB
MAX_RESULT_BYTES = MAX_ARTIFACT_BYTES * 3 // 2
"""For an artifact, or a report with its downloads. Those routes check the token before they read."""
_MULTIPART_OVERHEAD = MAX_FILES * 1024

SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def _limit(path: str) -> int:
    if not path.startswith(f"{WORKER_API}/"):
        return MAX_UPLOAD_BYTES
    return MAX_RESULT_BYTES if path.endswith(("/build", "/report")) else MAX_REPORT_BYTES


class BodyLimit:
    """Stops reading at the limit. Starlette's own would not name it, or answer in our error format."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        limit = _limit(scope["path"])
        declared = Headers(scope=scope).get("content-length", "")
        received = 0

        def check(size: int) -> None:
            if size > limit + _MULTIPART_OVERHEAD:
                raise HTTPException(413, f"The upload is too large: the limit is {limit // MIB} MiB.")

        async def bounded_receive() -> Message:
            nonlocal received
            if declared.isdecimal():
                check(int(declared))
            message = await receive()
            received += len(message.get("body", b""))
            check(received)
            return message

        return await self.app(scope, bounded_receive, send)


class SecurityHeaders:
    def __init__(self, app: ASGIApp, form_targets: Sequence[str] = ()) -> None:
        """`form_targets` are the other origins that a form's reply may redirect to."""
        self.app = app
        allowed = " ".join(["form-action", *form_targets])
        self._headers = {
            name: text.replace("form-action", allowed) for name, text in SECURITY_HEADERS.items()
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(self._headers)
                headers["Cache-Control"] = "no-cache" if scope["path"].startswith("/static/") else "no-store"
            await send(message)

        await self.app(scope, receive, send_with_headers)
