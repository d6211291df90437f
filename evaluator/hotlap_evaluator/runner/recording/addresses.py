"""Keeps the runner's memory at addresses that the replayer leaves free."""

import ctypes
import mmap

from hotlap_evaluator.exchange.blocks import BLOCK_BYTES
from hotlap_evaluator.exchange.ranges import HIGHEST_ADDRESS

_NO_ACCESS, _NO_RESERVE = 0, 0x4000
_FAILED = 2**64 - 1


def block_high_addresses() -> None:
    """The driver takes its addresses from `mmap`, which hands out the highest that are free."""
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_uint64
    size, flags = HIGHEST_ADDRESS, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE
    while size >= BLOCK_BYTES:
        address = libc.mmap(None, ctypes.c_size_t(size), _NO_ACCESS, flags, -1, ctypes.c_long(0))
        if address < HIGHEST_ADDRESS:
            libc.munmap(ctypes.c_uint64(address), ctypes.c_size_t(size))
        if not HIGHEST_ADDRESS <= address < _FAILED:
            size //= 2
