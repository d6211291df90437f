"""The runner's GPU memory that the judge can read: what it has exported, and the inputs' region."""

import os
from collections.abc import Iterable

import torch

from hotlap_evaluator.exchange import blocks, memory
from hotlap_evaluator.exchange.cuda import DriverError
from hotlap_evaluator.exchange.ranges import Range, joined
from hotlap_evaluator.exchange.runner_messages import ExportOutputs
from hotlap_evaluator.judge.runner_link import RunnerLink
from hotlap_evaluator.judge.verdicts import broke_protocol

_INPUTS = -1


class SharedOutputs:
    def __init__(self, runner: RunnerLink, inputs_address: int, inputs: torch.Tensor) -> None:
        self._runner = runner
        self._slots = {_INPUTS: (inputs_address, inputs)}

    def accept(self, offer: ExportOutputs) -> None:
        self._slots.pop(offer.slot, None)
        try:
            if handles := [(self._import_block(), size) for size in offer.sizes]:
                self._slots[offer.slot] = (offer.address, memory.join_blocks(handles))
        except DriverError as error:
            raise broke_protocol("memory that it cannot map") from error

    def around(self, wanted: Iterable[Range]) -> list[tuple[int, torch.Tensor]]:
        """Addresses and bytes that hold all of `wanted` that is exported, with room for outputs to grow."""
        pieces, left = [], [place for place in wanted if place.size]
        for address, exported in self._slots.values():
            whole = Range(address, exported.numel())
            inside = (
                blocks.whole_blocks(Range(place.start - address, place.size))
                for place in left
                if whole.holds(place)
            )
            pieces += [(address + piece.start, exported[piece.start : piece.end]) for piece in joined(inside)]
            left = [place for place in left if not whole.holds(place)]
        return pieces

    def _import_block(self) -> object:
        fd = self._runner.receive_fds(1)[0]
        try:
            return blocks.from_fd(fd)
        finally:
            os.close(fd)
