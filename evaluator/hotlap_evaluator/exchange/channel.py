"""Length-prefixed JSON messages over a Unix socket."""

import os
import select
import socket
import struct
from collections.abc import Sequence
from typing import Generic, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

_HEADER = struct.Struct("<I")
Incoming = TypeVar("Incoming")


class ChannelClosedError(Exception):
    """The other end is gone."""


class BadMessageError(Exception):
    """The other end broke the protocol."""


def parse(kind: TypeAdapter[Incoming], body: bytes | bytearray) -> Incoming:
    try:
        return kind.validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise BadMessageError(f"a malformed message ({where}: {first['msg']})"[:300]) from error


class Channel(Generic[Incoming]):
    def __init__(
        self, connection: socket.socket, incoming: TypeAdapter[Incoming], max_bytes: int = 1 << 31
    ) -> None:
        self._connection = connection
        self._incoming = incoming
        self._max_bytes = max_bytes
        self._poll = select.poll()
        self._poll.register(connection, select.POLLIN)

    def send(self, message: BaseModel, fds: Sequence[int] = ()) -> None:
        """The other end takes `fds` with `receive_fds`, straight after the message."""
        self.send_json(message.model_dump_json().encode(), fds)

    def send_json(self, body: bytes, fds: Sequence[int] = ()) -> None:
        try:
            self._connection.sendall(_HEADER.pack(len(body)) + body)
        except ConnectionError as error:
            raise ChannelClosedError from error
        if fds:
            self.send_fds(fds)

    def send_fds(self, fds: Sequence[int]) -> None:
        try:
            socket.send_fds(self._connection, [b"\0"], fds)
        except ConnectionError as error:
            raise ChannelClosedError from error

    def readable(self, timeout: float | None) -> bool:
        return bool(self._poll.poll(None if timeout is None else timeout * 1000))

    def receive(self) -> Incoming:
        return parse(self._incoming, self.receive_json())

    def receive_json(self, max_bytes: int | None = None) -> bytearray:
        max_bytes = max_bytes or self._max_bytes
        (length,) = _HEADER.unpack(self._read(_HEADER.size))
        if length > max_bytes:
            raise BadMessageError(f"a message of {length:,} bytes, over the limit of {max_bytes:,}")
        return self._read(length)

    def receive_fds(self, count: int) -> list[int]:
        try:
            byte, fds, _, _ = socket.recv_fds(self._connection, 1, count)
        except ConnectionError as error:
            raise ChannelClosedError from error
        if not byte:
            raise ChannelClosedError
        if len(fds) != count:
            raise BadMessageError("a message without its file descriptors")
        for fd in fds:
            os.set_inheritable(fd, False)
        return fds

    def close(self) -> None:
        self._connection.close()

    def _read(self, length: int) -> bytearray:
        content = bytearray()
        while len(content) < length:
            try:
                chunk = self._connection.recv(min(length - len(content), 1 << 20))
            except ConnectionError as error:
                raise ChannelClosedError from error
            if not chunk:
                raise ChannelClosedError
            content += chunk
        return content
