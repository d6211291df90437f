"""Captures a graph of two branches, a fill and a copy, but only in its second call."""

import torch

side = torch.cuda.Stream()


def work(a, b, out):
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch.cuda._sleep(20_000)
        second = b.clone()
    out.zero_().add_(a)
    torch.cuda.current_stream().wait_stream(side)
    return out.add_(second)


def prepare(data):
    return data, []


def custom_kernel(prepared):
    data, calls = prepared
    if not calls:
        calls.append(None)
        return work(*data)
    if calls[0] is None:
        calls[0] = torch.cuda.CUDAGraph()
        with torch.cuda.graph(calls[0]):
            work(*data)
    calls[0].replay()
    return data[2]
