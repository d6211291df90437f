"""The shared host memory through which a live call is paced, and its output described."""

import ctypes
import mmap
import struct
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

from hotlap_evaluator.exchange.cuda import call, driver
from hotlap_evaluator.exchange.ranges import Range

MAX_TENSORS = 1 << 13
MAX_DESCRIPTION_BYTES = 1 << 20
_SPINS_BETWEEN_POLLS = 20_000


class Description(NamedTuple):
    """The judge's copy of what the runner said about one output."""

    places: bytes
    text: bytes
    """An `OutputClaim` as JSON."""

    def ranges(self) -> list[Range]:
        """Where the tensors of `text` lie in the runner, in order."""
        return [Range(*place) for place in struct.iter_unpack("QQ", self.places)]


class ControlPage(ctypes.Structure):
    """Each flag holds the number of the last call that reached it, on a cache line of its own."""

    gate: int
    """Set by the judge's GPU stream: the inputs on the GPU are in place."""
    host_gate: int
    """Set by the judge: so are those in host memory."""
    done: int
    """Set by the runner, or by its GPU stream: the output is in place, and described."""
    tensors: int
    text_bytes: int
    places: "ctypes.Array[ctypes.c_uint64]"

    _fields_ = (
        ("gate", ctypes.c_uint32),
        ("_after_gate", ctypes.c_byte * 124),
        ("host_gate", ctypes.c_uint32),
        ("_after_host_gate", ctypes.c_byte * 124),
        ("done", ctypes.c_uint32),
        ("_after_done", ctypes.c_byte * 124),
        ("tensors", ctypes.c_uint32),
        ("text_bytes", ctypes.c_uint32),
        ("places", ctypes.c_uint64 * (2 * MAX_TENSORS)),
        ("text", ctypes.c_byte * MAX_DESCRIPTION_BYTES),
    )

    @classmethod
    def map(cls, fd: int) -> "ControlPage":
        return cls.from_buffer(mmap.mmap(fd, PAGE_BYTES))

    def flags_on_gpu(self) -> tuple[int, int]:
        """Let this process's streams reach `gate` and `done`, and return their addresses there."""
        address = ctypes.addressof(self)
        call(driver.cuMemHostRegister(address, mmap.PAGESIZE, driver.CU_MEMHOSTREGISTER_DEVICEMAP))
        on_gpu = int(call(driver.cuMemHostGetDevicePointer(address, 0)))
        return on_gpu + ControlPage.gate.offset, on_gpu + ControlPage.done.offset  # type: ignore[attr-defined]

    def spin_until_done(self, number: int, since: float, gives_up: Callable[[], object]) -> float:
        """Return when the call was last seen unfinished, which was at `since` or later."""
        last = since
        while True:
            for _ in range(_SPINS_BETWEEN_POLLS):
                now = perf_counter()
                if self.done == number:
                    return last
                last = now
            if gives_up():
                return last

    def write_places(self, starts_and_sizes: list[int]) -> None:
        self.tensors = len(starts_and_sizes) // 2
        self.places[: len(starts_and_sizes)] = starts_and_sizes  # type: ignore[assignment]

    def write_text(self, text: bytes) -> None:
        self.text_bytes = len(text)
        ctypes.memmove(ctypes.addressof(self) + _TEXT, text, len(text))

    def description(self) -> Description:
        address = ctypes.addressof(self)
        return Description(
            ctypes.string_at(address + _PLACES, 16 * min(self.tensors, MAX_TENSORS)),
            ctypes.string_at(address + _TEXT, min(self.text_bytes, MAX_DESCRIPTION_BYTES)),
        )


PAGE_BYTES = ctypes.sizeof(ControlPage)
_PLACES, _TEXT = (getattr(ControlPage, name).offset for name in ("places", "text"))
