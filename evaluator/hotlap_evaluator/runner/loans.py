"""Lends the judge the GPU memory that outputs lie in, so that nothing has to copy them after the clock.

Time allowed for a copy could be spent on work instead. Torch's expandable segments are made of blocks
that the driver can export.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from hotlap_evaluator.exchange import memory
from hotlap_evaluator.exchange.channel import Channel
from hotlap_evaluator.exchange.cuda import DriverError, call, driver
from hotlap_evaluator.exchange.layout import WIDEST_GAP
from hotlap_evaluator.exchange.runner_messages import LOAN_SLOTS, Lend, Order


@dataclass(frozen=True)
class _Block:
    address: int
    size: int
    handle: int


class _Loan:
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


def _joined(ranges: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Neighbours share a loan, so that the judge can take them in one copy."""
    joined: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if joined and start <= joined[-1][1] + WIDEST_GAP:
            joined[-1] = (joined[-1][0], max(joined[-1][1], end))
        else:
            joined.append((start, end))
    return joined


class Lender:
    def __init__(self, judge: Channel[Order]) -> None:
        self._judge = judge
        self._loans: dict[int, _Loan] = {}
        self._next_slot = 0
        self._used: set[int] = set()
        self._wanted: list[tuple[int, int]] = []
        self._recalled: list[int] = []
        self._given_up = False

    def begin_call(self) -> None:
        self._recall([slot for slot, loan in self._loans.items() if not loan.is_intact()])
        self._used.clear()
        self._wanted.clear()

    def locate(self, address: int, size: int) -> tuple[int, int] | None:
        """The slot and the offset by which the judge finds these bytes. If None, it may by the next call."""
        for slot, loan in self._loans.items():
            if loan.start <= address and address + size <= loan.end:
                self._used.add(slot)
                return slot, address - loan.start
        self._wanted.append((address, address + size))
        return None

    def end_call(self) -> bool:
        """Renew the loans. False if the judge has just read memory that was no longer the output's."""
        intact = all(self._loans[slot].is_intact() for slot in self._used)
        if not intact:
            self._given_up = True
            self._recall(list(self._loans))
        while self._recalled:
            self._judge.send(Lend(slot=self._recalled.pop(), sizes=()))
        if not self._given_up:
            for start, end in _joined(self._wanted):
                if self.locate(start, end - start) is None:
                    self._lend(start, end)
        return intact

    def _lend(self, start: int, end: int) -> None:
        try:
            loan = _Loan(start, end)
        except DriverError:  # memory from cudaMalloc, say
            return
        if not all(memory.can_export(block.handle) for block in loan.blocks):
            loan.release()
            return
        slot, self._next_slot = self._next_slot, (self._next_slot + 1) % LOAN_SLOTS
        if slot in self._loans:
            self._loans[slot].release()
        self._loans[slot] = loan
        self._judge.send(Lend(slot=slot, sizes=tuple(block.size for block in loan.blocks)))
        for block in loan.blocks:
            fd = memory.export(block.handle)
            self._judge.send_fds([fd])
            os.close(fd)

    def _recall(self, slots: Iterable[int]) -> None:
        for slot in slots:
            self._loans.pop(slot).release()
            self._recalled.append(slot)
