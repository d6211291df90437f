"""Calls the C function `solve`, with all arguments bound before the clock starts."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hotlap_evaluator.compilers.calls import NativeFunction, current_stream, dtype_name
from hotlap_evaluator.compilers.exports import Function
from hotlap_evaluator.compilers.failures import SubmissionError
from hotlap_evaluator.compilers.solve_check import as_slot
from hotlap_protocol.signature import Signature


class Solve:
    def __init__(self, library: Path, function: Function, signature: Signature) -> None:
        try:
            self._function = NativeFunction(library, function)
        except AttributeError:
            message = f"There is no function solve. Export `{signature.text}`."
            raise SubmissionError("compile_error", message) from None
        self._signature = signature

    def bind(self, data: Any, numbers: Mapping[str, int | float]) -> Callable[[], Any]:
        found = list(leaves(data))
        tensors = self._tensors([value for _, value in found if isinstance(value, torch.Tensor | np.ndarray)])
        plain = [(name, value) for name, value in found if isinstance(value, int | float | np.number)]
        values = self._scalars(plain, numbers) | tensors
        call = self._function.bind(
            *(
                current_stream() if slot.is_stream else values[slot.name]
                for slot in self._signature.parameters
            )
        )
        outputs = tuple(tensors[slot.name] for slot in self._signature.tensors if not slot.const)
        result = outputs[0] if len(outputs) == 1 else outputs

        def solve() -> Any:
            call()
            return result

        return solve

    def _tensors(self, tensors: list[Any]) -> dict[str, Any]:
        pointers = self._signature.tensors
        if len(tensors) != len(pointers):
            raise self._unfit(f"it has {len(pointers)} pointers, and the inputs have {len(tensors)} tensors")
        for pointer, tensor in zip(pointers, tensors, strict=True):
            if not as_slot(pointer).points_to(dtype_name(tensor)):
                raise self._unfit(
                    f"`{pointer.name}` is of {pointer.type}, its tensor of {dtype_name(tensor)}"
                )
        return {pointer.name: tensor for pointer, tensor in zip(pointers, tensors, strict=True)}

    def _scalars(self, plain: list[tuple[str, Any]], numbers: Mapping[str, int | float]) -> dict[str, Any]:
        """By name. The inputs' unnamed values go, in order, to the parameters that are left, or to all."""
        named = {name: value for name, value in plain if name}
        unnamed = [value for name, value in plain if not name]
        open_ones = [
            slot.name for slot in self._signature.parameters if not (slot.pointer or slot.name in named)
        ]
        missing = [name for name in open_ones if name not in numbers]
        if not missing:
            return {**numbers, **named}
        for names in (missing, open_ones):
            if len(names) == len(unnamed):
                return {**numbers, **named, **dict(zip(names, unnamed, strict=True))}
        raise self._unfit(f"neither the case nor the inputs have a number for `{missing[0]}`")

    def _unfit(self, reason: str) -> SubmissionError:
        message = (
            f"The problem's `{self._signature.text}` does not fit its inputs: {reason}. Tell its organizer."
        )
        return SubmissionError("runtime_error", message)


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """All that is not a container, in order, each with its key or field's name if it has one."""
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from leaves(item, str(key))
    elif isinstance(value, tuple | list):
        for item in value:
            yield from leaves(item)
    else:
        yield name, value
