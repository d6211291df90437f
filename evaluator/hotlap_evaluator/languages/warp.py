"""NVIDIA Warp, on a GPU or through its CPU back end."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hotlap_evaluator.languages.base import BareCall, Language, launch_error, python_defaults
from hotlap_protocol.hardware import DeviceKind

if TYPE_CHECKING:
    import torch


class Warp(Language):
    name = "warp"
    devices = ("cpu", "cuda")
    distributions = ("warp-lang",)

    def variables(self, device: DeviceKind, cache: Path) -> Mapping[str, str]:
        return {"WARP_CACHE_PATH": str(cache / "warp")}

    def native(self, tensor: "torch.Tensor") -> Any:
        import warp

        warp.init()
        return warp.from_torch(tensor)

    def argument_names(self, kernel: object) -> Sequence[str] | None:
        import warp

        return [each.label for each in kernel.adj.args] if isinstance(kernel, warp.Kernel) else None

    def defaults(self, kernel: Any) -> Mapping[str, object]:
        return python_defaults(kernel.func)

    def bind(self, kernel: Any, call: BareCall) -> Callable[[], object]:
        """Warp counts threads and not blocks, so `grid` is its `dim`."""
        import torch
        import warp

        call.refuse("Warp", "shared_bytes")
        if call.elements is None and not call.grid:
            raise launch_error("elements", 'Warp needs a count of threads, such as elements = "n"')
        warp.init()
        arguments = list(call.arguments)
        for place, (value, declared) in enumerate(zip(call.arguments, kernel.adj.args, strict=True)):
            if torch.is_tensor(value):
                element = getattr(declared.type, "dtype", None)
                compound = element if hasattr(element, "_shape_") else None  # such as vec3
                arguments[place] = warp.from_torch(value.detach(), compound)
        options = {"block_dim": math.prod(call.block)} if call.block else {}
        return partial(warp.launch, kernel, call.grid or call.elements, arguments, **options)


LANGUAGES = (Warp(),)
