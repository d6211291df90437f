"""Triton's first launch hashes its whole installation, and builds a driver module and a launcher."""

import importlib
import logging
import os
from pathlib import Path

import torch
import triton
import triton.language as tl

logger = logging.getLogger(__name__)

_built: dict[Path, bytes] = {}
"""Triton's cache, carried in memory from the fork server to its forks, whose /tmp starts empty."""


@triton.jit
def _clear(target):  # type: ignore[no-untyped-def]
    tl.store(target, 0.0)


def compile_without_device() -> None:
    try:
        from triton.backends.nvidia.driver import CudaUtils
        from triton.runtime.cache import triton_key

        triton_key()
        importlib.import_module("triton.experimental.gluon")  # the first launch would, to check its types
        CudaUtils()  # builds the module. `driver.active` would initialise CUDA too
    except Exception as error:  # a host without a C compiler still runs other languages
        logger.debug("Triton is not usable: %s", error)


def rehearse() -> None:
    """Fill the cache for `launch`. That takes the GPU, so it happens in a fork that is thrown away."""
    if (pid := os.fork()) == 0:
        try:
            launch(torch.ones(64, device="cuda"))
        finally:
            os._exit(0)
    os.waitpid(pid, 0)
    files = Path(triton.knobs.cache.dir).rglob("*")
    _built.update({file: file.read_bytes() for file in files if file.is_file()})


def launch(target: torch.Tensor) -> None:
    for file, content in _built.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    try:
        _clear[(1,)](target)
    except Exception as error:
        logger.debug("Triton is not usable: %s", error)
