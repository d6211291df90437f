"""The page of shared host memory through which one call is paced."""

import ctypes
import mmap

PAGE_BYTES = 4096
MAX_EXTENTS = 64


class Extent(ctypes.Structure):
    """A part of the memory that the runner has lent."""

    slot: int
    start: int
    end: int

    _fields_ = (("slot", ctypes.c_uint64), ("start", ctypes.c_uint64), ("end", ctypes.c_uint64))


class ControlPage(ctypes.Structure):
    """Each flag holds the number of the last call that reached it, on a cache line of its own."""

    gate: int
    """Set by the judge: the inputs are in place."""
    done: int
    """Set by the runner: the output is in place."""
    release: int
    """Set by the judge: it holds its copy of the output."""
    inputs_start: int
    inputs_end: int
    """The part of the inputs' region in which the output lies."""
    outbox_bytes: int
    """How much of the outbox the output needs, which may be more than there is."""
    extent_count: int
    extents: "ctypes.Array[Extent]"
    """Where the rest of the output lies."""

    _fields_ = (
        ("gate", ctypes.c_uint32),
        ("_after_gate", ctypes.c_byte * 124),
        ("done", ctypes.c_uint32),
        ("_after_done", ctypes.c_byte * 124),
        ("release", ctypes.c_uint32),
        ("_after_release", ctypes.c_byte * 124),
        ("inputs_start", ctypes.c_uint64),
        ("inputs_end", ctypes.c_uint64),
        ("outbox_bytes", ctypes.c_uint64),
        ("extent_count", ctypes.c_uint64),
        ("extents", Extent * MAX_EXTENTS),
    )

    @classmethod
    def map(cls, fd: int) -> "ControlPage":
        return cls.from_buffer(mmap.mmap(fd, PAGE_BYTES))
