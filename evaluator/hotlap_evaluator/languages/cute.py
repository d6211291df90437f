"""CuTe DSL, from CUTLASS."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hotlap_evaluator.languages.base import BareCall, Language, python_defaults, python_names
from hotlap_protocol.hardware import DeviceKind

if TYPE_CHECKING:
    import torch

_WIDEST_ACCESS = 16


class Cute(Language):
    name = "cute"
    distributions = ("nvidia-cutlass-dsl",)

    def variables(self, device: DeviceKind, cache: Path) -> Mapping[str, str]:
        return {"CUTE_DSL_CACHE_DIR": str(cache / "cute")}

    def native(self, tensor: "torch.Tensor") -> Any:
        from cutlass.cute.runtime import from_dlpack

        aligned = tensor.data_ptr() % _WIDEST_ACCESS == 0
        return from_dlpack(tensor, assumed_align=_WIDEST_ACCESS if aligned else None)

    def tensor(self, output: Any) -> "torch.Tensor | None":
        import cutlass.torch
        from cutlass import cute

        from hotlap_evaluator.exchange.raw_memory import view_memory

        if not isinstance(output, cute.Tensor):
            return None
        device: DeviceKind = "cuda" if output.memspace == cute.AddressSpace.gmem else "cpu"
        dtype = cutlass.torch.dtype(output.element_type)
        return view_memory(output, output.data_ptr, device, dtype, output.shape, output.stride)

    def argument_names(self, kernel: object) -> Sequence[str] | None:
        return python_names(kernel) if callable(kernel) and hasattr(kernel, "_decorator_kind") else None

    def defaults(self, kernel: Any) -> Mapping[str, object]:
        return python_defaults(kernel)

    def bind(self, kernel: Any, call: BareCall) -> Callable[[], object]:
        from cutlass import cute

        host, tensors = self.host_function(kernel, call)
        compiled = cache(lambda: cute.compile(host, tensors))  # at the first call, under the compile limit
        return lambda: compiled()(tensors)

    def host_function(self, kernel: Any, call: BareCall) -> tuple[Any, list[Any]]:
        """A function of the tensors alone, and those. Plain values are compiled in."""
        from cutlass import cute

        geometry = {}
        if kernel._decorator_kind == "kernel":
            grid, block = ([*sizes, 1, 1][:3] for sizes in call.threads())
            geometry = {"grid": grid, "block": block, "smem": call.shared_bytes or None}
        else:
            call.refuse_geometry("A cute.jit function")
        arguments = self.natives(call.arguments)

        def host(tensors: list[Any]) -> None:
            traced = iter(tensors)
            called = kernel(*(next(traced) if isinstance(each, cute.Tensor) else each for each in arguments))
            if geometry:
                called.launch(**geometry)

        return cute.jit(preprocess=False)(host), [each for each in arguments if isinstance(each, cute.Tensor)]


LANGUAGES = (Cute(),)
