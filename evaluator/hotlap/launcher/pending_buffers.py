"""Keeps buffers alive for the launches on one stream."""

from collections import deque
from collections.abc import Callable, Mapping
from typing import Protocol

_MOST_BUFFERS = 64
_MOST_BYTES = 1 << 30

Held = Mapping[int, tuple[object, int]]
"""Each buffer's owner and size, by the owner's id."""


class Fence(Protocol):
    def query(self) -> bool:
        """Whether all that was queued before it has finished."""


class PendingBuffers:
    """An event after every launch would be timed with it. So buffers are held until there are too many."""

    def __init__(self, record_fence: Callable[[], Fence]) -> None:
        self._record_fence = record_fence
        self._held: dict[int, tuple[object, int]] = {}
        self._leaving: deque[tuple[Fence, Held]] = deque()

    def hold(self, buffers: Held) -> None:
        """Call before the launch that uses them."""
        while self._leaving and self._leaving[0][0].query():
            self._leaving.popleft()
        if buffers.keys() <= self._held.keys():
            return
        others = {key: held for key, held in self._held.items() if key not in buffers}
        if len(others) >= _MOST_BUFFERS or sum(size for _, size in others.values()) >= _MOST_BYTES:
            self._leaving.append((self._record_fence(), others))
            self._held = {}
        self._held.update(buffers)
