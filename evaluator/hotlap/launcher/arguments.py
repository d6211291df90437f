"""Checks a launch's arguments against the kernel's parameters, and packs them."""

import ctypes
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from hotlap.launcher.elements import BY_NAME, Scalar, shown, u64
from hotlap.launcher.signatures import Parameter, Signature

_STRUCTS = (bytes, bytearray, ctypes.Structure, ctypes.Union, ctypes.Array, np.void)


@dataclass(frozen=True)
class Buffer:
    owner: Any
    address: int
    dtype: str


class Arguments:
    def __init__(self, kernel: Signature, values: Sequence[object]) -> None:
        if len(values) != len(kernel.parameters):
            raise TypeError(f"{kernel} takes {len(kernel.parameters)} arguments, not {len(values)}.")
        self.buffers: list[Buffer] = []
        self.packed: list[bytes] = []
        for index, (parameter, value) in enumerate(zip(kernel.parameters, values, strict=True), 1):
            try:
                self.packed.append(self._pack(parameter, value))
            except (TypeError, OverflowError, ValueError) as error:
                kind = next(
                    kind for kind in (TypeError, OverflowError, ValueError) if isinstance(error, kind)
                )
                raise kind(f"Argument {index} of {kernel.title}, `{parameter}`, {error}.") from None
        self._copies = [ctypes.create_string_buffer(packed) for packed in self.packed]
        self._pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, self._copies))

    @property
    def address(self) -> int:
        """Of the `void**` that the driver takes."""
        return ctypes.addressof(self._pointers) if self.packed else 0

    def _pack(self, parameter: Parameter, value: object) -> bytes:
        if isinstance(value, np.bool_):
            value = bool(value)
        if isinstance(value, Scalar):
            fits = _takes_scalar(parameter, value)
            packed = value.packed
        elif isinstance(value, numbers.Real) and parameter.kind not in ("pointer", "struct"):
            return _number(parameter, value)
        elif isinstance(value, _STRUCTS):
            packed = value.tobytes() if isinstance(value, np.void) else bytes(value)
            fits = parameter.kind in ("struct", "unknown")
            if fits and len(packed) != parameter.size:
                raise TypeError(f"takes {parameter.size} bytes, not {len(packed)}")
        elif _may_point(parameter) and (buffer := _buffer(value)):
            _check(parameter, buffer)
            self.buffers.append(buffer)
            return u64.pack(buffer.address)
        else:
            fits, packed = value is None and _may_point(parameter), u64.pack(0)
        if not fits:
            raise TypeError(f"takes {_expected(parameter)}, not {shown(value)}")
        return packed


def _may_point(parameter: Parameter) -> bool:
    untold = parameter.kind in ("integer", "unknown") and parameter.element is None
    return parameter.kind == "pointer" or (untold and parameter.size == u64.size)


def _takes_scalar(parameter: Parameter, scalar: Scalar) -> bool:
    if parameter.kind == "pointer":
        return scalar.element is u64
    if parameter.element:
        return scalar.element.name == parameter.element
    float_for_integer = parameter.kind == "integer" and scalar.element.floating
    return scalar.element.size == parameter.size and not float_for_integer


def _number(parameter: Parameter, value: Any) -> bytes:
    """Where only the parameter's size is known, the number's own type and sign decide."""
    floating = parameter.kind == "unknown" and not isinstance(value, numbers.Integral)
    letter = "f" if floating else "i" if value < 0 else "u"
    element = BY_NAME.get(parameter.element or f"{letter}{8 * parameter.size}")
    if element is None:
        raise TypeError(f"takes {_expected(parameter)}, not {shown(value)}")
    return element.pack(value)


def _expected(parameter: Parameter) -> str:
    if parameter.kind == "pointer":
        return f"a GPU tensor of {parameter.element}" if parameter.element else "a GPU tensor"
    if parameter.element:
        return f"a number of type {parameter.element}"
    size = f"{parameter.size} bytes"
    if parameter.kind == "struct":
        return f"a struct of {size}, as bytes or a ctypes.Structure"
    what = "an integer" if parameter.kind == "integer" else "a value"
    return f"{what} of {size}" + (", or a GPU tensor" if _may_point(parameter) else "")


def _buffer(value: Any) -> Buffer | None:
    if isinstance(value, torch.Tensor):
        if not value.is_cuda:
            raise TypeError(f"takes a tensor on the GPU, not one on {value.device}")
        if value.layout != torch.strided or value.is_conj() or value.is_neg():
            raise TypeError("takes a tensor whose values lie in memory, not a sparse or lazily negated one")
        return Buffer(value, value.data_ptr(), str(value.dtype).removeprefix("torch."))
    if interface := getattr(value, "__cuda_array_interface__", None):
        return Buffer(value, interface["data"][0] or 0, np.dtype(interface["typestr"]).name)
    return None


def _check(parameter: Parameter, buffer: Buffer) -> None:
    if parameter.element and buffer.dtype != BY_NAME[parameter.element].dtype:
        raise TypeError(f"takes a tensor of {BY_NAME[parameter.element].dtype}, not of {buffer.dtype}")
    if offset := buffer.address % parameter.alignment:
        raise ValueError(
            f"needs an address aligned to {parameter.alignment} bytes, and this view's is {offset} off"
        )
