"""Taichi, on a GPU or through its CPU back end. Its kernels take torch tensors as they are."""

import platform
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hotlap_evaluator.languages.base import BareCall, Language, python_names
from hotlap_protocol.hardware import DeviceKind

if TYPE_CHECKING:
    import torch


class Taichi(Language):
    name = "taichi"
    devices = ("cpu", "cuda")
    distributions = ("taichi",)
    returns_outputs = True

    def variables(self, device: DeviceKind, cache: Path) -> Mapping[str, str]:
        processor = "x64" if platform.machine() == "x86_64" else "arm64"
        return {
            "TI_ARCH": "cuda" if device == "cuda" else processor,  # it overrides `ti.init`
            "TI_OFFLINE_CACHE_FILE_PATH": str(cache / "taichi"),
            "TI_LOG_LEVEL": "warn",
            "TI_SKIP_VERSION_CHECK": "ON",
            "ENABLE_TAICHI_HEADER_PRINT": "False",
        }

    def set_up(self, device: DeviceKind) -> None:
        import taichi
        import torch

        # Only a builder, which has no GPU, may fall back on the CPU.
        taichi.init(enable_fallback=not torch.cuda.is_available())

    def tensor(self, output: Any) -> "torch.Tensor | None":
        import taichi
        from taichi.lang.impl import get_runtime
        from taichi.lang.util import to_pytorch_type

        from hotlap_evaluator.exchange.raw_memory import view_memory

        program = get_runtime().prog
        device: DeviceKind = "cuda" if program.config().arch == taichi.cuda else "cpu"
        if isinstance(output, taichi.Field):  # its layout is Taichi's own, so this copies
            copied: torch.Tensor = output.to_torch(device=device)
            return copied
        if not isinstance(output, taichi.Ndarray):
            return None
        address = program.get_ndarray_data_ptr_as_int(output.arr)
        return view_memory(output, address, device, to_pytorch_type(output.dtype), output.arr.total_shape())

    def argument_names(self, kernel: object) -> Sequence[str] | None:
        return python_names(kernel) if callable(kernel) and hasattr(kernel, "_is_wrapped_kernel") else None

    def bind(self, kernel: Any, call: BareCall) -> Callable[[], object]:
        call.refuse_geometry("Taichi")
        return partial(kernel, *call.arguments)


LANGUAGES = (Taichi(),)
