"""What the judge does on each kind of device around a call, and its own clock."""

import os
import statistics
import time
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch

from hotlap_evaluator.exchange.cuda import call, driver

Copies = Sequence[tuple[torch.Tensor, torch.Tensor]]
"""Pairs of a target and its source."""

_CORE_BYTES_PER_SECOND = 400e9  # two 64-byte loads a cycle: no core reads its own L1 faster
_PROBE_BYTES = 256 << 20
_LAUNCH_SECONDS = 120e-6  # more than a leg spends launching, less than two context switches
_SECONDS_PER_FURTHER_VALUE = 15e-6  # to describe and copy one of several outputs


class HandOver(NamedTuple):
    values: int
    outbox_bytes: int
    """Copied by the runner, after its clock."""
    taken_bytes: int
    """Copied by the judge."""

    @property
    def further_seconds(self) -> float:
        return max(0, self.values - 1) * _SECONDS_PER_FURTHER_VALUE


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

    def window(self, hand_over: HandOver) -> tuple[float, float]:
        """The last window, less the judge's own copies, and how much of it the hand-over may explain."""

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

    def window(self, hand_over: HandOver) -> tuple[float, float]:
        """Every new output is copied here, so that is left out, with room for a slower core."""
        runner_copy = 1.5 * self._take_seconds if hand_over.outbox_bytes else 0
        return self._closed - self._opened - runner_copy - hand_over.further_seconds, 0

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
        # The driver's own, since work can hide in the time that `arrive` takes.
        self._events = [call(driver.cuEventCreate(0)) for _ in range(4)]
        self._stream = driver.CUstream(0)
        self._delivered_bytes = 0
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
        self._record(0)
        for target, source in copies:
            target.copy_(source)
        # Writing alone would leave dirty lines, which the kernel would pay to evict.
        self._scratch.zero_()
        self._scratch.max()
        self._record(1)
        torch.cuda.synchronize()

    def arrive(self) -> None:
        self._record(2)

    def take(self, copies: Copies) -> None:
        for target, source in copies:
            target.copy_(source)
        self._record(3)
        torch.cuda.synchronize()

    def window(self, hand_over: HandOver) -> tuple[float, float]:
        # A leg that took longer than its bytes explain has shared the GPU with the runner.
        late_delivery = self._between(0, 1) - self._at_most(self._delivered_bytes) - 1.1 * self._flush_seconds
        late_taking = self._between(2, 3) - self._at_most(hand_over.taken_bytes)
        window = self._between(1, 2) + max(0, late_delivery) + max(0, late_taking)
        return window, 1.1 * hand_over.outbox_bytes * self._seconds_per_byte + hand_over.further_seconds

    def floor(self, moved_bytes: int, output_bytes: int) -> float:
        """The end of the output may still be in L2 when the clock stops."""
        return (moved_bytes - min(output_bytes, self._l2_bytes)) / self._peak_bytes_per_second

    def _at_most(self, copied_bytes: int) -> float:
        return 1.1 * copied_bytes * self._seconds_per_byte + _LAUNCH_SECONDS

    def _record(self, event: int) -> None:
        call(driver.cuEventRecord(self._events[event], self._stream))

    def _between(self, first: int, second: int) -> float:
        return float(call(driver.cuEventElapsedTime(self._events[first], self._events[second]))) / 1e3

    def _time_delivery(self, copies: Copies) -> float:
        times = []
        for _ in range(9):
            self.deliver(copies)
            times.append(self._between(0, 1))
        return statistics.median(times)


def _attribute_of_device(attribute: object) -> int:
    torch.cuda.init()
    return int(call(driver.cuDeviceGetAttribute(attribute, 0)))
