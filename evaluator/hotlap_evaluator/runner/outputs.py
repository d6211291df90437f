"""Gets what a kernel returned to where the judge can read it."""

import ctypes
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from hotlap_evaluator.exchange.control import MAX_EXTENTS, ControlPage, Extent
from hotlap_evaluator.exchange.cuda import call, driver
from hotlap_evaluator.exchange.layout import WIDEST_GAP, span_bytes, widest_span
from hotlap_evaluator.exchange.memory import round_up
from hotlap_evaluator.exchange.runner_messages import MAX_CLAIM_BYTES, OutputRegion, Region
from hotlap_evaluator.runner.failures import SubmissionError
from hotlap_evaluator.runner.foreign import foreign_tensor
from hotlap_evaluator.runner.loans import Lender
from hotlap_protocol.hardware import DeviceKind

_PLAIN_TENSORS = (torch.Tensor, torch.nn.Parameter)
_PLAIN_VALUES = (bool, int, float, str, type(None))
_encode = json.JSONEncoder(check_circular=False).encode


class _Output:
    """One returned tensor, and then its place in shared memory."""

    region: OutputRegion
    offset: int

    def __init__(self, tensor: torch.Tensor, device: DeviceKind) -> None:
        self.origin: DeviceKind = "cuda" if tensor.is_cuda else "cpu"
        if tensor.is_conj() or tensor.is_neg():
            tensor = tensor.resolve_conj().resolve_neg()
        if self.origin != device:
            tensor = tensor.to(device)
        self.span = tensor.nbytes
        if not tensor.is_contiguous():
            self.span = span_bytes(tensor.shape, tensor.stride(), tensor.itemsize)
            if self.span > widest_span(tensor.nbytes):
                tensor, self.span = tensor.contiguous(), tensor.nbytes
        self.tensor = tensor


class Outputs:
    """The outputs of one call."""

    def __init__(self, device: DeviceKind, regions: Mapping[Region, torch.Tensor], lender: Lender) -> None:
        self._lender = lender
        self._device = device
        self._outputs: list[_Output] = []
        self._outbox = regions["outbox"]
        self._inputs_address = regions["inputs"].data_ptr()
        self._inputs_size = regions["inputs"].numel()

    def collect(self, value: Any) -> Any:
        """Reduce `value` to plain containers and tensors.

        This may run the submission's code, in `__dlpack__` say, so it belongs before the clock stops.
        """
        if type(value) in _PLAIN_TENSORS:
            self._outputs.append(output := _Output(value, self._device))
            return output
        if type(value) in _PLAIN_VALUES:
            return value
        if isinstance(value, torch.Tensor):
            message = f"Return a plain tensor, not the subclass {type(value).__name__}."
            raise SubmissionError("rule_violation", message)
        if isinstance(value, tuple | list):
            items = [self.collect(item) for item in value]
            return items if isinstance(value, list) else tuple(items)
        if isinstance(value, dict):
            return {key if type(key) is int else str(key): self.collect(item) for key, item in value.items()}
        return self.collect(_convert(value))

    def publish(self, page: ControlPage) -> None:
        """Copy to the outbox what is not shared already, and tell the judge which bytes to take."""
        start, end, used = self._inputs_size, 0, 0
        page.extent_count = 0
        for output in sorted(self._outputs, key=lambda output: output.tensor.data_ptr()):
            address, span = output.tensor.data_ptr(), output.span
            output.offset = address - self._inputs_address
            if span and 0 <= output.offset <= self._inputs_size - span:
                output.region = "inputs"
                start, end = min(start, output.offset), max(end, output.offset + span)
            elif not (span and self._device == "cuda" and self._point_to_loan(output, page)):
                output.region, output.offset = "outbox", used
                used += round_up(span)
                if span and used <= self._outbox.numel():
                    self._copy(self._outbox.data_ptr() + output.offset, address, span)
        page.inputs_start, page.inputs_end, page.outbox_bytes = min(start, end), end, used

    def returned_message(self, collected: Any) -> bytes:
        """A `Returned`, written by hand: building models would take too long inside the judge's window."""
        message = _encode({"type": "returned", "output": _claim(collected)}).encode()
        if len(message) > MAX_CLAIM_BYTES:
            raise SubmissionError("wrong_answer", "The output has too many separate values. Return tensors.")
        return message

    def _point_to_loan(self, output: _Output, page: ControlPage) -> bool:
        place = self._lender.locate(output.tensor.data_ptr(), output.span)
        if place is None or page.extent_count == MAX_EXTENTS:
            return False
        slot, output.offset = place
        end = output.offset + output.span
        last = page.extents[page.extent_count - 1]
        if page.extent_count and last.slot == slot and output.offset <= last.end + WIDEST_GAP:
            last.end = max(last.end, end)
        else:
            page.extents[page.extent_count] = Extent(slot, output.offset, end)
            page.extent_count += 1
        output.region = page.extent_count - 1
        return True

    def _copy(self, target: int, source: int, size: int) -> None:
        if self._device == "cuda":
            call(driver.cuMemcpyDtoDAsync(target, source, size, 0))
        else:
            ctypes.memmove(target, source, size)


def _claim(value: Any) -> dict[str, object]:
    if isinstance(value, _Output):
        return {
            "type": "tensor",
            "region": value.region,
            "offset": value.offset,
            "dtype": str(value.tensor.dtype),
            "shape": value.tensor.shape,
            "stride": value.tensor.stride(),
            "device": value.origin,
        }
    if isinstance(value, tuple | list):
        return {"type": type(value).__name__, "items": [_claim(item) for item in value]}
    if isinstance(value, dict):
        return {"type": "dict", "items": [(key, _claim(item)) for key, item in value.items()]}
    return {"type": "value", "value": value}


def _convert(value: Any) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        reversed_axes = any(step < 0 for step in value.strides)  # torch has no such strides
        return torch.from_numpy(value.copy() if reversed_axes else value)
    if hasattr(value, "__dlpack__"):
        return torch.from_dlpack(value)  # type: ignore[attr-defined]
    if hasattr(value, "__cuda_array_interface__"):
        return torch.as_tensor(value, device="cuda")
    if (tensor := foreign_tensor(value)) is not None:
        return tensor
    raise SubmissionError(
        "wrong_answer",
        f"The kernel returned a {type(value).__name__}. Return tensors, arrays or numbers, "
        "alone or in tuples, lists or dicts.",
    )
