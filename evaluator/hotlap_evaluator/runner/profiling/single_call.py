"""Runs under Nsight Compute: makes one call of a submission, by the orders on standard input."""

import os
import socket

import torch

from hotlap_evaluator.exchange import memory
from hotlap_evaluator.exchange.channel import Channel
from hotlap_evaluator.exchange.layout import unpack
from hotlap_evaluator.exchange.runner_messages import ORDER, Bind, Load, Region, Share, place_of
from hotlap_evaluator.runner.submission import load_submission


def main() -> None:
    orders = Channel(socket.socket(fileno=0), ORDER)
    load = orders.receive()
    assert isinstance(load, Load)
    torch.zeros(1, device="cuda")  # mapping needs a context
    regions: dict[Region, torch.Tensor] = {}
    while isinstance(order := orders.receive(), Share):
        shared = memory.attach(place_of(order.region, "cuda"), orders.receive_fds(1)[0], order.size)
        regions[order.region] = shared.clone()  # to replay a kernel, it saves and restores our own memory
    assert isinstance(order, Bind)
    submission = load_submission(load, "cuda")
    data = unpack(order.layout, regions)
    if submission.prepare is not None:
        data = submission.prepare(data, order.params)
    submission.kernel(data)
    torch.cuda.synchronize()
    torch.cuda.profiler.start()
    submission.kernel(data)
    torch.cuda.synchronize()
    torch.cuda.profiler.stop()
    os._exit(0)


if __name__ == "__main__":
    main()
