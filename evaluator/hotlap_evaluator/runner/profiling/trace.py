"""Records one call through CUPTI, which sees every launch whatever language made it."""

import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

import torch
from torch.profiler import ProfilerActivity, profile

from hotlap_protocol.hardware import DeviceKind
from hotlap_protocol.report import Launch

_KINDS: dict[str, Literal["kernel", "copy", "fill"]] = {
    "kernel": "kernel",
    "gpu_memcpy": "copy",
    "gpu_memset": "fill",
}
_LONGEST_NAME = 2_000


def record(call: Callable[[], Any], device: DeviceKind) -> tuple[Any, str]:
    """Return the call's result, and its trace in Chrome's format."""
    on_gpu = device == "cuda"
    with profile(activities=[ProfilerActivity.CPU, *[ProfilerActivity.CUDA] * on_gpu]) as profiler:
        result = call()
        if on_gpu:
            torch.cuda.synchronize()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        profiler.export_chrome_trace(str(path))
        return result, path.read_text(errors="replace")


def launches(trace: str) -> Iterator[Launch]:
    events = [event for event in json.loads(trace, strict=False)["traceEvents"] if event.get("cat") in _KINDS]
    for event in sorted(events, key=lambda event: event["ts"]):
        facts = event["args"]
        yield Launch(
            name=event["name"][:_LONGEST_NAME],
            kind=_KINDS[event["cat"]],
            grid=facts.get("grid"),
            block=facts.get("block"),
            registers=facts.get("registers per thread"),
            shared_bytes=facts.get("shared memory"),
            seconds=event["dur"] / 1e6,
        )
