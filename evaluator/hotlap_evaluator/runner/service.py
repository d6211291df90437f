"""Carries out the judge's orders."""

import gc
import os
from functools import partial
from typing import Any

import torch

from hotlap_evaluator.exchange import memory
from hotlap_evaluator.exchange.channel import Channel, ChannelClosedError
from hotlap_evaluator.exchange.control import ControlPage
from hotlap_evaluator.exchange.layout import unpack
from hotlap_evaluator.exchange.runner_messages import (
    Armed,
    Attach,
    Bind,
    Call,
    Finished,
    Load,
    Order,
    Pack,
    Packed,
    Profile,
    Profiled,
    Ready,
    Region,
    Share,
    place_of,
)
from hotlap_evaluator.runner import failures, jit_cache, preload
from hotlap_evaluator.runner.loans import Lender
from hotlap_evaluator.runner.outputs import Outputs
from hotlap_evaluator.runner.profiling.profiler import Profiler
from hotlap_evaluator.runner.submission import Submission, load_submission
from hotlap_evaluator.runner.timers import CpuTimer, GpuTimer, Timer
from hotlap_protocol.hardware import DeviceKind


class Runner:
    _page: ControlPage
    _timer: Timer
    _loaded: Load
    _bound: Bind

    def __init__(self, device: DeviceKind, judge: Channel[Order]) -> None:
        self._device = device
        self._judge = judge
        self._regions: dict[Region, torch.Tensor] = {}
        self._submission = Submission(
            kernel=lambda data: data
        )  # the empty kernel that the judge calibrates on
        self._lender = Lender(judge)
        self._profiler = Profiler(device)
        self._shares: dict[Region, tuple[Share, int]] = {}
        self._prepared: Any = None
        preload.import_libraries(device)

    def serve(self) -> None:
        while True:
            order = self._judge.receive()
            try:
                self._judge.send(self._obey(order))
            except ChannelClosedError:
                raise
            except BaseException as error:  # a submission may raise anything, SystemExit too
                self._judge.send(failures.describe(error, loading=isinstance(order, Load)))

    def _obey(self, order: Order) -> Ready | Finished | Profiled | Packed:
        match order:
            case Attach():
                self._attach()
            case Share():
                self._share(order)
            case Load():
                self._loaded = order
                jit_cache.restore(order)
                self._submission = load_submission(order, self._device)
            case Bind():
                self._bind(order)
            case Call():
                return self._call(order)
            case Profile(whole_run=True):
                return self._profiler.whole_run(self._loaded, dict(self._shares.values()), self._bound)
            case Profile():
                return self._profiler.case()
            case Pack():
                return Packed(jit_cache=jit_cache.pack(self._loaded))
        self._timer.settle()
        return Ready(prepares=self._submission.prepare is not None)

    def _attach(self) -> None:
        (fd,) = self._judge.receive_fds(1)
        self._page = ControlPage.map(fd)
        os.close(fd)
        self._timer = GpuTimer(self._page) if self._device == "cuda" else CpuTimer(self._page)
        preload.warm_libraries(self._device)
        gc.freeze()  # so that a collection in mid-call has little to walk

    def _share(self, order: Share) -> None:
        (fd,) = self._judge.receive_fds(1)
        if order.region in self._shares:
            os.close(self._shares[order.region][1])
        self._shares[order.region] = (order, fd)
        self._regions[order.region] = memory.attach(place_of(order.region, self._device), fd, order.size)

    def _bind(self, order: Bind) -> None:
        self._bound = order
        self._prepared = None
        if self._submission.prepare is not None:
            self._prepared = self._submission.prepare(unpack(order.layout, self._regions), order.params)

    def _call(self, call: Call) -> Finished:
        # Built anew each time, since a kernel may change the objects around its tensors.
        data = self._prepared if self._submission.prepare else unpack(self._bound.layout, self._regions)
        kernel, timer = self._submission.kernel, self._timer
        if call.profiled:
            kernel = partial(self._profiler.watch, kernel)
        outputs = Outputs(self._device, self._regions, self._lender)
        self._lender.begin_call()
        if not call.gated:
            self._judge.send(Armed())
        timer.start(call.number, call.gated)
        result = outputs.collect(kernel(data))
        timer.stop()
        outputs.publish(self._page)
        timer.hand_over(call.number)
        self._judge.send_json(outputs.returned_message(result))
        return Finished(seconds=timer.seconds(), misread=not self._lender.end_call())
