"""Calls the C function `solve`, with all arguments bound before the clock starts."""

import ctypes
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from hotlap_protocol.hardware import DeviceKind
from hotlap_protocol.signature import Signature

_SCALARS: dict[str, Any] = {
    "bool": ctypes.c_bool,
    "float32": ctypes.c_float,
    "float64": ctypes.c_double,
    **{
        name: getattr(ctypes, f"c_{name}")
        for bits in (8, 16, 32, 64)
        for name in (f"int{bits}", f"uint{bits}")
    },
}


class Solve:
    def __init__(self, library: Path, signature: Signature, device: DeviceKind) -> None:
        self._function = ctypes.CDLL(str(library)).solve
        self._signature = signature
        self._device = device

    def bind(self, data: Any, numbers: Mapping[str, int | float]) -> Callable[[], Any]:
        leaves = list(_leaves("data", data))
        tensors = [value for _, value in leaves if isinstance(value, torch.Tensor)]
        pointers = iter(tensors)
        arguments = []
        for parameter in self._signature.parameters:
            if parameter.is_stream:
                arguments.append(
                    ctypes.c_void_p(
                        torch.cuda.current_stream().cuda_stream if self._device == "cuda" else None
                    )
                )
            elif parameter.pointer:
                arguments.append(ctypes.c_void_p(next(pointers).data_ptr()))
            else:
                arguments.append(_SCALARS[parameter.type](numbers[parameter.name]))
        outputs = tuple(tensors[index] for index in self._signature.outputs)
        result = outputs[0] if len(outputs) == 1 else outputs

        def call() -> Any:
            self._function(*arguments)
            return result

        return call


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, tuple | list):
        for item in value:
            yield from _leaves("", item)
    else:
        yield name, value
