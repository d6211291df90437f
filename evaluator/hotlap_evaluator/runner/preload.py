"""Start-up work that every job would otherwise pay for, done while the runner waits for one."""

import importlib
from functools import cache
from importlib.util import find_spec

import torch

from hotlap_protocol.hardware import DeviceKind


@cache
def import_libraries(device: DeviceKind) -> None:
    """Runs in the fork server, so it must neither initialise CUDA nor start a thread."""
    if device == "cuda" and find_spec("triton"):
        importlib.import_module("hotlap_evaluator.runner.triton_preload").compile_without_device()


def fill_caches(device: DeviceKind) -> None:
    """Do once in the fork server the compiling that `warm_libraries` would do in every fork."""
    if device == "cuda" and find_spec("triton"):
        importlib.import_module("hotlap_evaluator.runner.triton_preload").rehearse()


def warm_libraries(device: DeviceKind) -> None:
    ones = torch.ones(64, device=device)
    ones.copy_(ones + ones)
    if device == "cuda" and find_spec("triton"):
        importlib.import_module("hotlap_evaluator.runner.triton_preload").launch(ones)
