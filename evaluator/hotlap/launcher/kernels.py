"""What `hotlap.kernel` returns."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from hotlap.launcher.elements import shown
from hotlap.launcher.geometry import Shape, geometry
from hotlap.launcher.modules import Module, module_of
from hotlap.launcher.selection import select
from hotlap.launcher.signatures import Signature
from hotlap_evaluator.compilers.context import CompileContext


@dataclass(frozen=True, repr=False)
class Kernel:
    module: Module
    signature: Signature

    def __call__(
        self,
        *arguments: object,
        elements: int | None = None,
        grid: Shape | None = None,
        block: Shape | None = None,
        shared_bytes: int = 0,
    ) -> None:
        """Queue it on torch's current stream, over `grid` or with a thread for each of `elements`."""
        self.bind(*arguments, elements=elements, grid=grid, block=block, shared_bytes=shared_bytes)()

    def bind(
        self,
        *arguments: object,
        elements: int | None = None,
        grid: Shape | None = None,
        block: Shape | None = None,
        shared_bytes: int = 0,
    ) -> Callable[[], None]:
        """Check the arguments and load the kernel now, for a launch that takes none."""
        from hotlap.launcher.arguments import Arguments
        from hotlap.launcher.launches import Launch

        shape = geometry(self.signature, elements, grid, block, shared_bytes)
        return Launch(self.module.cubin, self.signature, Arguments(self.signature, arguments), shape)

    def __repr__(self) -> str:
        return f"<kernel {self.signature} of {self.module.source.name}>"


def kernel(file: str | os.PathLike[str], name: str, *types: object) -> Kernel:
    """The `__global__` function `name`. `types` are a template's arguments, or pick among overloads."""
    if not isinstance(name, str):
        raise TypeError(f"hotlap.kernel takes the kernel's name after the file, not {shown(name)}.")
    context = CompileContext.current()
    return Kernel(*select(module_of(context.source(file), context), name, types, context))
