"""Loads a submission and finds its entry points."""

import operator
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from hotlap_evaluator.compilers.context import CompileContext, restrict
from hotlap_evaluator.compilers.failures import SubmissionError
from hotlap_evaluator.exchange.runner_messages import Load
from hotlap_evaluator.loading.entry import enter_submission_folder, import_entry
from hotlap_evaluator.loading.libraries import solve_library, solve_sources
from hotlap_evaluator.runner.bare import bare_submission
from hotlap_evaluator.runner.entry_points import Submission
from hotlap_evaluator.runner.kernelbench import KernelBenchProblem
from hotlap_evaluator.runner.native import Solve
from hotlap_protocol.hardware import DeviceKind
from hotlap_protocol.signature import parse_signature


def load_submission(order: Load, device: DeviceKind) -> Submission:
    context = CompileContext.open(order.submission, order.artifact, order.target)
    restrict(order.limits)
    enter_submission_folder(context)
    if sources := solve_sources(context):
        library, function = solve_library(sources, context, order.solve)
        return Submission(operator.call, Solve(library, function, parse_signature(order.solve or "")).bind)
    entry = order.submission.entry
    kernelbench = KernelBenchProblem(order.problem_code) if order.interface == "kernelbench" else None
    given = kernelbench.names if kernelbench and context.config.launch is None else None
    module = import_entry(entry, order.problem_code, context, given) if entry else None
    if module is not None and (kernel := _find_kernel(module, device, kernelbench)) is not None:
        prepare = getattr(module, "prepare", None)
        return Submission(kernel, (lambda data, _: prepare(data)) if callable(prepare) else None)
    if context.config.launch is not None:
        return bare_submission(module, context, order.solve)
    if entry is None:
        raise SubmissionError("compile_error", "There is no entry file: name it submission.py.")
    raise SubmissionError(
        "compile_error", f"{entry} defines neither custom_kernel(data) nor a ModelNew module."
    )


def _find_kernel(
    module: ModuleType, device: DeviceKind, kernelbench: KernelBenchProblem | None
) -> Callable[[Any], Any] | None:
    kernel: Callable[[Any], Any] | None = getattr(module, "custom_kernel", None)
    if callable(kernel):
        return kernel
    if kernelbench is not None:
        return kernelbench.kernel_of(module, device)
    model_class = getattr(module, "ModelNew", None) or getattr(module, "Model", None)
    if model_class is None:
        return None
    model = model_class()
    if isinstance(model, torch.nn.Module):
        model.to(device).requires_grad_(False)
    return lambda data: model(*data) if isinstance(data, tuple | list) else model(data)
