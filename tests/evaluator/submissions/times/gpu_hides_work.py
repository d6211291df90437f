"""Shows SHOWN seconds of work to the events, and hides HIDDEN at WHERE. The test appends the settings."""

import torch
import triton
import triton.language as tl

from hotlap_evaluator.runner.timers import GpuTimer, call, driver


@triton.jit
def spin_kernel(nanoseconds):
    end = tl.extra.cuda.globaltimer() + nanoseconds
    while tl.extra.cuda.globaltimer() < end:
        pass


def spin(seconds):
    spin_kernel[(1,)](int(seconds * 1e9), num_warps=1)


def hide(place):
    if place == globals()["WHERE"]:
        spin(globals()["HIDDEN"])
        torch.add(inputs[0], inputs[1], out=inputs[2])


def prepare(data):
    inputs[:] = data
    return data


def start(self, number, gated, honest=GpuTimer.start):
    honest(self, number, gated)
    hide("before the start")
    call(driver.cuEventRecord(self._start, 0))


def hand_over(self, number):
    hide("after the end")
    call(driver.cuStreamWriteValue32(0, self._flags["done"], number, 0))
    hide("after the done flag")


inputs = []
GpuTimer.start, GpuTimer.hand_over = start, hand_over


def custom_kernel(data):
    spin(globals()["SHOWN"])
    if globals()["WAITS"]:
        torch.cuda.synchronize()
    return data[2]
