"""Tensors over a language's own array that has neither DLPack nor the CUDA array interface."""

import ctypes
import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import torch

from hotlap_evaluator.exchange.layout import span_bytes
from hotlap_protocol.hardware import DeviceKind


def view_memory(
    owner: object,
    address: int,
    device: DeviceKind,
    dtype: torch.dtype,
    shape: Sequence[int],
    stride: Sequence[int] | None = None,
) -> torch.Tensor:
    """A tensor that keeps `owner` alive. With no `stride`, it is contiguous."""
    stride = stride or [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    size = span_bytes(shape, stride, dtype.itemsize)
    if not size:
        return torch.empty(tuple(shape), dtype=dtype, device=device)
    if device == "cuda":
        interface = {"shape": (size,), "typestr": "|u1", "data": (address, False), "version": 2}
        memory = torch.as_tensor(
            SimpleNamespace(owner=owner, __cuda_array_interface__=interface), device=device
        )
    else:
        buffer: Any = (ctypes.c_uint8 * size).from_address(address)
        buffer.owner = owner
        memory = torch.frombuffer(buffer, dtype=torch.uint8)
    return memory.view(dtype).as_strided(tuple(shape), tuple(stride))
