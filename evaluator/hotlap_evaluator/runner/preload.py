"""Start-up work that every job would otherwise pay for, done while the runner waits for one."""

import importlib
from importlib.util import find_spec

import torch

from hotlap_protocol.hardware import DeviceKind


def import_libraries(device: DeviceKind) -> None:
    """Touches no GPU: another job may be on it."""
    if device == "cuda" and find_spec("triton"):
        importlib.import_module("hotlap_evaluator.runner.triton_preload").compile_without_device()


def warm_libraries(device: DeviceKind) -> None:
    ones = torch.ones(64, device=device)
    ones.copy_(ones + ones)
    if device == "cuda" and find_spec("triton"):
        importlib.import_module("hotlap_evaluator.runner.triton_preload").launch(ones)
