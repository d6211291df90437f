"""Mixes a secret into the random generators that a problem seeds.

A problem may need small seeds, and a submission could then hold the answer for each of them.
"""

import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

_FUNCTIONS = (
    (torch, "manual_seed"),
    (torch.random, "manual_seed"),
    (torch.cuda, "manual_seed"),
    (torch.cuda, "manual_seed_all"),
    (np.random, "default_rng"),
    (random, "seed"),
    (random, "Random"),
)
_TAKING_32_BITS = ((np.random, "seed"), (np.random, "RandomState"))


@contextmanager
def salted_seeds(salt: int) -> Iterator[None]:
    """Equal seeds still give equal numbers."""

    class Generator(torch.Generator):
        def manual_seed(self, seed: int) -> torch.Generator:
            return super().manual_seed(seed + salt)

    def salted(original: Callable[..., Any], bits: int) -> Callable[..., Any]:
        def seeded(seed: Any = None, *rest: Any, **options: Any) -> Any:
            mixed = (int(seed) + salt) % (1 << bits) if isinstance(seed, int | np.integer) else seed
            return original(mixed, *rest, **options)

        return seeded

    with ExitStack() as undo:
        if salt:
            replacements: list[tuple[object, str, object]] = [(torch, "Generator", Generator)]
            for names, bits in ((_FUNCTIONS, 63), (_TAKING_32_BITS, 32)):
                replacements += [
                    (module, name, salted(getattr(module, name), bits)) for module, name in names
                ]
            for module, name, replacement in replacements:
                undo.callback(setattr, module, name, getattr(module, name))
                setattr(module, name, replacement)
        yield
