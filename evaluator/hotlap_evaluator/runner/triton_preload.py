"""Triton's first compile hashes its whole installation and builds its driver module."""

import logging

import torch
import triton
import triton.language as tl

logger = logging.getLogger(__name__)


@triton.jit
def _clear(target):  # type: ignore[no-untyped-def]
    tl.store(target, 0.0)


def compile_without_device() -> None:
    try:
        from triton.runtime.cache import triton_key

        triton_key()
        triton.runtime.driver.active.utils  # noqa: B018 - builds the module
    except Exception as error:  # a host without a C compiler still runs other languages
        logger.debug("Triton is not usable: %s", error)


def launch(target: torch.Tensor) -> None:
    try:
        _clear[(1,)](target)
    except Exception as error:
        logger.debug("Triton is not usable: %s", error)
