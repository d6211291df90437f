"""Is right only if the count in memory is the one that the host passes, as with a scan's epoch."""

import itertools

import torch
import triton
import triton.language as tl


@triton.jit(do_not_specialize=["epoch"])
def add(a, b, out, counts, epoch, n):
    places = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    inside = places < n
    lag = tl.atomic_add(counts + tl.program_id(0), 1) - epoch
    tl.store(out + places, tl.load(a + places, inside) + tl.load(b + places, inside) + lag, inside)


def prepare(data):
    counts = torch.zeros(triton.cdiv(len(data[0]), 1024), dtype=torch.int32, device="cuda")
    return *data, counts, itertools.count()


def custom_kernel(prepared):
    a, b, out, counts, epochs = prepared
    add[(len(counts),)](a, b, out, counts, next(epochs), len(a))
    return out
