"""The judge's own copy of an output, read by the runner's description of it."""

import math
from typing import Any

import torch

from hotlap_evaluator.exchange.control import ControlPage
from hotlap_evaluator.exchange.layout import span_bytes, view
from hotlap_evaluator.exchange.memory import ALIGNMENT
from hotlap_evaluator.exchange.runner_messages import MappingClaim, OutputClaim, TensorClaim, ValueClaim
from hotlap_evaluator.judge.verdicts import VerdictError, broke_protocol
from hotlap_protocol.report import Verdict

_DTYPES = {
    str(dtype): dtype
    for dtype in vars(torch).values()
    if isinstance(dtype, torch.dtype) and not str(dtype).startswith(("torch.qint", "torch.quint"))
}


class Snapshot:
    """Made inside the judge's window, so it only notes what to copy."""

    def __init__(self, page: ControlPage, inputs: torch.Tensor, outbox: torch.Tensor) -> None:
        end, wanted = min(page.inputs_end, inputs.numel()), page.outbox_bytes
        start = min(page.inputs_start, end) // ALIGNMENT * ALIGNMENT
        self.outbox_bytes = min(wanted, outbox.numel())
        self.missing_bytes = wanted - self.outbox_bytes
        self._device = inputs.device
        self._parts: dict[str, tuple[int, torch.Tensor]] = {}
        self.copies: list[tuple[torch.Tensor, torch.Tensor]] = []
        self.read_bytes = self.read_values = 0
        for region, shared, first, last in (
            ("inputs", inputs, start, end),
            ("outbox", outbox, 0, self.outbox_bytes),
        ):
            if first < last:
                copy = shared.new_empty(last - first)
                self._parts[region] = (first, copy)
                self.copies.append((copy, shared[first:last]))

    def read(self, claim: OutputClaim, max_bytes: int) -> Any:
        if isinstance(claim, TensorClaim | ValueClaim):
            self.read_values += 1
            return claim.value if isinstance(claim, ValueClaim) else self._tensor(claim, max_bytes)
        if isinstance(claim, MappingClaim):
            return {key: self.read(item, max_bytes) for key, item in claim.items}
        items = [self.read(item, max_bytes) for item in claim.items]
        return tuple(items) if claim.type == "tuple" else items

    def _tensor(self, claim: TensorClaim, max_bytes: int) -> torch.Tensor:
        dtype = _DTYPES.get(claim.dtype)
        if (
            dtype is None
            or len(claim.shape) != len(claim.stride)
            or claim.device not in ("cpu", self._device.type)
        ):
            raise broke_protocol("an impossible description of the output")
        if self.read_bytes + math.prod(filter(None, claim.shape)) * dtype.itemsize > max_bytes:
            raise VerdictError(Verdict.RESOURCE_LIMIT, f"The output takes more than {max_bytes:,} bytes.")
        self.read_bytes += math.prod(claim.shape) * dtype.itemsize
        span = span_bytes(claim.shape, claim.stride, dtype.itemsize)
        if span == 0:
            return torch.empty(claim.shape, dtype=dtype, device=claim.device)
        first, copy = self._parts.get(claim.region, (0, torch.empty(0)))
        offset = claim.offset - first
        if offset < 0 or offset % dtype.itemsize or offset + span > copy.numel():
            raise broke_protocol("an output that lies outside the shared memory")
        tensor = view(copy.untyped_storage(), dtype, offset // dtype.itemsize, claim.shape, claim.stride)
        return tensor.to(claim.device)
