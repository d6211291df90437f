"""CuPy: array code, `cupyx.jit` kernels and raw kernels."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hotlap_evaluator.languages.base import BareCall, Language, launch_error, python_defaults, python_names
from hotlap_protocol.hardware import DeviceKind

if TYPE_CHECKING:
    import torch

_PLAIN_SHARED_BYTES = 48 << 10


class CuPy(Language):
    name = "cupy"
    distributions = ("cupy-cuda13x", "cupy-cuda12x", "cupy")

    def variables(self, device: DeviceKind, cache: Path) -> Mapping[str, str]:
        return {"CUPY_CACHE_DIR": str(cache / "cupy")}

    def set_up(self, device: DeviceKind) -> None:
        """Arrays come from torch, so the judge can read them where they lie."""
        import cupy
        import torch

        def allocate(size: int, index: int) -> int:
            return int(torch.cuda.caching_allocator_alloc(size, index, cupy.cuda.get_current_stream().ptr))

        def free(address: int, index: int) -> None:
            torch.cuda.caching_allocator_delete(address)

        cupy.cuda.set_allocator(cupy.cuda.PythonFunctionAllocator(allocate, free).malloc)

    def native(self, tensor: "torch.Tensor") -> Any:
        import cupy

        return cupy.from_dlpack(tensor) if tensor.is_cuda else tensor.numpy()

    def argument_names(self, kernel: Any) -> Sequence[str] | None:
        import cupy

        if isinstance(kernel, cupy.RawKernel):
            return ()
        if type(kernel).__name__ == "_JitRawKernel" and not kernel._device:
            return python_names(kernel.__wrapped__)
        return None

    def defaults(self, kernel: Any) -> Mapping[str, object]:
        return python_defaults(kernel.__wrapped__) if hasattr(kernel, "__wrapped__") else {}

    def bind(self, kernel: Any, call: BareCall) -> Callable[[], object]:
        import cupy

        grid, block = call.threads()
        arguments = self.natives(call.arguments)
        if isinstance(kernel, cupy.RawKernel):
            arguments = fit_arguments(arguments, _parameter_sizes(kernel.kernel.ptr))
            if call.shared_bytes > _PLAIN_SHARED_BYTES:
                kernel.max_dynamic_shared_size_bytes = call.shared_bytes
        return partial(kernel, grid, block, arguments, shared_mem=call.shared_bytes)


def fit_arguments(arguments: Sequence[Any], sizes: Sequence[int]) -> tuple[Any, ...]:
    """CuPy passes every Python number in 8 bytes, and counts nothing."""
    import numpy as np

    if len(arguments) != len(sizes):
        raise launch_error(
            "arguments", f"the kernel takes {len(sizes)}, and got {len(arguments)}. List them in its order"
        )
    fitted = []
    for place, (value, size) in enumerate(zip(arguments, sizes, strict=True), start=1):
        if isinstance(value, float) and size in (2, 4, 8):
            value = np.dtype(f"f{size}").type(value)
        elif isinstance(value, int) and size in (1, 2, 4, 8):
            if not -(1 << 8 * size - 1) <= value < 1 << 8 * size:
                raise launch_error("arguments", f"{value} overflows parameter {place}. Give it a wider type")
            value = np.dtype(f"{'i' if value < 0 else 'u'}{size}").type(value)
        fitted.append(value)
    return tuple(fitted)


def _parameter_sizes(function: int) -> list[int]:
    from cuda.bindings import driver

    sizes: list[int] = []
    while True:
        status, _, size = driver.cuFuncGetParamInfo(function, len(sizes))
        if status:  # which is how the driver tells the count
            return sizes
        sizes.append(size)


LANGUAGES = (CuPy(),)
