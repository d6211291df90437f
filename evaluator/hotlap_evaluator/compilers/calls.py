"""Calls a library's functions with tensors and numbers."""

import ctypes
import functools
import math
import numbers
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hotlap_evaluator.compilers.context import CompileContext
from hotlap_evaluator.compilers.exports import LAUNCH_ERROR, Function, Slot

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_SCALARS: dict[str | None, Any] = {
    "bool": ctypes.c_bool,
    "float32": ctypes.c_float,
    "float64": ctypes.c_double,
    **{name: getattr(ctypes, f"c_{name}") for name in _INTEGERS},
}
_CTYPES = (
    ctypes._SimpleCData,
    ctypes.Structure,
    ctypes.Array,
    ctypes._Pointer,
    type(ctypes.byref(ctypes.c_int())),
)
_ANY_POINTER = Slot(text="void*", type="void", pointer=True)


class NativeFunction:
    def __init__(self, library: Path, function: Function) -> None:
        loaded = ctypes.CDLL(str(library))
        self._function = function
        self._pointer = loaded[function.symbol]
        self._launch_error = getattr(loaded, LAUNCH_ERROR, None)
        result = function.result
        if not (result.pointer or result.type == "void" or result.type in _SCALARS):
            raise TypeError(f"{function.name} returns {result.text}. Return a number, or write to a pointer.")
        self._pointer.restype = ctypes.c_void_p if result.pointer else _SCALARS.get(result.type)

    def __call__(self, *arguments: object, **named: object) -> Any:
        return self.bind(*arguments, **named)()

    def bind(self, *arguments: object, **named: object) -> Callable[[], Any]:
        """Check and convert the arguments now, for a call that takes none."""
        converted = [self._convert(slot, value) for slot, value in self._match(list(arguments), named)]
        call = functools.partial(self._pointer, *converted)
        call.keeps_alive = (arguments, named)  # type: ignore[attr-defined]
        return call if self._launch_error is None else functools.partial(self._checked, call)

    def _checked(self, call: Callable[[], Any]) -> Any:
        result = call()
        assert self._launch_error is not None
        name, text = ctypes.c_char_p(), ctypes.c_char_p()
        if self._launch_error(ctypes.byref(name), ctypes.byref(text)):
            said = b": ".join(part.value or b"" for part in (name, text)).decode()
            raise RuntimeError(f"CUDA error: {said}, in {self._function.name}")
        return result

    def _match(self, values: list[object], named: dict[str, object]) -> list[tuple[Slot, object]]:
        slots = self._function.parameters
        if slots is None and not named:
            return [(_guess(value), value) for value in values]
        unused = dict(named)
        for slot in (slots or ())[len(values) :]:
            if slot.name in unused:
                values.append(unused.pop(slot.name))
            elif slot.is_stream:
                values.append(current_stream())
            else:
                raise TypeError(f"`{self._function.declaration}` got no value for {slot.name or slot.text}.")
        if unused:
            raise TypeError(f"`{self._function.declaration}` cannot take {min(unused)} by name.")
        if len(values) > len(slots or ()):
            raise TypeError(f"`{self._function.declaration}` got {len(values)} arguments.")
        return list(zip(slots or (), values, strict=True))

    def _convert(self, slot: Slot, value: object) -> object:
        try:
            if isinstance(value, _CTYPES):
                return value
            return ctypes.c_void_p(_address(slot, value)) if slot.pointer else _number(slot, value)
        except (TypeError, OverflowError) as error:
            where = f"`{f'{slot.text} {slot.name}'.strip()}` of {self._function.name}"
            raise type(error)(f"{where} {error}.") from None


def current_stream() -> int:
    if CompileContext.current().target.device != "cuda":
        return 0
    return int(sys.modules["torch"].cuda.current_stream().cuda_stream)


def dtype_name(array: Any) -> str:
    return str(getattr(array, "dtype", "")).removeprefix("torch.")


def _guess(value: object) -> Slot:
    """For a library that does not tell its types."""
    if isinstance(value, numbers.Real):
        kind = "int64" if isinstance(value, numbers.Integral) else "float64"
        return Slot(text=kind, type=kind)
    return _ANY_POINTER


def _address(slot: Slot, value: Any) -> int:
    if value is None:
        return 0
    if hasattr(value, "cuda_stream") and (slot.is_stream or slot.type == "void"):
        return int(value.cuda_stream)
    if type(value) is int and (slot.is_stream or value >= 1 << 16 or not value) and 0 <= value < 1 << 64:
        return value  # an address, which no system puts in its first pages
    if hasattr(value, "data_ptr"):
        address = value.data_ptr()
    elif interface := _array_interface(value):
        address = interface["data"][0]
    else:
        raise TypeError(f"takes a {'stream' if slot.is_stream else 'tensor'}, not {_shown(value)}")
    if slot.is_stream:
        raise TypeError("takes a stream, not a tensor")
    if not slot.points_to(dtype_name(value)):
        raise TypeError(f"takes a tensor of {slot.type}, not of {dtype_name(value)}")
    return int(address)


def _array_interface(value: object) -> Any:
    if isinstance(value, numbers.Number):  # NumPy's scalars have one, which points to a copy
        return None
    return getattr(value, "__cuda_array_interface__", None) or getattr(value, "__array_interface__", None)


def _number(slot: Slot, value: Any) -> object:
    if slot.type not in _SCALARS:
        raise TypeError("takes only a ctypes value. Pass a pointer or a plain number instead")
    floating = slot.type in ("float32", "float64")
    if not isinstance(value, numbers.Real if floating else numbers.Integral):
        raise TypeError(f"takes {'a number' if floating else 'an integer'}, not {_shown(value)}")
    converted = _SCALARS[slot.type](int(value) if isinstance(value, numbers.Integral) else float(value))
    if (math.isinf(converted.value) and not math.isinf(value)) if floating else converted.value != value:
        raise OverflowError(f"cannot hold {value}")
    return converted


def _shown(value: object) -> str:
    plain = isinstance(value, numbers.Number | str)
    return f"the {type(value).__name__} {value!r:.40}" if plain else f"a {type(value).__name__}"
