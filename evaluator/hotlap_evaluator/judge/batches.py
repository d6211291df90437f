"""How many inputs to make at once, on idle cores, where a generator is slow."""

import os
import pickle
import random

import numpy as np
import torch

from hotlap_protocol.hardware import DeviceKind

_SLOW_SECONDS = 0.02
_MOST_THREADS = 8
_MOST_BYTES = 1 << 30
_LEAST_GAIN = 0.75


class BatchSize:
    """It doubles for as long as that makes each input cheaper. Work on the GPU or under the GIL does not."""

    def __init__(self) -> None:
        self.most = min(_MOST_THREADS, len(os.sched_getaffinity(0)))
        self._size = self._last_count = 1
        self._seconds_each = 0.0

    def next(self) -> int:
        return min(self._size, self.most)

    def note(self, count: int, seconds: float) -> bool:
        """Take the time of a batch, and return whether the next may be larger."""
        if count > self._last_count and seconds / count > _LEAST_GAIN * self._seconds_each:
            self.most = self._last_count
        self._last_count, self._seconds_each = count, seconds / count
        self._size = 2 * count if seconds >= _SLOW_SECONDS else count
        return self.next() > count

    def fit(self, bytes_each: int) -> None:
        self.most = min(self.most, max(_MOST_BYTES // max(bytes_each, 1), 1))


def shared_random_state(device: DeviceKind) -> bytes:
    """Of the generators that all threads share."""
    states = [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if device == "cuda" else [])]
    return pickle.dumps((random.getstate(), np.random.get_state(), [state.numpy() for state in states]))
