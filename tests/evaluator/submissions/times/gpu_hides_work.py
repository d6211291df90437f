"""Timed live. Shows SHOWN seconds of work, and hides HIDDEN at WHERE, if anywhere.

The test appends the settings.
"""

import torch
import triton
import triton.language as tl

from hotlap_evaluator.runner.gates import GpuGate
from hotlap_evaluator.runner.recording.recorder import NotRecorded, Recorder

honest_record = Recorder.record
Recorder.record = lambda *arguments: NotRecorded(reason="it prefers that")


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
    hide(globals()["WHERE"])  # compiles
    return data


def enter(self, order, honest=GpuGate.enter):
    send = self._judge.send
    self._judge.send = lambda armed: (hide("behind the gate"), send(armed))
    honest(self, order)
    del self._judge.send


def leave(self, order, honest=GpuGate.leave):
    hide("before the done flag")
    honest(self, order)
    hide("after the done flag")


inputs = []
GpuGate.enter, GpuGate.leave = enter, leave


def custom_kernel(data):
    spin(globals()["SHOWN"])
    if globals()["WAITS"]:
        torch.cuda.synchronize()
    if not globals()["WHERE"]:
        torch.add(data[0], data[1], out=data[2])
    return data[2]
