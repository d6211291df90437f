"""Writes inputs into host memory, where the runner can watch them arrive."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

_WITHHELD_WORDS = 64
_NEARBY_WORDS = 512


def deliver_all_but_a_few(target: torch.Tensor, source: torch.Tensor) -> Callable[[], None]:
    """Return what writes the rest, in microseconds. Work that began before that has wrong inputs.

    Until then, words at secret places hold copies of others nearby, which look as real.
    """
    shared, true = target.numpy().view(np.uint64), source.numpy().view(np.uint64)
    if not len(true):
        return lambda: None
    generator = np.random.default_rng()
    places = generator.integers(len(true), size=_WITHHELD_WORDS)
    withheld = true[places]
    true[places] = true[(places + generator.integers(1, _NEARBY_WORDS, size=len(places))) % len(true)]
    shared[:] = true  # on one core, as torch's threads would go on spinning beside the call
    true[places] = withheld
    shared.put(places, shared[places])  # warms the caches
    return partial(shared.put, places, withheld)
