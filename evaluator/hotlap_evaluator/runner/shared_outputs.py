"""Shares with the judge the GPU memory that a live call's outputs lie in, so that nothing has to copy them.

A copy would be on the clock, and a cheat could skip it. Torch's expandable segments are made of blocks
that the driver can export.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from hotlap_evaluator.exchange import blocks, memory
from hotlap_evaluator.exchange.channel import Channel
from hotlap_evaluator.exchange.cuda import DriverError, call, driver
from hotlap_evaluator.exchange.ranges import WIDEST_GAP, Range, joined
from hotlap_evaluator.exchange.runner_messages import EXPORT_SLOTS, ExportOutputs, Order


@dataclass(frozen=True)
class _Block:
    address: int
    size: int
    handle: int


class _Export:
    """Holds on to its handles, so that the driver cannot give their numbers to other memory."""

    def __init__(self, start: int, end: int) -> None:
        self.blocks: list[_Block] = []
        self.end = start
        try:
            while self.end < end:
                handle = int(call(driver.cuMemRetainAllocationHandle(self.end)))
                _, address, size = driver.cuMemGetAddressRange(self.end)
                self.blocks.append(_Block(int(address), size, handle))
                self.end = int(address) + size
        except DriverError:
            self.release()
            raise
        self.start = self.blocks[0].address

    def is_intact(self) -> bool:
        """Torch gives blocks back in `empty_cache`, and may then map others at the same address."""
        return all(_handle_at(block.address) == block.handle for block in self.blocks)

    def release(self) -> None:
        for block in self.blocks:
            driver.cuMemRelease(block.handle)


def _handle_at(address: int) -> int | None:
    status, handle = driver.cuMemRetainAllocationHandle(address)
    if status:
        return None
    driver.cuMemRelease(handle)
    return int(handle)


class OutputExporter:
    def __init__(self, judge: Channel[Order], join_streams: Callable[[], None]) -> None:
        self._judge = judge
        self._join_streams = join_streams
        self._exports: dict[int, _Export] = {}
        self._next_slot = 0
        self._outboxes: list[torch.Tensor] = []
        self._outbox_used = 0
        self.inputs = Range(0, 0)
        """The judge's own memory needs no export."""

    def move(self, address: int, size: int) -> int:
        """Copy what cannot be exported, such as `cudaMalloc`'s memory. Return where the bytes are now."""
        if self._is_exported(Range(address, size)) or _can_export(address):
            return address
        if not self._outboxes or self._outbox_used + size > self._outboxes[-1].numel():
            outbox, fd = memory.create("cuda", self._outbox_used + size)
            os.close(fd)
            self._outboxes.append(outbox)
        target = self._outboxes[-1].data_ptr() + self._outbox_used
        self._outbox_used += blocks.round_up(size)
        self._join_streams()
        call(driver.cuMemcpyDtoDAsync(target, address, size, 0))
        return target

    def renew(self, places: Sequence[int]) -> None:
        """After a call, make sure that the judge can read these addresses and spans."""
        for slot in [slot for slot, export in self._exports.items() if not export.is_intact()]:
            self._exports.pop(slot).release()
            self._judge.send(ExportOutputs(slot=slot))
        wanted = (Range(*place) for place in zip(places[::2], places[1::2], strict=True))
        for place in joined((place for place in wanted if not self._is_exported(place)), WIDEST_GAP):
            self._export(_Export(place.start, place.end))
        del self._outboxes[:-1]
        self._outbox_used = 0

    def end_all(self) -> None:
        while self._exports:
            self._exports.popitem()[1].release()
        self._outboxes.clear()

    def _is_exported(self, place: Range) -> bool:
        start, end = place.start, place.end
        return self.inputs.holds(place) or any(
            export.start <= start and end <= export.end for export in self._exports.values()
        )

    def _export(self, export: _Export) -> None:
        slot, self._next_slot = self._next_slot, (self._next_slot + 1) % EXPORT_SLOTS
        if slot in self._exports:
            self._exports[slot].release()
        self._exports[slot] = export
        self._judge.send(
            ExportOutputs(slot=slot, address=export.start, sizes=tuple(block.size for block in export.blocks))
        )
        for block in export.blocks:
            fd = blocks.to_fd(block.handle)
            self._judge.send_fds([fd])
            os.close(fd)


def _can_export(address: int) -> bool:
    handle = _handle_at(address)
    return handle is not None and blocks.can_export(handle)
