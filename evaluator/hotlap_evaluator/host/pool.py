"""Keeps a judge and a runner ready for a device's next job."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from hotlap_evaluator.devices import Device
from hotlap_evaluator.host.sandbox_set import SandboxSet, make_fork_servers
from hotlap_evaluator.sandbox import Confinement, SandboxError


class Pool:
    def __init__(self, device: Device, confinement: Confinement, keep_warm: bool) -> None:
        self._device = device
        self._confinement = confinement
        self._keep_warm = keep_warm
        self._fork_servers = make_fork_servers(device, confinement)
        # One thread ends each pair before it warms the next, which so has the device to itself.
        self._background = ThreadPoolExecutor(1, "pool")
        self._next: Future[SandboxSet] | None = None
        self._lock = threading.Lock()
        self._started: set[SandboxSet] = set()
        self._closed = False

    def wait_until_ready(self) -> SandboxSet:
        if self._next is not None and self._next.exception():
            self._next = None
        elif self._next is not None and not self._next.result().alive:  # it was killed while it waited
            self._drop(self._next.result())
            self._next = None
        if self._next is None:
            self._next = self._background.submit(self._warm_up)
        return self._next.result()

    @contextmanager
    def take(self) -> Iterator[SandboxSet]:
        """The warm pair, for one job that has the device to itself."""
        sandboxes = self.wait_until_ready()
        self._next = None
        try:
            yield sandboxes
        finally:
            self._retire(sandboxes)

    @contextmanager
    def extra(self) -> Iterator[SandboxSet]:
        """One more warm pair, for untimed work. Thread-safe.

        It uses the device beside the others, so leave the block before a job is timed.
        """
        sandboxes = self._warm_up(timed=False)
        try:
            yield sandboxes
        finally:
            self._drop(sandboxes)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for sandboxes in self._started:
                sandboxes.kill()
        for fork_server in self._fork_servers.values():
            fork_server.close()
        self._background.shutdown()
        if self._next is not None and not self._next.exception():
            self._drop(self._next.result())

    def _retire(self, sandboxes: SandboxSet) -> None:
        with self._lock:
            if self._closed:
                sandboxes.close()
                return
            sandboxes.kill()
            self._background.submit(self._drop, sandboxes)
            if self._keep_warm:
                self._next = self._background.submit(self._warm_up)

    def _warm_up(self, timed: bool = True) -> SandboxSet:
        sandboxes = SandboxSet(self._device, self._confinement, self._fork_servers)
        try:
            with self._lock:
                if self._closed:
                    raise SandboxError("The evaluator is closed.")
                self._started.add(sandboxes)
            sandboxes.warm_up(timed)
        except BaseException:
            self._drop(sandboxes)
            raise
        return sandboxes

    def _drop(self, sandboxes: SandboxSet) -> None:
        with self._lock:
            self._started.discard(sandboxes)
        sandboxes.close()
