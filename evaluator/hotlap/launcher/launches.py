"""The driver calls. None waits for the GPU, apart from loading a module."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch

from hotlap.launcher.arguments import Arguments, Buffer
from hotlap.launcher.geometry import Geometry, lack
from hotlap.launcher.pending_buffers import Held, PendingBuffers
from hotlap.launcher.signatures import Signature
from hotlap_evaluator.exchange.cuda import DriverError, call, driver

_FUNCTION = driver.CUfunction_attribute
_DYNAMIC_SHARED = _FUNCTION.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
_SHARED_LIMIT = driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
_INT_MAX = 2**31 - 1

_keepers: dict[int, PendingBuffers] = {}
_captured: dict[int, object] = {}


class Launch:
    """Checked, packed and loaded. Calling it queues the kernel on torch's current stream."""

    def __init__(self, cubin: Path, kernel: Signature, arguments: Arguments, geometry: Geometry) -> None:
        _enter_context()
        self._kernel = kernel
        self._arguments = arguments
        self._geometry = geometry
        self._function = _function(cubin, kernel.symbol)
        self._allow_shared_memory()
        self._pooled, self._foreign = _by_allocator(arguments.buffers)

    def __call__(self) -> None:
        geometry = self._geometry
        if 0 in geometry.grid:
            return
        _enter_context()
        stream = torch.cuda.current_stream()
        self._keep_buffers(stream)
        try:
            call(
                driver.cuLaunchKernel(
                    self._function,
                    *geometry.grid,
                    *geometry.block,
                    geometry.shared_bytes,
                    stream.cuda_stream,
                    self._arguments.address,
                    0,
                )
            )
        except DriverError as error:
            with suppress(DriverError):  # after a kernel has crashed, every call fails
                most = self._attribute(_FUNCTION.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)
                if (threads := math.prod(geometry.block)) > most:
                    registers = self._attribute(_FUNCTION.CU_FUNC_ATTRIBUTE_NUM_REGS)
                    raise lack(f"threads of {registers} registers", threads, most) from error
            error.add_note(
                f"Launching {self._kernel.title} with grid {geometry.grid}, block {geometry.block}."
            )
            raise

    def _keep_buffers(self, stream: torch.cuda.Stream) -> None:
        if torch.cuda.is_current_stream_capturing():  # a graph may be replayed at any time
            _captured.update({id(buffer.owner): buffer.owner for buffer in self._arguments.buffers})
            return
        for tensor in self._pooled:
            tensor.record_stream(stream)
        if stream.cuda_stream not in _keepers:
            _keepers[stream.cuda_stream] = PendingBuffers(stream.record_event)
        _keepers[stream.cuda_stream].hold(self._foreign)

    def _allow_shared_memory(self) -> None:
        """Beyond 48 KB a kernel must opt in."""
        needs = self._geometry.shared_bytes
        if not needs or needs <= self._attribute(_DYNAMIC_SHARED):
            return
        try:
            call(driver.cuFuncSetAttribute(self._function, _DYNAMIC_SHARED, min(needs, _INT_MAX)))
        except DriverError as error:
            needs += self._attribute(_FUNCTION.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
            limit = call(driver.cuDeviceGetAttribute(_SHARED_LIMIT, call(driver.cuCtxGetDevice())))
            if needs > limit:
                raise lack("shared memory", needs, limit) from error
            raise

    def _attribute(self, attribute: Any) -> int:
        return int(call(driver.cuFuncGetAttribute(attribute, self._function)))


def _by_allocator(buffers: Sequence[Buffer]) -> tuple[list[torch.Tensor], Held]:
    """torch's allocator can hold its own memory back for a stream. Only that memory is resizable."""
    pooled, foreign = [], {}
    for owner in (buffer.owner for buffer in buffers):
        if not isinstance(owner, torch.Tensor):
            foreign[id(owner)] = (owner, int(getattr(owner, "nbytes", 0)))
        elif (storage := owner.untyped_storage()).resizable():
            pooled.append(owner)
        else:
            foreign[id(storage)] = (storage, storage.nbytes())
    return pooled, foreign


def _enter_context() -> None:
    """A thread has no context until it makes a call of the CUDA runtime."""
    primary = _primary_context()
    if not int(call(driver.cuCtxGetCurrent())):
        call(driver.cuCtxSetCurrent(primary))


@cache
def _primary_context() -> Any:
    index = torch.cuda.current_device()  # which also starts the driver
    return call(driver.cuDevicePrimaryCtxRetain(call(driver.cuDeviceGet(index))))


@cache
def _function(cubin: Path, symbol: str) -> Any:
    return call(driver.cuModuleGetFunction(_module(cubin), symbol.encode()))


@cache
def _module(cubin: Path) -> Any:
    """One for a file, so that its kernels share its `__device__` variables."""
    return call(driver.cuModuleLoad(bytes(cubin)))
