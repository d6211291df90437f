"""Builds an output from the runner's description of it, and from bytes that the runner cannot reach."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch

from hotlap_evaluator.exchange.channel import BadMessageError, parse
from hotlap_evaluator.exchange.control import Description
from hotlap_evaluator.exchange.layout import span_bytes, view, widest_span
from hotlap_evaluator.exchange.ranges import Range
from hotlap_evaluator.exchange.runner_messages import (
    OUTPUT,
    MappingClaim,
    OutputClaim,
    TensorClaim,
    ValueClaim,
)
from hotlap_evaluator.judge.verdicts import VerdictError, broke_protocol
from hotlap_protocol.hardware import DeviceKind
from hotlap_protocol.report import Verdict

_DTYPES = {
    str(dtype): dtype
    for dtype in vars(torch).values()
    if isinstance(dtype, torch.dtype) and not str(dtype).startswith(("torch.qint", "torch.quint"))
}


class OutputLimit(NamedTuple):
    device: DeviceKind
    max_bytes: int


class DescribedOutput:
    """Raises unless the description is possible, and asks for no more bytes than its tensors need."""

    def __init__(self, description: Description, limit: OutputLimit) -> None:
        try:
            self._claim: OutputClaim = parse(OUTPUT, description.text)
        except BadMessageError as error:
            raise broke_protocol(str(error)) from error
        self.ranges: list[Range] = description.ranges()
        self.nbytes = 0
        tensors = list(_tensors_in(self._claim))
        if len(tensors) != len(self.ranges):
            raise _impossible()
        for claim, place in zip(tensors, self.ranges, strict=True):
            dtype = _DTYPES.get(claim.dtype)
            if (
                dtype is None
                or len(claim.shape) != len(claim.stride)
                or claim.device not in ("cpu", limit.device)
            ):
                raise _impossible()
            if self.nbytes + math.prod(filter(None, claim.shape)) * dtype.itemsize > limit.max_bytes:
                raise VerdictError(
                    Verdict.RESOURCE_LIMIT, f"The output takes more than {limit.max_bytes:,} bytes."
                )
            self.nbytes += (nbytes := math.prod(claim.shape) * dtype.itemsize)
            if not place.size == span_bytes(claim.shape, claim.stride, dtype.itemsize) <= widest_span(nbytes):
                raise _impossible()

    def build(self, parts: Sequence[torch.Tensor]) -> Any:
        """`parts` are the bytes of `ranges`."""
        return _build(self._claim, iter(parts))


def unreadable() -> VerdictError:
    return broke_protocol("an output that lies outside the memory that it can read")


def _impossible() -> VerdictError:
    return broke_protocol("an impossible description of the output")


def _tensors_in(claim: OutputClaim) -> Iterator[TensorClaim]:
    if isinstance(claim, TensorClaim):
        yield claim
    elif not isinstance(claim, ValueClaim):
        for item in claim.items:
            yield from _tensors_in(item[1] if isinstance(item, tuple) else item)


def _build(claim: OutputClaim, parts: Iterator[torch.Tensor]) -> Any:
    if isinstance(claim, ValueClaim):
        return claim.value
    if isinstance(claim, TensorClaim):
        return _tensor(claim, next(parts))
    if isinstance(claim, MappingClaim):
        return {key: _build(item, parts) for key, item in claim.items}
    items = [_build(item, parts) for item in claim.items]
    return tuple(items) if claim.type == "tuple" else items


def _tensor(claim: TensorClaim, part: torch.Tensor) -> torch.Tensor:
    dtype = _DTYPES[claim.dtype]
    if not part.numel():
        return torch.empty(claim.shape, dtype=dtype, device=claim.device)
    offset, misaligned = divmod(int(part.storage_offset()), dtype.itemsize)
    if misaligned:
        raise _impossible()
    return view(part.untyped_storage(), dtype, offset, claim.shape, claim.stride).to(claim.device)
