"""The interface of a kernel language.

The host imports every adapter, so an adapter imports its language, and torch, only inside its methods.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from hotlap_evaluator.workshop import Workshop
from hotlap_protocol.config import Parameters
from hotlap_protocol.hardware import DeviceKind

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class BareCall:
    """The `[launch]` table of `hotlap.toml`, worked out for one case."""

    grid: tuple[int, ...]
    block: tuple[int, ...]
    elements: int | None
    shared_bytes: int
    arguments: tuple[Any, ...]
    """Torch tensors and plain values, in the kernel's order."""
    parameters: Parameters


class Language:
    """An adapter overrides what its language has. All but `version` run inside a sandbox."""

    name: ClassVar[str]
    """As `detect_languages` gives it."""
    devices: ClassVar[tuple[DeviceKind, ...]] = ("cuda",)
    distributions: ClassVar[tuple[str, ...]] = ()
    """Any one of these provides it."""
    suffixes: ClassVar[tuple[str, ...]] = ()
    """Of its source files, if it is compiled ahead."""

    def version(self) -> str | None:
        """None if this host lacks it."""
        found = (found for name in self.distributions for found in metadata.distributions(name=name))
        return next((distribution.version for distribution in found), None)

    def variables(self, device: DeviceKind, cache: Path) -> Mapping[str, str]:
        """Environment for such a submission. What it compiles on the fly belongs under `cache`."""
        return {}

    def set_up(self, device: DeviceKind) -> None:
        """Called before such a submission is imported."""

    def native(self, tensor: "torch.Tensor") -> Any:
        """The language's own view of the same memory."""
        return tensor

    def library(self, sources: Sequence[Path], workshop: Workshop) -> Path:
        """Compile `sources` into a shared library, unless the artifact holds it already."""
        raise NotImplementedError(f"{self.name} is not compiled ahead.")

    def argument_names(self, kernel: object) -> Sequence[str] | None:
        """Those of a bare kernel. None if `kernel` is not one of this language's."""
        return None

    def bind(self, kernel: Any, call: BareCall) -> Callable[[], object]:
        """The default call of a bare kernel, with all that can be done before the clock done."""
        raise NotImplementedError(f"{self.name} has no bare kernels.")
