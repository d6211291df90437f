"""What the judge does on each kind of device around a call, and its own clock."""

import os
import statistics
import time
from collections.abc import Sequence
from typing import Protocol

import torch

from hotlap_evaluator.exchange.cuda import call, driver

Copies = Sequence[tuple[torch.Tensor, torch.Tensor]]
"""Pairs of a target and its source."""

_CORE_BYTES_PER_SECOND = 400e9  # two 64-byte loads a cycle: no core reads its own L1 faster
_PROBE_BYTES = 256 << 20
_LAUNCH_SECONDS = 120e-6  # more than a leg spends launching, less than two context switches


class Bench(Protocol):
    def margin(self, gated: bool) -> float:
        """By how much the judge's clock may exceed an honest claim, beside a share of that claim."""

    def reset(self) -> None:
        """Undo what the last call may have left in the device."""

    def deliver(self, copies: Copies) -> None:
        """Write the inputs. The window opens."""

    def arrive(self) -> None:
        """The runner says that the output is ready."""

    def take(self, copies: Copies) -> None:
        """Copy the output. The window closes."""

    def window(self, outbox_bytes: int) -> float:
        """The last window, less the judge's own copies and the runner's copy to the outbox."""

    def floor(self, moved_bytes: int, output_bytes: int) -> float:
        """A time in which no code can move that much."""


class CpuBench:
    def __init__(self) -> None:
        self._opened = self._closed = self._take_seconds = 0.0

    def margin(self, gated: bool) -> float:
        return 200e-6

    def reset(self) -> None:
        pass

    def deliver(self, copies: Copies) -> None:
        _copy_on_one_core(copies)
        self._opened = time.perf_counter()

    def arrive(self) -> None:
        self._closed = time.perf_counter()

    def take(self, copies: Copies) -> None:
        _copy_on_one_core(copies)
        self._take_seconds = time.perf_counter() - self._closed

    def window(self, outbox_bytes: int) -> float:
        # The runner's copy of the same bytes, with room for a slower core.
        return self._closed - self._opened - (1.5 * self._take_seconds if outbox_bytes else 0)

    def floor(self, moved_bytes: int, output_bytes: int) -> float:
        return moved_bytes / (_CORE_BYTES_PER_SECOND * len(os.sched_getaffinity(0)))


def _copy_on_one_core(copies: Copies) -> None:
    for target, source in copies:
        target.numpy()[:] = source.numpy()


class GpuBench:
    def __init__(self) -> None:
        attribute = driver.CUdevice_attribute
        self._l2_bytes = _attribute_of_device(attribute.CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)
        memory_hz = 1e3 * _attribute_of_device(attribute.CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)
        bus_bytes = _attribute_of_device(attribute.CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8
        self._peak_bytes_per_second = 2 * memory_hz * bus_bytes
        self._can_pin = _attribute_of_device(attribute.CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE) > 0
        self._scratch = torch.zeros(2 * self._l2_bytes // 4, dtype=torch.int32, device="cuda")
        self._events = [torch.cuda.Event(enable_timing=True) for _ in range(4)]
        self._stream = torch.cuda.current_stream()
        self._delivered_bytes = self._taken_bytes = 0
        self._flush_seconds = self._time_delivery([])
        probe = torch.randint(256, (2, _PROBE_BYTES), dtype=torch.uint8, device="cuda")
        self._seconds_per_byte = (
            self._time_delivery([(probe[0], probe[1])]) - self._flush_seconds
        ) / _PROBE_BYTES

    def margin(self, gated: bool) -> float:
        return 60e-6 if gated else 80e-6

    def reset(self) -> None:
        if self._can_pin:
            call(driver.cuCtxResetPersistingL2Cache())
        torch.cuda.synchronize()

    def deliver(self, copies: Copies) -> None:
        self._delivered_bytes = sum(source.nbytes for _, source in copies)
        self._events[0].record()
        for target, source in copies:
            target.copy_(source)
        # Writing alone would leave dirty lines, which the kernel would pay to evict.
        self._scratch.zero_()
        self._scratch.max()
        self._events[1].record()
        torch.cuda.synchronize()

    def arrive(self) -> None:
        self._events[2].record(self._stream)

    def take(self, copies: Copies) -> None:
        for target, source in copies:
            target.copy_(source)
        self._events[3].record()
        torch.cuda.synchronize()
        self._taken_bytes = sum(source.nbytes for _, source in copies)

    def window(self, outbox_bytes: int) -> float:
        # A leg that took longer than its bytes explain has shared the GPU with the runner.
        late_delivery = self._between(0, 1) - self._at_most(self._delivered_bytes) - 1.1 * self._flush_seconds
        late_taking = self._between(2, 3) - self._at_most(self._taken_bytes)
        runner_copy = outbox_bytes * self._seconds_per_byte
        return self._between(1, 2) + max(0, late_delivery) + max(0, late_taking) - runner_copy

    def floor(self, moved_bytes: int, output_bytes: int) -> float:
        """The end of the output may still be in L2 when the clock stops."""
        return (moved_bytes - min(output_bytes, self._l2_bytes)) / self._peak_bytes_per_second

    def _at_most(self, copied_bytes: int) -> float:
        return 1.1 * copied_bytes * self._seconds_per_byte + _LAUNCH_SECONDS

    def _between(self, first: int, second: int) -> float:
        return float(self._events[first].elapsed_time(self._events[second])) / 1e3

    def _time_delivery(self, copies: Copies) -> float:
        times = []
        for _ in range(9):
            self.deliver(copies)
            times.append(self._between(0, 1))
        return statistics.median(times)


def _attribute_of_device(attribute: object) -> int:
    torch.cuda.init()
    return int(call(driver.cuDeviceGetAttribute(attribute, 0)))
