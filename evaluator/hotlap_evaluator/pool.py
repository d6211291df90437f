"""Keeps a judge and a runner ready for a device's next job."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from hotlap_evaluator.devices import Device
from hotlap_evaluator.pair import Pair, make_nurseries
from hotlap_evaluator.sandbox import Confinement, SandboxError


class Pool:
    def __init__(self, device: Device, confinement: Confinement, keep_warm: bool) -> None:
        self._device = device
        self._confinement = confinement
        self._keep_warm = keep_warm
        self._nurseries = make_nurseries(device, confinement)
        # One thread ends each pair before it warms the next, which so has the device to itself.
        self._background = ThreadPoolExecutor(1, "pool")
        self._next: Future[Pair] | None = None
        self._lock = threading.Lock()
        self._pairs: set[Pair] = set()
        self._closed = False

    def wait_until_ready(self) -> Pair:
        if self._next is not None and self._next.exception():
            self._next = None
        elif self._next is not None and not self._next.result().alive:  # it was killed while it waited
            self._drop(self._next.result())
            self._next = None
        if self._next is None:
            self._next = self._background.submit(self._warm_up)
        return self._next.result()

    @contextmanager
    def take(self) -> Iterator[Pair]:
        """The warm pair, for one job that has the device to itself."""
        pair = self.wait_until_ready()
        self._next = None
        try:
            yield pair
        finally:
            self._retire(pair)

    @contextmanager
    def extra(self) -> Iterator[Pair]:
        """One more warm pair, for untimed work. Thread-safe.

        It uses the device beside the others, so leave the block before a job is timed.
        """
        pair = self._warm_up(timed=False)
        try:
            yield pair
        finally:
            self._drop(pair)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for pair in self._pairs:
                pair.kill()
        for nursery in self._nurseries.values():
            nursery.close()
        self._background.shutdown()
        if self._next is not None and not self._next.exception():
            self._drop(self._next.result())

    def _retire(self, pair: Pair) -> None:
        with self._lock:
            if self._closed:
                pair.close()
                return
            pair.kill()
            self._background.submit(self._drop, pair)
            if self._keep_warm:
                self._next = self._background.submit(self._warm_up)

    def _warm_up(self, timed: bool = True) -> Pair:
        pair = Pair(self._device, self._confinement, self._nurseries)
        try:
            with self._lock:
                if self._closed:
                    raise SandboxError("The evaluator is closed.")
                self._pairs.add(pair)
            pair.warm_up(timed)
        except BaseException:
            self._drop(pair)
            raise
        return pair

    def _drop(self, pair: Pair) -> None:
        with self._lock:
            self._pairs.discard(pair)
        pair.close()
