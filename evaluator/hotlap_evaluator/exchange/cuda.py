"""Checked calls into the CUDA driver and CUPTI."""

import ctypes
from contextlib import suppress
from functools import cache
from typing import Any

from cuda.bindings import driver

from hotlap_evaluator.exchange.ranges import Range

__all__ = ["Cupti", "DriverError", "call", "driver", "invoke", "parameters_of", "query"]


class DriverError(RuntimeError):
    pass


def call(result: tuple[Any, ...]) -> Any:
    """Return the value of a driver call, if it has one, or raise its error."""
    if result[0]:
        raise DriverError(_describe(result[0]))
    return result[1] if len(result) > 1 else None


def _describe(status: Any) -> str:
    _, text = driver.cuGetErrorString(status)
    return f"CUDA error: {(text or b'unknown').decode()} ({status.name})"


@cache
def _libcuda() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def invoke(symbol: str, *arguments: object) -> None:
    """Call the driver with raw addresses and structures.

    A symbol keeps its signature for good, whereas the bindings' graph functions changed with CUDA 13.
    """
    if status := getattr(_libcuda(), symbol)(*_as_words(arguments)):
        raise DriverError(f"{_describe(driver.CUresult(status))} in {symbol}")


def query(symbol: str, *arguments: object) -> int:
    """`invoke` a function that writes a handle or an unsigned number to its first argument."""
    value = ctypes.c_uint64()
    invoke(symbol, ctypes.byref(value), *arguments)
    return value.value


def parameters_of(function: int) -> list[Range]:
    """Where each lies among a kernel's arguments."""
    found, offset, size = list[Range](), ctypes.c_size_t(), ctypes.c_size_t()
    with suppress(DriverError):  # there is no other way to learn their number
        while True:
            invoke("cuFuncGetParamInfo", function, len(found), ctypes.byref(offset), ctypes.byref(size))
            found.append(Range(offset.value, size.value))
    return found


class Cupti:
    def __init__(self, path: str) -> None:
        self._library = ctypes.CDLL(path)

    def attempt(self, symbol: str, *arguments: object) -> bool:
        return not getattr(self._library, symbol)(*_as_words(arguments))

    def invoke(self, symbol: str, *arguments: object) -> None:
        if status := getattr(self._library, symbol)(*_as_words(arguments)):
            raise DriverError(f"CUPTI error {status} in {symbol}")


def _as_words(arguments: tuple[object, ...]) -> list[object]:
    """ctypes would cut a plain integer to 32 bits."""
    return [ctypes.c_uint64(value) if isinstance(value, int) else value for value in arguments]
