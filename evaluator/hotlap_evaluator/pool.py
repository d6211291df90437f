"""Keeps a judge and a runner ready for a device's next job."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from hotlap_evaluator.devices import Device
from hotlap_evaluator.pair import Pair
from hotlap_evaluator.sandbox import Confinement, SandboxError

_GPU_SPARES = 2


class Pool:
    def __init__(self, device: Device, confinement: Confinement, keep_warm: bool) -> None:
        self._device = device
        self._confinement = confinement
        self._keep_warm = keep_warm
        # One thread starts every sandbox, because a sandbox dies with the thread that started it.
        self._keeper = ThreadPoolExecutor(1, "sandbox-keeper")
        self._pairs: deque[Pair] = deque()
        self._next: Future[Pair] | None = None
        self._closed = False

    def wait_until_ready(self) -> Pair:
        if self._next is not None and (self._next.exception() or not self._next.result().alive):
            self._next = None  # it failed or was killed while it waited: start another
        if self._next is None:
            self._next = self._keeper.submit(self._warm_up)
        return self._next.result()

    @contextmanager
    def take(self) -> Iterator[Pair]:
        """The warm pair, for one job that has the device to itself."""
        pair = self.wait_until_ready()
        self._next = None
        try:
            yield pair
        finally:
            pair.kill()
            self._retire(pair)

    def close(self) -> None:
        self._closed = True
        for pair in self._pairs.copy():
            pair.kill()
        self._keeper.submit(self._close_all)
        self._keeper.shutdown()

    def _retire(self, pair: Pair) -> None:
        if not self._closed:
            self._keeper.submit(self._drop_dead, pair)
            if self._keep_warm:
                self._next = self._keeper.submit(self._warm_up)

    def _warm_up(self) -> Pair:
        """Spares import during a GPU job. On a CPU that would disturb the times."""
        for pair in [pair for pair in self._pairs if not pair.alive]:
            self._drop_dead(pair)
        spares = _GPU_SPARES if self._keep_warm and self._device.kind == "cuda" else 0
        while len(self._pairs) <= spares and not self._closed:
            self._pairs.append(Pair(self._device, self._confinement))
        if self._closed:
            raise SandboxError("The evaluator is closed.")
        self._pairs[0].warm_up()
        return self._pairs[0]

    def _drop_dead(self, pair: Pair) -> None:
        self._pairs.remove(pair)
        pair.close()

    def _close_all(self) -> None:
        while self._pairs:
            self._pairs.pop().close()
