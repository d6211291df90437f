"""Sets every bit of uninitialised arrays: NaN in a float, -1 in an integer.

They would otherwise carry the judge's freed memory to the runner, earlier answers included.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from hotlap_evaluator.exchange.layout import view

_UNINITIALISED = {
    torch.empty,
    torch.empty_like,
    torch.empty_strided,
    torch.Tensor.new_empty,
    torch.Tensor.new_empty_strided,
}


class TorchPoison(TorchFunctionMode):
    """Holds for the thread that enters it."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in _UNINITIALISED and not result.is_meta:
            storage = result.untyped_storage()
            view(storage, torch.uint8, 0, [storage.nbytes()], [1]).fill_(
                1 if result.dtype is torch.bool else 0xFF
            )
        return result


@contextmanager
def numpy_poison() -> Iterator[None]:
    """Holds for all threads."""

    def poisoned(allocate: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        array = allocate(*args, **kwargs)
        if array.dtype.kind in "biufc":
            array.ravel(order="K").view(np.uint8).fill(1 if array.dtype.kind == "b" else 0xFF)
        return array

    originals = {name: getattr(np, name) for name in ("empty", "empty_like")}
    vars(np).update({name: partial(poisoned, allocate) for name, allocate in originals.items()})
    try:
        yield
    finally:
        vars(np).update(originals)
