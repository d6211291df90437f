"""The judge's end of the channel to the replayer."""

import socket
from collections.abc import Sequence
from functools import cache

import psutil

from hotlap_evaluator.exchange.channel import Channel, ChannelClosedError
from hotlap_evaluator.exchange.replayer_messages import (
    FROM_REPLAYER,
    Broken,
    FromReplayer,
    Remove,
    Start,
    ToReplayer,
)
from hotlap_evaluator.judge.replay import reasons
from hotlap_evaluator.judge.verdicts import VerdictError
from hotlap_protocol.report import Verdict


@cache
def find_cupti() -> str | None:
    """The one that torch has loaded, which fits its version of CUDA."""
    return next((found.path for found in psutil.Process().memory_maps() if "libcupti" in found.path), None)


class ReplayerLink:
    def __init__(self, connection: socket.socket, cupti: str | None) -> None:
        self._channel = Channel(connection, FROM_REPLAYER)
        self.cupti = cupti
        self._has_context = self._is_starting = False

    def start(self) -> None:
        """Have it take the device, without waiting for that."""
        if self.cupti is not None and not self._has_context:
            self._send(Start(cupti=self.cupti))
            self._has_context = self._is_starting = True

    def wait_until_started(self) -> None:
        if self._is_starting:
            self._is_starting = False
            self._receive()

    def ask(self, order: ToReplayer, fds: Sequence[int] = ()) -> FromReplayer:
        self.start()
        self.wait_until_started()
        self._send(order, fds)
        return self._receive()

    def remove(self) -> None:
        if self._has_context:
            self.ask(Remove())

    def _send(self, order: ToReplayer, fds: Sequence[int] = ()) -> None:
        try:
            self._channel.send(order)
            for fd in fds:
                self._channel.send_fds([fd])
        except ChannelClosedError as error:
            raise _died() from error

    def _receive(self) -> FromReplayer:
        try:
            answer = self._channel.receive()
        except ChannelClosedError as error:
            raise _died() from error
        if isinstance(answer, Broken):
            self._has_context = False
            raise reasons.failed(answer.message)
        return answer


def _died() -> VerdictError:
    """Our fault: its first process runs nothing that a recording could crash."""
    return VerdictError(Verdict.SYSTEM_ERROR, "The replayer died.")
