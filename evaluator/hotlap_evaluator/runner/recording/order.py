"""Which steps must wait for which, by the rules of streams, events and the host's own waits."""

from collections import defaultdict
from collections.abc import Callable, Iterable

LEGACY_STREAM = 1


class Order:
    """Steps are numbered from 0. A set of steps is an integer's bits, and includes all that they wait for."""

    def __init__(self, blocks: Callable[[int], bool]) -> None:
        """`blocks` tells whether a stream takes turns with the legacy default stream."""
        self._blocks = blocks
        self._ancestors: list[int] = []
        self._streams: dict[int, int] = defaultdict(int)
        self._events: dict[int, int] = {}
        self._blocking = 0
        self._awaited_by_host = 0

    def pending(self, stream: int) -> int:
        """What new work on `stream` would wait for."""
        steps = self._streams[stream] | self._awaited_by_host
        if stream == LEGACY_STREAM:
            return steps | self._blocking
        return steps | self._streams[LEGACY_STREAM] if self._blocks(stream) else steps

    def add(self, waits_for: int) -> tuple[int, tuple[int, ...]]:
        """Add a step. Return it as a set, and the fewest steps that stand for all that it waits for."""
        direct, left = [], waits_for
        while left:
            direct.append(latest := left.bit_length() - 1)
            left &= ~self._ancestors[latest]
        self._ancestors.append(waits_for | 1 << len(self._ancestors))
        return self._ancestors[-1], tuple(reversed(direct))

    def advance(self, stream: int, steps: Iterable[int]) -> None:
        """Make later work on `stream` wait for these sets."""
        self._streams[stream] = self.pending(stream)
        for some in steps:
            self._streams[stream] |= some
        if stream != LEGACY_STREAM and self._blocks(stream):
            self._blocking |= self._streams[stream]

    def record_event(self, event: int, stream: int) -> None:
        self.advance(stream, ())
        self._events[event] = self._streams[stream]

    def wait_for_event(self, stream: int, event: int) -> None:
        self.advance(stream, [self._events.get(event, 0)])

    def host_waits_for_event(self, event: int) -> None:
        self._awaited_by_host |= self._events.get(event, 0)

    def host_waits_for_stream(self, stream: int) -> None:
        self._awaited_by_host = self.pending(stream)

    def host_waits_for_all(self) -> None:
        self._awaited_by_host = (1 << len(self._ancestors)) - 1
