"""The judge's end of the channel to the runner."""

import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from hotlap_evaluator.exchange.channel import BadMessageError, Channel, ChannelClosedError
from hotlap_evaluator.exchange.host_messages import PhaseEntered, ToHost
from hotlap_evaluator.exchange.runner_messages import (
    CLAIM,
    MAX_CLAIM_BYTES,
    MAX_FILES_CLAIM_BYTES,
    Claim,
    Failed,
    Order,
    Ready,
)
from hotlap_evaluator.judge.verdicts import RunnerLostError, VerdictError, broke_protocol
from hotlap_protocol.report import PhaseName, Verdict

Expected = TypeVar("Expected", bound=Claim)


class RunnerLink:
    """No wait here has a deadline: the host kills a runner that is out of time."""

    def __init__(self, connection: socket.socket, tell_host: Callable[[ToHost], None]) -> None:
        self._channel = Channel(connection, CLAIM, MAX_CLAIM_BYTES)
        self._tell_host = tell_host
        self.phase: PhaseName | None = None
        """What the runner's time counts towards. None before the submission is loaded."""

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Charge the time inside to the submission. All other time is the judge's own."""
        if self.phase is not None:
            self._tell_host(PhaseEntered(phase=self.phase))
        yield
        if self.phase is not None:
            self._tell_host(PhaseEntered(phase=PhaseName.CHECK))

    def order(self, order: Order, fds: Sequence[int] = ()) -> Ready:
        with self.turn():
            self.send(order, fds)
            return self.expect(Ready)

    def ask_for_files(self, order: Order, kind: type[Expected]) -> Expected:
        with self.turn(), _as_verdicts():
            self._channel.send(order)
            return self.expect(kind, self._channel.receive_json(MAX_FILES_CLAIM_BYTES))

    def send(self, order: Order, fds: Sequence[int] = ()) -> None:
        with _as_verdicts():
            self._channel.send(order, fds)

    def has_spoken(self, timeout: float | None) -> bool:
        return self._channel.readable(timeout)

    def receive(self) -> bytearray:
        with _as_verdicts():
            return self._channel.receive_json()

    def receive_fd(self) -> int:
        with _as_verdicts():
            return self._channel.receive_fds(1)[0]

    def expect(self, kind: type[Expected], received: bytearray | None = None) -> Expected:
        return require(kind, self.read(received))

    def read(self, received: bytearray | None = None) -> Claim:
        """Read the next message, or one that was received earlier, and raise if it is a failure."""
        with _as_verdicts():
            claim = self._channel.receive() if received is None else self._channel.parse(received)
        if isinstance(claim, Failed):
            raise VerdictError(
                Verdict(claim.verdict), claim.message, traceback=claim.traceback, shortage=claim.shortage
            )
        return claim


def require(kind: type[Expected], claim: Claim) -> Expected:
    if not isinstance(claim, kind):
        raise broke_protocol(f"the message {claim.type!r} out of turn")
    return claim


@contextmanager
def _as_verdicts() -> Iterator[None]:
    try:
        yield
    except ChannelClosedError as error:
        raise RunnerLostError from error
    except BadMessageError as error:
        raise broke_protocol(str(error)) from error
