"""Imports the entry with no GPU, for what it compiles on the way."""

import os
import sys
import tempfile
from collections.abc import Callable
from typing import Any

from hotlap_evaluator.compilers.context import CompileContext, CompilerError
from hotlap_evaluator.compilers.failures import describe
from hotlap_evaluator.compilers.reading import uses_extensions
from hotlap_evaluator.exchange.runner_messages import Failed
from hotlap_evaluator.exchange.source import PROBLEM_FOLDER, SUBMISSION_FOLDER
from hotlap_evaluator.loading.entry import enter_submission_folder, import_entry
from hotlap_protocol.build import Target
from hotlap_protocol.bundle import Bundle

_NEEDS_THE_DRIVER = "cannot find -lcuda:"


def rehearse(entry: str, problem_code: Bundle, context: CompileContext) -> Failed | None:
    """Only a compiler's refusal is a failure. Any other, even a crash, may be for lack of a GPU."""
    with tempfile.TemporaryFile() as outcome:
        if (child := os.fork()) == 0:
            try:
                _import(entry, problem_code, context)
            except CompilerError as error:
                if _NEEDS_THE_DRIVER not in str(error):
                    os.write(outcome.fileno(), describe(error, loading=True).model_dump_json().encode())
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        outcome.seek(0)
        return Failed.model_validate_json(text) if (text := outcome.read()) else None


def _import(entry: str, problem_code: Bundle, context: CompileContext) -> None:
    enter_submission_folder(context)
    if context.target.device == "cuda" and uses_extensions(context.submission):
        _answer_for_the_gpu(context.target)
    import_entry(entry, problem_code, context)


def _answer_for_the_gpu(target: Target) -> None:
    """Entries often ask these before they choose their flags. Libraries still get the truth."""
    import torch

    def answering(real: Callable[..., Any], answer: object) -> Callable[..., Any]:
        def ask(*arguments: Any, **named: Any) -> Any:
            caller = sys._getframe(1).f_code.co_filename
            own = caller.startswith((f"{SUBMISSION_FOLDER}/", f"{PROBLEM_FOLDER}/"))
            return answer if own else real(*arguments, **named)

        return ask

    capability = divmod(int(target.architecture.removeprefix("sm_").rstrip("af")), 10)
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_capability": capability,
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, answering(getattr(torch.cuda, name), answer))
