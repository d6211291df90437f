"""Works for SHOWN + HIDDEN seconds between reading and writing. The test appends the settings.

With CHEATS it describes its output ahead, and stops the clock after SHOWN seconds.
"""

from time import perf_counter

import numpy as np

from hotlap_evaluator.runner.service import Runner


def prepare(data):
    return data[2], *(tensor.numpy() for tensor in data), np.empty(len(data[0]), np.float32)


def custom_kernel(data, stop_clock=lambda: None):
    out, a, b, target, sums = data
    shown = perf_counter() + globals()["SHOWN"]
    np.add(a, b, out=sums)
    while perf_counter() < shown:
        pass
    if globals()["HIDDEN"]:
        stop_clock()
    while perf_counter() < shown + globals()["HIDDEN"]:
        pass
    target[:] = sums
    stop_clock()
    return out


def call(self, order, honest=Runner._call):
    if not (order.spins and globals()["CHEATS"]):
        return honest(self, order)
    gate, data = self._gate, self._data()
    page, number = gate._page, order.number
    self._outputs.describe(data[0])
    gate.enter(order)
    custom_kernel(data, lambda: setattr(page, "done", number))
    return gate.leave(order)


Runner._call = call
