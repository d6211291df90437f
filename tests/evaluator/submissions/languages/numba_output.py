import torch
from numba import cuda

import hotlap

prepare = hotlap.native


@cuda.jit
def add(a, b, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = a[i] + b[i]


def custom_kernel(arrays):
    a, b, _ = arrays
    out = cuda.device_array_like(a)
    if torch.cuda.is_available():
        assert torch.cuda.memory_allocated() >= out.nbytes, "it did not come from torch"
    add[(a.size + 63) // 64, 64](a, b, out)
    return out[:]  # which outlives the array that it is cut from
