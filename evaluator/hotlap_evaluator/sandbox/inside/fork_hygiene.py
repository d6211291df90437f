"""What a fork must not inherit from its fork server."""

import ctypes
import os
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

_CUDA_SUCCESS = 0


def check_fit_to_fork() -> None:
    if faults := list(_faults()):
        sys.exit(f"The fork server cannot fork safely: its imports {' and '.join(faults)}.")


def keep_only(fds: Collection[int]) -> None:
    """Every other descriptor reads /dev/null. Closing one would let its owner close a later file."""
    inherited = [int(entry.name) for entry in Path("/proc/self/fd").iterdir()]
    null = os.open(os.devnull, os.O_RDWR)  # takes the number that the listing had
    for fd in set(inherited) - {null, *fds}:
        os.dup2(null, fd, inheritable=fd == 0)
    os.close(null)


def reseed() -> None:
    """Python's own `random` does this by itself."""
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()


def _faults() -> Iterator[str]:
    if _cuda_is_initialised():
        yield "initialised CUDA"
    if threads := _other_threads():
        yield f"started threads ({', '.join(threads)})"
    if mappings := list(_writable_shared_mappings()):
        yield f"mapped shared memory ({', '.join(mappings)})"


def _cuda_is_initialised() -> bool:
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == _CUDA_SUCCESS)


def _other_threads() -> list[str]:
    """Counted after a fork, for which OpenBLAS ends its own."""
    if (pid := os.fork()) == 0:
        os._exit(0)
    os.waitpid(pid, 0)
    others = (task for task in Path("/proc/self/task").iterdir() if int(task.name) != os.getpid())
    return sorted({(task / "comm").read_text().strip() for task in others})


def _writable_shared_mappings() -> Iterator[str]:
    """The flag `sh` also marks one that is read-only now, but could be made writable."""
    name = ""
    for line in Path("/proc/self/smaps").read_text().splitlines():
        field, *values = line.split()
        if not field.endswith(":"):
            name = " ".join(values[4:])
        elif field == "VmFlags:" and "sh" in values:
            yield name
