"""What the device does at best: moving bytes, and multiplying matrices."""

import time
from collections.abc import Callable, Iterable
from functools import partial

import torch

from hotlap_protocol.hardware import DeviceKind

_BUFFER_BYTES: dict[DeviceKind, int] = {"cpu": 128 << 20, "cuda": 1 << 30}
_SIDES = (256, 512, 1024, 2048, 4096, 8192)
_LONG_ENOUGH = 0.01
_TRIES = 5
_MULTIPLIED = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


def bytes_per_second(device: DeviceKind) -> float:
    """The best of copying, reading and writing buffers that are larger than the caches."""
    size = _BUFFER_BYTES[device]
    source = torch.rand(1 << 20, device=device).repeat(size >> 22)
    target = torch.empty_like(source)
    works = (
        (2 * size, partial(target.copy_, source)),
        (size, source.sum),
        (size, partial(target.fill_, 0.7)),
    )
    return max(moved / _best_seconds(work, device) for moved, work in works)


def flops(inputs: Iterable[torch.Tensor], device: DeviceKind) -> float | None:
    """In the type of the largest floating-point input. None if torch has no plain product for it."""
    floats = [tensor for tensor in inputs if tensor.is_floating_point()]
    dtype = max(floats, key=torch.numel).dtype if floats else None
    if dtype not in _MULTIPLIED:
        return None
    best = 0.0
    for side in _SIDES:
        a, b, out = torch.randn(3, side, side, device=device).to(dtype)
        seconds = _best_seconds(partial(torch.mm, a, b, out=out), device)
        best = max(best, 2 * side**3 / seconds)
        if seconds > _LONG_ENOUGH:
            break
    return best


def _best_seconds(work: Callable[[], object], device: DeviceKind) -> float:
    return min((_on_gpu if device == "cuda" else _on_cpu)(work) for _ in range(_TRIES))


def _on_cpu(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _on_gpu(work: Callable[[], object]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    work()  # keeps the GPU busy while the timed one is launched
    start.record()
    work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3
