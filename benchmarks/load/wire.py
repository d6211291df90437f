"""Just enough HTTP/1.1. The load shares the site's cores, and httpx would use nearly as much of them."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from typing import Self

from hotlap_cli.services.service import LOOPBACK

Headers = Mapping[str, str]
_PATIENCE_SECONDS = 120


class UnexpectedReplyError(Exception):
    """No figure may count a refusal as a quick answer."""


class BusyError(UnexpectedReplyError):
    """503, with `Retry-After`."""


class LeaseLostError(UnexpectedReplyError):
    pass


class Connection:
    """It connects when first used, and again after the site has closed it for being idle."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._reader: asyncio.StreamReader | None = None
        self._writer: asyncio.StreamWriter | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._writer is not None:
            self._writer.close()
            self._writer = None

    async def get(self, path: str, headers: Headers | None = None) -> bytes:
        return await self._exchange("GET", path, headers or {}, b"", (200,))

    async def post(self, path: str, headers: Headers, body: bytes = b"") -> bytes:
        headers = {"Content-Type": "application/json", **headers}
        return await self._exchange("POST", path, headers, body, (200, 202, 204))

    async def events(self, path: str, headers: Headers) -> AsyncIterator[str]:
        """The names of a stream's events."""
        status, _ = await self._ask("GET", path, headers, b"")
        if status != 200:
            raise UnexpectedReplyError(f"GET {path}: {status}")
        async for chunk in self._chunks():
            for line in chunk.splitlines():
                if line.startswith(b"event: "):
                    yield line.removeprefix(b"event: ").decode()

    async def _exchange(
        self, method: str, path: str, headers: Headers, body: bytes, expected: tuple[int, ...]
    ) -> bytes:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            status, told = await self._ask(method, path, headers, body)
            if told.get("transfer-encoding") == "chunked":
                content = b"".join([chunk async for chunk in self._chunks()])
            else:
                content = await self._reader.readexactly(int(told.get("content-length", 0)))
        if status not in expected:
            kind = BusyError if status == 503 and "retry-after" in told else UnexpectedReplyError
            raise (LeaseLostError if b'"lease_lost"' in content else kind)(
                f"{method} {path}: {status} {content[:300]!r}"
            )
        return content

    async def _ask(self, method: str, path: str, headers: Headers, body: bytes) -> tuple[int, dict[str, str]]:
        lines = [f"{method} {path} HTTP/1.1", f"Host: {LOOPBACK}", f"Content-Length: {len(body)}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        request = "\r\n".join([*lines, "", ""]).encode() + body
        if self._writer is not None:
            with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
                return await self._send(request)
            self._writer.close()
        self._reader, self._writer = await asyncio.open_connection(LOOPBACK, self._port, limit=1 << 20)
        return await self._send(request)

    async def _send(self, request: bytes) -> tuple[int, dict[str, str]]:
        self._writer.write(request)
        first, *lines = (await self._reader.readuntil(b"\r\n\r\n")).decode().lower().split("\r\n")[:-2]
        return int(first.split()[1]), dict(line.split(": ", 1) for line in lines)

    async def _chunks(self) -> AsyncIterator[bytes]:
        while size := int(await self._reader.readline(), 16):
            yield (await self._reader.readexactly(size + 2))[:-2]
        await self._reader.readline()
