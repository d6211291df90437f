"""One call of the submission: deliver the inputs, open the gate, take the output."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import psutil
import torch

from hotlap_evaluator.exchange import memory
from hotlap_evaluator.exchange.control import PAGE_BYTES, ControlPage
from hotlap_evaluator.exchange.layout import pack, unpack
from hotlap_evaluator.exchange.runner_messages import (
    Armed,
    Attach,
    Bind,
    Call,
    Finished,
    Lend,
    Ready,
    Region,
    Returned,
    Share,
    place_of,
)
from hotlap_evaluator.judge.benches import Bench, CpuBench, GpuBench
from hotlap_evaluator.judge.link import RunnerLink, require
from hotlap_evaluator.judge.loans import Borrower
from hotlap_evaluator.judge.snapshot import Snapshot
from hotlap_evaluator.judge.verdicts import VerdictError, broke_protocol
from hotlap_protocol.hardware import DeviceKind
from hotlap_protocol.report import Verdict

_SPINS_BETWEEN_POLLS = 20_000
_FIRST_OUTBOX_BYTES = 2 << 20


@dataclass(frozen=True)
class Reading:
    output_bytes: int
    claimed: float
    """The runner's time."""
    window: float
    """The judge's time, with its fixed cost still in it."""
    excused: float
    """How much of the window an honest runner may have spent on handing the output over."""
    blocked: bool
    """The call did not return while the gate was closed."""
    wall: float


class Stage:
    """The shared memory, and the judge's private copy of the inputs that go there."""

    def __init__(
        self, device: DeviceKind, runner: RunnerLink, meanwhile: Callable[[], None] = lambda: None
    ) -> None:
        """`meanwhile` runs while the runner takes the device."""
        self.device = device
        self._runner = runner
        page = memory.host_file(PAGE_BYTES)
        self._page = ControlPage.map(page)
        runner.send(Attach(), [page])
        meanwhile()
        self.bench: Bench = GpuBench() if device == "cuda" else CpuBench()
        runner.expect(Ready)
        os.close(page)
        total = torch.cuda.mem_get_info()[1] if device == "cuda" else psutil.virtual_memory().total
        self._max_output_bytes: int = total // 4
        self._shared: dict[Region, torch.Tensor] = {}
        self._private: dict[Region, torch.Tensor] = {}
        self._borrower = Borrower(device, runner)
        self._sizes: dict[Region, int] = {}
        self._calls = 0
        self.layout = b""
        self.modules: set[str] = set()
        self._share("outbox", _FIRST_OUTBOX_BYTES)

    @property
    def has_host_inputs(self) -> bool:
        """Host code reads them when it is called, so they cannot wait behind a gate."""
        return "host_inputs" in self._sizes

    def hold(self, data: object) -> None:
        """Keep `data` as the inputs of the next call. The runner sees nothing of it yet."""
        packed = pack(data, self.device)
        for region, size in packed.sizes.items():
            if region not in self._private or self._private[region].numel() < size:
                self._private.pop(region, None)
                self._share(region, size)
                self._private[region] = torch.zeros_like(self._shared[region])
            elif packed.layout != self.layout:
                self._private[region].zero_()  # or the padding would carry an earlier case
        packed.write(self._private)
        self.layout, self._sizes, self.modules = packed.layout, packed.sizes, packed.modules

    def held(self) -> Any:
        """The true inputs, out of the runner's reach."""
        return unpack(self.layout, self._private)

    def bind(self, params: dict[str, int | float], *, reveal: bool) -> None:
        """Let the runner prepare for the held layout, on the held values or else on zeros."""
        for region, size in self._sizes.items():
            self._shared[region].zero_()
            if reveal:
                self._shared[region][:size].copy_(self._private[region][:size])
        self.bench.reset()
        self._runner.order(Bind(layout=self.layout, params=params))

    def call(self, patience: float | None, profiled: bool = False) -> tuple[Any, Reading] | None:
        """Run the kernel on the held inputs, and return its output with the times.

        With `patience`, the call is queued behind the gate, which opens anyway after that long.
        Returns None if the output could not be taken. The next call then has more room, or no loans.
        """
        self._calls += 1
        self.bench.reset()
        with self._runner.turn():
            self._runner.send(Call(number=self._calls, gated=patience is not None, profiled=profiled))
            try:
                early = self._await_runner(patience)
                # Noting many outputs takes long enough to look like a late copy, so do it early if we can.
                snapshot = self._snapshot() if early else None
                self._deliver()
                opened = time.perf_counter()
                returned = self._await_output(early)
                self.bench.arrive()
                snapshot = snapshot or self._snapshot()
                self.bench.take(snapshot.copies)
                wall = time.perf_counter() - opened
            finally:
                self._page.gate = self._page.release = self._calls
            claim = self._parsed(returned).output
            while isinstance(message := self._runner.read(), Lend):
                self._borrower.accept(message)
            finished = require(Finished, message)
        if snapshot.missing_bytes:
            self._grow_outbox(snapshot.missing_bytes)
        if snapshot.missing_bytes or finished.misread:
            return None
        output = snapshot.read(claim, self._max_output_bytes)
        window, excused = self.bench.window(snapshot.hand_over())
        blocked = patience is not None and early is None
        return output, Reading(snapshot.read_bytes, finished.seconds, window, excused, blocked, wall)

    def output_is_unchanged_input(self) -> bool:
        """Whether the last output is a view of inputs that nothing wrote to."""
        size = self._sizes["inputs"]
        elsewhere = self._page.outbox_bytes or self._page.extent_count
        return not elsewhere and torch.equal(self._shared["inputs"][:size], self._private["inputs"][:size])

    def _await_runner(self, patience: float | None) -> Returned | None:
        """Wait until the inputs may be delivered. Return the runner's `Returned`, if that has come."""
        if patience is None:
            self._runner.expect(Armed)
        elif self._runner.has_spoken(patience):
            return self._runner.expect(Returned)
        return None

    def _snapshot(self) -> Snapshot:
        return Snapshot(self._page, self._shared["inputs"], self._shared["outbox"], self._borrower.loans)

    def _deliver(self) -> None:
        copies = {
            region: (self._shared[region][:size], self._private[region][:size])
            for region, size in self._sizes.items()
        }
        if "host_inputs" in copies:
            torch.Tensor.copy_(*copies["host_inputs"])
        self.bench.deliver([copies["inputs"]])
        self._page.gate = self._calls

    def _await_output(self, early: Returned | None) -> Returned | bytearray:
        """Wait until the output is both described and in place. The description may be unparsed."""
        page, number = self._page, self._calls
        # A sleeper wakes late, but on a CPU spinning would take a core from the kernel.
        while early is None and self.device == "cuda" and not self._runner.has_spoken(0):
            pass
        returned = early or self._runner.receive()
        while True:
            for _ in range(_SPINS_BETWEEN_POLLS):
                if page.done == number:
                    return returned
            returned = self._parsed(returned)  # only now, as it would delay an output that is ready
            if self._runner.has_spoken(0) and page.done != number:
                self._runner.read()  # raises if it is a failure
                raise broke_protocol("a time before the output")

    def _parsed(self, returned: Returned | bytearray) -> Returned:
        return returned if isinstance(returned, Returned) else self._runner.expect(Returned, returned)

    def _grow_outbox(self, missing_bytes: int) -> None:
        size = self._shared["outbox"].numel()
        if size + missing_bytes > self._max_output_bytes:
            message = (
                f"The output takes {size + missing_bytes:,} bytes; the limit is {self._max_output_bytes:,}."
            )
            raise VerdictError(Verdict.RESOURCE_LIMIT, message)
        self._share("outbox", max((size + missing_bytes) * 9 // 8, 2 * size))

    def _share(self, region: Region, size: int) -> None:
        self._shared.pop(region, None)
        if self.device == "cuda":
            torch.cuda.empty_cache()
        self._shared[region], fd = memory.create(place_of(region, self.device), size)
        self._shared[region].zero_()
        self._runner.order(Share(region=region, size=self._shared[region].numel()), [fd])
        os.close(fd)
