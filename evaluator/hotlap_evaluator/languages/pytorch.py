"""PyTorch, eager and through torch.compile."""

from collections.abc import Mapping
from pathlib import Path

from hotlap_evaluator.languages.base import Language
from hotlap_protocol.hardware import DeviceKind


class PyTorch(Language):
    name = "pytorch"
    devices = ("cpu", "cuda")
    distributions = ("torch",)


class TorchCompile(PyTorch):
    name = "torch.compile"

    def variables(self, device: DeviceKind, cache: Path) -> Mapping[str, str]:
        return {
            "TORCHINDUCTOR_CACHE_DIR": str(cache / "inductor"),
            "TRITON_CACHE_DIR": str(cache / "triton"),
            # Its pool of compilers would import torch again, and go on working while calls are timed.
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
        }


LANGUAGES = (PyTorch(), TorchCompile())
