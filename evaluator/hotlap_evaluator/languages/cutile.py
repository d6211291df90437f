"""cuTile. Its kernels take torch tensors as they are."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from hotlap_evaluator.languages.base import BareCall, Language, python_defaults, python_names
from hotlap_protocol.hardware import DeviceKind


class CuTile(Language):
    name = "cutile"
    distributions = ("cuda-tile",)

    def variables(self, device: DeviceKind, cache: Path) -> Mapping[str, str]:
        return {"CUDA_TILE_CACHE_DIR": str(cache / "cutile")}

    def argument_names(self, kernel: object) -> Sequence[str] | None:
        from cuda import tile

        return python_names(kernel._pyfunc) if isinstance(kernel, tile.kernel) else None

    def defaults(self, kernel: Any) -> Mapping[str, object]:
        return python_defaults(kernel._pyfunc)

    def bind(self, kernel: Any, call: BareCall) -> Callable[[], object]:
        import torch
        from cuda import tile

        call.refuse("cuTile", "block", "elements", "shared_bytes", fix="Use grid")
        grid = call.required_grid("cuTile")
        return partial(tile.launch, torch.cuda.current_stream(), grid, kernel, call.arguments)


LANGUAGES = (CuTile(),)
