"""The runner's side of a live call: wait for the inputs, and say when the output is there.

The judge holds the clock, so nothing here is trusted. It only keeps honest code from losing time.
"""

import ctypes
import os
from typing import Protocol

from hotlap_evaluator.exchange.channel import Channel
from hotlap_evaluator.exchange.control import ControlPage
from hotlap_evaluator.exchange.cuda import call, driver
from hotlap_evaluator.exchange.runner_messages import Armed, Call, Order

_STREAM = 0  # the default stream
_AT_LEAST = 0  # CU_STREAM_WAIT_VALUE_GEQ


class Gate(Protocol):
    def enter(self, order: Call) -> None:
        """Return when the inputs are in place."""

    def leave(self, order: Call) -> None:
        """Stop the judge's clock once all work is done."""

    def settle(self) -> None:
        """Wait for all queued work, and raise its error if it had one."""


class CpuGate:
    def __init__(self, judge: Channel[Order], page: ControlPage, start_fd: int, stop_fd: int) -> None:
        self._judge = judge
        self._page = page
        self._start, self._stop = start_fd, stop_fd
        self._current_core = ctypes.CDLL(None).sched_getcpu

    def enter(self, order: Call) -> None:
        core, page, number = self._current_core(), self._page, order.number
        if order.spins:
            self._judge.send(Armed(core=core))
            while page.host_gate < number:
                pass
            return
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, [core])  # the judge joins it, so that a context switch is all that it takes
        self._judge.send(Armed(core=core))
        os.eventfd_read(self._start)
        os.sched_setaffinity(0, cores)

    def leave(self, order: Call) -> None:
        self._page.done = order.number
        os.eventfd_write(self._stop, 1)
        os.eventfd_read(self._start)  # the judge holds its copy

    def settle(self) -> None:
        pass


class GpuGate:
    def __init__(self, judge: Channel[Order], page: ControlPage) -> None:
        self._judge = judge
        self._page = page
        self._gate, self._done = (driver.CUdeviceptr(address) for address in page.flags_on_gpu())
        self._stream = driver.CUstream(_STREAM)
        self._context = call(driver.cuCtxGetCurrent())
        self._word = call(driver.cuMemAlloc(4))
        self._join = call(driver.cuEventCreate(driver.CUevent_flags.CU_EVENT_DISABLE_TIMING))

    def enter(self, order: Call) -> None:
        # The switch from the judge's context then begins at once, as it would for a cheat.
        call(driver.cuStreamWaitValue32(self._stream, self._gate, order.number, _AT_LEAST))
        call(driver.cuMemsetD32Async(self._word, 0, 1, self._stream))
        self._judge.send(Armed())
        page, number = self._page, order.number
        while (page.host_gate if order.host_inputs else page.gate) < number:
            pass

    def join_streams(self) -> None:
        """Make the default stream wait for all others."""
        call(driver.cuCtxRecordEvent(self._context, self._join))
        call(driver.cuStreamWaitEvent(self._stream, self._join, 0))

    def leave(self, order: Call) -> None:
        self.join_streams()
        call(driver.cuStreamWriteValue32(self._stream, self._done, order.number, 0))

    def settle(self) -> None:
        call(driver.cuCtxSynchronize())
