"""Loads through descriptors that the host made, which hold the tensors' addresses."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

BLOCK = 256


@triton.jit
def add(a, b, out, n, BLOCK: tl.constexpr):
    start = tl.program_id(0) * BLOCK
    places = start + tl.arange(0, BLOCK)
    tl.store(out + places, a.load([start]) + b.load([start]), mask=places < n)


def custom_kernel(data):
    out = torch.empty_like(data[0])
    a, b = (TensorDescriptor.from_tensor(tensor, [BLOCK]) for tensor in data[:2])
    add[(triton.cdiv(len(out), BLOCK),)](a, b, out, len(out), BLOCK)
    return out
