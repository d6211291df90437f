"""Checked calls into the CUDA driver."""

from typing import Any

from cuda.bindings import driver

__all__ = ["DriverError", "call", "driver"]


class DriverError(RuntimeError):
    pass


def call(result: tuple[Any, ...]) -> Any:
    """Return the value of a driver call, if it has one, or raise its error."""
    status = result[0]
    if status:
        _, text = driver.cuGetErrorString(status)
        raise DriverError(f"CUDA error: {(text or b'unknown').decode()} ({status.name})")
    return result[1] if len(result) > 1 else None
