"""The judge's own copy of an output, read by the runner's description of it."""

import math
from collections.abc import Mapping
from typing import Any

import torch

from hotlap_evaluator.exchange.control import MAX_EXTENTS, ControlPage
from hotlap_evaluator.exchange.layout import WIDEST_GAP, span_bytes, view, widest_span
from hotlap_evaluator.exchange.memory import ALIGNMENT
from hotlap_evaluator.exchange.runner_messages import (
    MappingClaim,
    OutputClaim,
    OutputRegion,
    TensorClaim,
    ValueClaim,
)
from hotlap_evaluator.judge.benches import HandOver
from hotlap_evaluator.judge.verdicts import VerdictError, broke_protocol
from hotlap_protocol.report import Verdict

_DTYPES = {
    str(dtype): dtype
    for dtype in vars(torch).values()
    if isinstance(dtype, torch.dtype) and not str(dtype).startswith(("torch.qint", "torch.quint"))
}


class Snapshot:
    """May be made inside the judge's window, so it only notes what to copy."""

    def __init__(
        self, page: ControlPage, inputs: torch.Tensor, outbox: torch.Tensor, loans: Mapping[int, torch.Tensor]
    ) -> None:
        wanted = page.outbox_bytes
        self.missing_bytes = max(0, wanted - outbox.numel())
        self._device = inputs.device
        self._parts: dict[OutputRegion, tuple[int, torch.Tensor]] = {}
        self.copies: list[tuple[torch.Tensor, torch.Tensor]] = []
        self.read_bytes = self._read_values = 0
        self._input_bytes = self._note("inputs", inputs, page.inputs_start, page.inputs_end)
        self._outbox_bytes = self._note("outbox", outbox, 0, wanted)
        self._lent_bytes = 0
        for index in range(min(page.extent_count, MAX_EXTENTS)):
            extent = page.extents[index]
            if (loan := loans.get(extent.slot)) is not None:
                self._lent_bytes += self._note(index, loan, extent.start, extent.end)

    def hand_over(self) -> HandOver:
        """Call after `read`. Only what the output can need is counted, whatever more the runner asked for."""
        needed = widest_span(self.read_bytes)
        outbox_bytes = min(self._outbox_bytes, needed)
        lent_bytes = min(self._lent_bytes, needed + self._read_values * WIDEST_GAP)
        return HandOver(self._read_values, outbox_bytes, self._input_bytes + outbox_bytes + lent_bytes)

    def _note(self, region: OutputRegion, shared: torch.Tensor, start: int, end: int) -> int:
        end = min(end, shared.numel())
        start = min(start, end) // ALIGNMENT * ALIGNMENT
        if start < end:
            copy = shared.new_empty(end - start)
            self._parts[region] = (start, copy)
            self.copies.append((copy, shared[start:end]))
        return end - start

    def read(self, claim: OutputClaim, max_bytes: int) -> Any:
        if isinstance(claim, TensorClaim | ValueClaim):
            self._read_values += 1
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
