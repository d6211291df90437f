"""Carries out the judge's orders."""

import gc
import os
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
    Ready,
    Region,
    Share,
)
from hotlap_evaluator.runner import failures, preload
from hotlap_evaluator.runner.loans import Lender
from hotlap_evaluator.runner.outputs import Outputs
from hotlap_evaluator.runner.submission import Submission, load_submission
from hotlap_evaluator.runner.timers import CpuTimer, GpuTimer, Timer
from hotlap_protocol.hardware import DeviceKind


class Runner:
    _page: ControlPage
    _timer: Timer

    def __init__(self, device: DeviceKind, judge: Channel[Order]) -> None:
        self._device = device
        self._judge = judge
        self._regions: dict[Region, torch.Tensor] = {}
        self._submission = Submission(
            kernel=lambda data: data
        )  # the empty kernel that the judge calibrates on
        self._lender = Lender(judge)
        self._layout = b""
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

    def _obey(self, order: Order) -> Ready | Finished:
        match order:
            case Attach():
                self._attach()
            case Share():
                (fd,) = self._judge.receive_fds(1)
                device: DeviceKind = "cpu" if order.region == "host_inputs" else self._device
                self._regions[order.region] = memory.attach(device, fd, order.size)
                os.close(fd)
            case Load():
                self._submission = load_submission(order, self._device)
            case Bind():
                self._bind(order)
            case Call():
                return self._call(order)
        self._timer.settle()
        return Ready(prepares=self._submission.prepare is not None)

    def _attach(self) -> None:
        (fd,) = self._judge.receive_fds(1)
        self._page = ControlPage.map(fd)
        os.close(fd)
        self._timer = GpuTimer(self._page) if self._device == "cuda" else CpuTimer(self._page)
        preload.warm_libraries(self._device)
        gc.freeze()  # so that a collection in mid-call has little to walk

    def _bind(self, order: Bind) -> None:
        self._layout = order.layout
        self._prepared = None
        if self._submission.prepare is not None:
            self._prepared = self._submission.prepare(unpack(order.layout, self._regions), order.params)

    def _call(self, call: Call) -> Finished:
        # Built anew each time, since a kernel may change the objects around its tensors.
        data = self._prepared if self._submission.prepare else unpack(self._layout, self._regions)
        kernel, timer = self._submission.kernel, self._timer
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
