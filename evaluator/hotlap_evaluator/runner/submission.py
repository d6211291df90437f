"""Imports a submission and finds its entry points."""

import os
import resource
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import torch

from hotlap_evaluator.exchange.runner_messages import Load
from hotlap_evaluator.exchange.source import PROBLEM_FOLDER, SUBMISSION_FOLDER, import_file, write_files
from hotlap_evaluator.runner.failures import SubmissionError
from hotlap_evaluator.workshop import Workshop
from hotlap_protocol.hardware import DeviceKind
from hotlap_protocol.problem import Limits

_SPARE_THREADS = 1024


@dataclass(frozen=True)
class Submission:
    kernel: Callable[[Any], Any]
    prepare: Callable[[Any, Mapping[str, int | float]], Any] | None = None
    """Takes the data and the case's numbers."""


def load_submission(order: Load, device: DeviceKind) -> Submission:
    entry = order.submission.entry
    if entry is None:
        raise SubmissionError("compile_error", "There is no entry file: name it submission.py.")
    write_files(order.problem_code, PROBLEM_FOLDER)
    Workshop.open(order.submission, order.artifact, order.target)
    os.chdir(SUBMISSION_FOLDER)
    sys.path.insert(0, str(PROBLEM_FOLDER))
    if entry == "submission.py":  # a lone file named triton.py must not import itself
        sys.path.insert(0, str(SUBMISSION_FOLDER))
    _restrict(order.limits)
    module = import_file("submission", SUBMISSION_FOLDER / entry)
    prepare = getattr(module, "prepare", None)
    return Submission(
        _find_kernel(module, entry, device), (lambda data, _: prepare(data)) if callable(prepare) else None
    )


def _restrict(limits: Limits) -> None:
    """Hard stops for what could outrun the host's watch."""
    ceilings = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_FSIZE: limits.disk_mb << 20,
        resource.RLIMIT_NPROC: limits.processes + _SPARE_THREADS,
    }
    for kind, ceiling in ceilings.items():
        _, hard = resource.getrlimit(kind)
        lowest = ceiling if hard == resource.RLIM_INFINITY else min(ceiling, hard)
        resource.setrlimit(kind, (lowest, lowest))


def _find_kernel(module: ModuleType, entry: str, device: DeviceKind) -> Callable[[Any], Any]:
    kernel: Callable[[Any], Any] | None = getattr(module, "custom_kernel", None)
    if callable(kernel):
        return kernel
    model_class = getattr(module, "ModelNew", None) or getattr(module, "Model", None)
    if model_class is None:
        raise SubmissionError(
            "compile_error", f"{entry} defines neither custom_kernel(data) nor a ModelNew module."
        )
    model = model_class()
    if isinstance(model, torch.nn.Module):
        model.to(device).requires_grad_(False)
    return lambda data: model(*data) if isinstance(data, tuple | list) else model(data)
