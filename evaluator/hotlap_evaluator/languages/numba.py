"""Numba CUDA. On a CPU it runs in its simulator."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hotlap_evaluator.languages.base import BareCall, Language, python_defaults, python_names
from hotlap_protocol.hardware import DeviceKind

if TYPE_CHECKING:
    import torch


class Numba(Language):
    name = "numba"
    devices = ("cpu", "cuda")
    distributions = ("numba-cuda",)

    def variables(self, device: DeviceKind, cache: Path) -> Mapping[str, str]:
        shared = {"NUMBA_CACHE_DIR": str(cache / "numba"), "NUMBA_CUDA_LOW_OCCUPANCY_WARNINGS": "0"}
        if device == "cpu":
            return {**shared, "NUMBA_ENABLE_CUDASIM": "1"}
        return {**shared, "NUMBA_CUDA_MEMORY_MANAGER": "hotlap_evaluator.runner.numba_memory"}

    def set_up(self, device: DeviceKind) -> None:
        """numba-cuda 0.30 compiles nothing without `row_stack`, which NumPy 2.5 dropped."""
        import numpy

        vars(numpy).setdefault("row_stack", numpy.vstack)

    def native(self, tensor: "torch.Tensor") -> Any:
        import torch
        from numba import cuda

        if tensor.dtype is torch.bfloat16:  # device arrays lack it, but a kernel takes the tensor itself
            return tensor
        if tensor.is_cuda:
            return cuda.as_cuda_array(tensor, sync=False)
        if cuda.config.ENABLE_CUDASIM:
            return cuda.cudadrv.devicearray.FakeCUDAArray(tensor.numpy())
        return tensor.numpy()

    def argument_names(self, kernel: Any) -> Sequence[str] | None:
        if type(kernel).__name__ == "FakeCUDAKernel":
            return None if kernel._device else python_names(kernel.py_func)
        if type(kernel).__name__ == "CUDADispatcher":
            return None if kernel.targetoptions.get("device") else python_names(kernel.py_func)
        return None

    def defaults(self, kernel: Any) -> Mapping[str, object]:
        return python_defaults(kernel.py_func)

    def bind(self, kernel: Any, call: BareCall) -> Callable[[], object]:
        grid, block = call.threads()
        return partial(kernel[grid, block, 0, call.shared_bytes], *self.natives(call.arguments))


LANGUAGES = (Numba(),)
