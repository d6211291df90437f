"""Loads a submission to a KernelBench problem."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from hotlap_evaluator.exchange.kernelbench import build_model, import_problem
from hotlap_evaluator.exchange.source import PROBLEM_FOLDER, write_files
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.hardware import DeviceKind

_ENTRY_POINTS = ("custom_kernel", "prepare", "ModelNew")


class KernelBenchProblem:
    def __init__(self, code: Bundle) -> None:
        write_files(code, PROBLEM_FOLDER)
        self._module = import_problem()

    @property
    def names(self) -> dict[str, Any]:
        """KernelBench runs a submission among the problem's own names, and some rely on that."""
        defined = vars(self._module).items()
        return {
            name: value for name, value in defined if not (name.startswith("__") or name in _ENTRY_POINTS)
        }

    def kernel_of(self, submission: ModuleType, device: DeviceKind) -> Callable[[Any], Any] | None:
        model_class = getattr(submission, "ModelNew", None)
        if model_class is None and getattr(submission, "Model", self._module.Model) is not self._module.Model:
            model_class = submission.Model
        return None if model_class is None else build_model(model_class, self._module, device)
