"""A load balancer in front of the site's processes. It notes every call, and can repeat or lose messages."""

import contextlib
import http.client
import itertools
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

from hotlap_cli.services.service import LOOPBACK

_OWN_HEADERS = ("connection", "content-length", "transfer-encoding", "date", "server")


@dataclass
class Call:
    path: str
    key: str | None
    body: bytes
    port: int
    is_copy: bool = False
    status: int | None = None
    """None while it is under way. 502 if the site died before it answered."""
    headers: Mapping[str, str] = field(default_factory=dict)
    reply: bytes = b""
    answered_at: datetime | None = None

    @property
    def kind(self) -> str:
        """Such as `claim` or `report`, and `submissions` for an upload."""
        return self.path.rpartition("/")[2]


class Balancer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__((LOOPBACK, 0), _Handler)
        self.url = f"http://{LOOPBACK}:{self.server_address[1]}"
        self.ports: list[int] = []
        """Those of the sites that are up."""
        self.calls: list[Call] = []
        """The POST requests."""
        self.doubles = False
        """Whether each of them goes to two sites at once."""
        self.to_lose: set[str] = set()
        """The next reply that says a call of such a kind changed something is not passed on."""
        self._turns = itertools.count()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: object) -> None:
        """Callers are killed in mid-request."""

    def forward(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> Call | None:
        """None if no reply is to reach the caller."""
        if not (ports := list(self.ports)):
            return Call(path, None, body, 0, status=502)
        turn, copies = next(self._turns), 2 if self.doubles and method == "POST" else 1
        calls = [
            Call(path, headers.get("Idempotency-Key"), body, ports[(turn + copy) % len(ports)], bool(copy))
            for copy in range(copies)
        ]
        if method == "POST":
            self.calls += calls
        with ThreadPoolExecutor(copies) as pool:
            list(pool.map(lambda call: _send(call, method, headers), calls))
        call = calls[0]
        if method == "POST" and call.status in ((200,) if call.kind == "claim" else (202, 204)):
            with contextlib.suppress(KeyError):
                self.to_lose.remove(call.kind)
                return None
        return call


def _send(call: Call, method: str, headers: Mapping[str, str]) -> None:
    with contextlib.closing(http.client.HTTPConnection(LOOPBACK, call.port, timeout=120)) as site:
        try:
            site.request(method, call.path, call.body, dict(headers))
            reply = site.getresponse()
            call.reply, call.headers, status = reply.read(), dict(reply.getheaders()), reply.status
        except (OSError, http.client.HTTPException):
            status = 502
    call.answered_at, call.status = datetime.now(UTC), status


class _Handler(BaseHTTPRequestHandler):
    server: Balancer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        call = self.server.forward(self.command, self.path, dict(self.headers), body)
        if call is None or call.status is None:
            self.close_connection = True
            return
        self.send_response_only(call.status)
        for name, value in call.headers.items():
            if name.lower() not in _OWN_HEADERS:
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(call.reply)))
        self.end_headers()
        self.wfile.write(call.reply)

    do_GET = do_POST  # noqa: N815
