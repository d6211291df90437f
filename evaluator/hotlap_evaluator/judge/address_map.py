"""Tensors of the judge's that stand for memory at the runner's addresses."""

from collections.abc import Iterable

import torch

from hotlap_evaluator.exchange.ranges import Range
from hotlap_evaluator.judge.output import unreadable


class AddressMap:
    def __init__(self, pieces: Iterable[tuple[int, torch.Tensor]]) -> None:
        """Each piece is an address, and the bytes from there on."""
        self._pieces = [(Range(address, content.numel()), content) for address, content in pieces]

    def holds(self, place: Range) -> bool:
        return not place.size or any(whole.holds(place) for whole, _ in self._pieces)

    def at(self, place: Range) -> torch.Tensor:
        for whole, content in self._pieces:
            if whole.holds(place):
                return content[place.start - whole.start : place.end - whole.start]
        if place.size:
            raise unreadable()
        return torch.empty(0, dtype=torch.uint8)
