"""Ranges of addresses in the runner."""

from collections.abc import Iterable
from typing import Annotated, NamedTuple

from pydantic import Field

HIGHEST_ADDRESS = 1 << 46
"""The runner allocates below this and the replayer above, which so can map memory where it was recorded."""
WIDEST_GAP = 1 << 20
"""Outputs that lie this close together are copied in one piece."""

Size = Annotated[int, Field(ge=0, lt=1 << 48)]


class Range(NamedTuple):
    start: Size
    size: Size

    @property
    def end(self) -> int:
        return self.start + self.size

    def holds(self, other: "Range") -> bool:
        return self.start <= other.start and other.end <= self.end


def joined(ranges: Iterable[Range], gap: int = 0) -> list[Range]:
    """In order, with those that are at most `gap` apart made one."""
    result: list[Range] = []
    for piece in sorted(piece for piece in ranges if piece.size):
        if result and piece.start <= result[-1].end + gap:
            result[-1] = Range(result[-1].start, max(result[-1].end, piece.end) - result[-1].start)
        else:
            result.append(piece)
    return result
