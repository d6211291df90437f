"""The judge's end of the channel to the runner."""

import socket
from collections.abc import Sequence
from typing import TypeVar

from hotlap_evaluator.exchange.channel import BadMessageError, Channel, ChannelClosedError
from hotlap_evaluator.exchange.runner_messages import CLAIM, MAX_CLAIM_BYTES, Claim, Failed, Order, Ready
from hotlap_evaluator.judge.verdicts import RunnerLostError, VerdictError, broke_protocol
from hotlap_protocol.report import Verdict

Expected = TypeVar("Expected", bound=Claim)


class RunnerLink:
    """No wait here has a deadline: the host kills a runner that is out of time."""

    def __init__(self, connection: socket.socket) -> None:
        self._channel = Channel(connection, CLAIM, MAX_CLAIM_BYTES)

    def send(self, order: Order, fds: Sequence[int] = ()) -> None:
        try:
            self._channel.send(order, fds)
        except ChannelClosedError as error:
            raise RunnerLostError from error

    def order(self, order: Order, fds: Sequence[int] = ()) -> Ready:
        self.send(order, fds)
        return self.expect(Ready)

    def has_spoken(self, timeout: float | None) -> bool:
        return self._channel.readable(timeout)

    def expect(self, kind: type[Expected]) -> Expected:
        try:
            claim = self._channel.receive()
        except ChannelClosedError as error:
            raise RunnerLostError from error
        except BadMessageError as error:
            raise broke_protocol(str(error)) from error
        if isinstance(claim, Failed):
            raise VerdictError(Verdict(claim.verdict), claim.message, traceback=claim.traceback)
        if not isinstance(claim, kind):
            raise broke_protocol(f"the message {claim.type!r} out of turn")
        return claim
