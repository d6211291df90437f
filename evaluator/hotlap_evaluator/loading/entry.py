"""Imports a submission's Python entry, in the same way for the build and for the run."""

import os
import sys
from collections.abc import Mapping
from types import ModuleType

from hotlap_evaluator.compilers import extensions
from hotlap_evaluator.compilers.context import CompileContext
from hotlap_evaluator.compilers.reading import uses_extensions
from hotlap_evaluator.exchange.source import (
    JIT_FOLDER,
    PROBLEM_FOLDER,
    SUBMISSION_FOLDER,
    import_file,
    write_files,
)
from hotlap_evaluator.languages import set_up_languages
from hotlap_protocol.bundle import ENTRY_NAME, Bundle


def enter_submission_folder(context: CompileContext) -> None:
    os.chdir(SUBMISSION_FOLDER)
    JIT_FOLDER.mkdir(exist_ok=True)
    set_up_languages(context.submission, context.target.device, JIT_FOLDER)


def import_entry(
    entry: str, problem_code: Bundle, context: CompileContext, given: Mapping[str, object] | None = None
) -> ModuleType:
    if uses_extensions(context.submission):
        extensions.install(context)
    write_files(problem_code, PROBLEM_FOLDER)
    sys.path.insert(0, str(PROBLEM_FOLDER))
    if entry == ENTRY_NAME:  # a lone file named triton.py must not import itself
        sys.path.insert(0, str(SUBMISSION_FOLDER))
    return import_file("submission", SUBMISSION_FOLDER / entry, given)
