"""Counts what a sandbox's processes and folders hold."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_SIZES = re.compile(r"^(\w+):\s+(\d+) kB", re.MULTILINE)
_INODE_BYTES = 1024  # kernel memory for each file of a tmpfs


@dataclass(frozen=True)
class Usage:
    processes: int
    memory_bytes: int
    disk_bytes: int
    output_bytes: int


def memory_bytes(pids: Sequence[int], exact_above: int) -> int:
    """The quick count takes a page once for each fork, so above that size we count slowly."""
    quick = {pid: _sizes(pid, "status") for pid in pids}
    total = sum(sizes["RssAnon"] + sizes["RssShmem"] + sizes["VmSwap"] for sizes in quick.values())
    if total <= exact_above:
        return total
    private = shared = 0
    for pid, sizes in quick.items():
        if shares := _sizes(pid, "smaps_rollup"):
            private += shares["Pss_Anon"]
            shared += shares["Pss_Shmem"] + shares["SwapPss"]
        else:  # a process can make this file unreadable
            private += sizes["RssAnon"]
            shared += sizes["RssShmem"] + sizes["VmSwap"]
    # Shares leave out the fork server's part of the pages that a fork inherited.
    return max([private, *(sizes["RssAnon"] for sizes in quick.values())]) + shared


def disk_bytes(folder: int) -> int:
    state = os.fstatvfs(folder)
    return (state.f_blocks - state.f_bfree) * state.f_frsize + (state.f_files - state.f_ffree) * _INODE_BYTES


def _sizes(pid: int, file: str) -> Counter[str]:
    try:
        text = Path(f"/proc/{pid}/{file}").read_bytes().decode("latin-1")
    except OSError:
        return Counter()
    return Counter({name: 1024 * int(size) for name, size in _SIZES.findall(text)})
