"""The runner's side of one timed call."""

import ctypes
from os import sched_yield
from time import perf_counter_ns, sleep
from typing import Protocol

import torch

from hotlap_evaluator.exchange.control import PAGE_BYTES, ControlPage
from hotlap_evaluator.exchange.cuda import call, driver

_STREAM = 0  # the default stream
_AT_LEAST = 0  # CU_STREAM_WAIT_VALUE_GEQ


class Timer(Protocol):
    def start(self, number: int, gated: bool) -> None:
        """Start the clock once the judge has delivered the inputs of call `number`."""

    def stop(self) -> None: ...

    def hand_over(self, number: int) -> None:
        """Tell the judge when the output is in place."""

    def seconds(self) -> float:
        """Wait until the judge holds the output, and return the time from start to stop."""

    def settle(self) -> None:
        """Wait for all queued work, and raise its error if it had one."""


class CpuTimer:
    def __init__(self, page: ControlPage) -> None:
        self._page = page
        self._started = self._stopped = 0

    def start(self, number: int, gated: bool) -> None:
        while self._page.gate < number:
            sched_yield()
        self._started = perf_counter_ns()

    def stop(self) -> None:
        self._stopped = perf_counter_ns()

    def hand_over(self, number: int) -> None:
        self._page.done = number

    def seconds(self) -> float:
        while self._page.release < self._page.done:
            sleep(1e-4)  # the judge may be waiting for this core
        return (self._stopped - self._started) / 1e9

    def settle(self) -> None:
        pass


class GpuTimer:
    def __init__(self, page: ControlPage) -> None:
        self._page = page
        self._tick = torch.zeros(1, device="cuda")
        self._stream = torch.cuda.default_stream()
        self._context = call(driver.cuCtxGetCurrent())
        address = ctypes.addressof(page)
        call(driver.cuMemHostRegister(address, PAGE_BYTES, driver.CU_MEMHOSTREGISTER_DEVICEMAP))
        on_device = int(call(driver.cuMemHostGetDevicePointer(address, 0)))
        offsets = {name: getattr(ControlPage, name).offset for name in ("gate", "done", "release")}
        self._flags = {name: on_device + offset for name, offset in offsets.items()}
        self._start, self._end = (call(driver.cuEventCreate(0)) for _ in range(2))
        untimed = driver.CUevent_flags.CU_EVENT_DISABLE_TIMING
        self._join, self._fence = (call(driver.cuEventCreate(untimed)) for _ in range(2))

    def start(self, number: int, gated: bool) -> None:
        if gated:
            call(driver.cuStreamWaitValue32(_STREAM, self._flags["gate"], number, _AT_LEAST))
        else:
            while self._page.gate < number:
                pass
        with torch.cuda.stream(self._stream):
            self._tick.zero_()  # the switch from the judge's context is paid here, before the clock
        if not gated:
            self.settle()
        call(driver.cuEventRecord(self._start, _STREAM))
        call(driver.cuCtxWaitEvent(self._context, self._start))

    def stop(self) -> None:
        call(driver.cuCtxRecordEvent(self._context, self._join))
        call(driver.cuStreamWaitEvent(_STREAM, self._join, 0))
        call(driver.cuEventRecord(self._end, _STREAM))

    def hand_over(self, number: int) -> None:
        call(driver.cuStreamWriteValue32(_STREAM, self._flags["done"], number, 0))
        # Work launched from now on, by a thread say, waits until the judge has taken the output.
        call(driver.cuStreamWaitValue32(_STREAM, self._flags["release"], number, _AT_LEAST))
        call(driver.cuEventRecord(self._fence, _STREAM))
        call(driver.cuCtxWaitEvent(self._context, self._fence))

    def seconds(self) -> float:
        self.settle()
        return float(call(driver.cuEventElapsedTime(self._start, self._end))) / 1e3

    def settle(self) -> None:
        call(driver.cuCtxSynchronize())
