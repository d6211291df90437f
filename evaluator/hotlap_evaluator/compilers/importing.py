"""Imports a submission's Python entry, in the same way for the build and for the run."""

import os
import sys
from pathlib import Path
from types import ModuleType

from hotlap_evaluator.exchange.source import PROBLEM_FOLDER, SUBMISSION_FOLDER, import_file, write_files
from hotlap_evaluator.languages import adapters, detect_languages
from hotlap_evaluator.workshop import Workshop
from hotlap_protocol.bundle import ENTRY_NAME, Bundle

JIT_FOLDER = Path("/tmp/jit")


def set_up_languages(workshop: Workshop) -> None:
    os.chdir(SUBMISSION_FOLDER)
    languages = [adapters()[name] for name in detect_languages(workshop.submission) if name in adapters()]
    JIT_FOLDER.mkdir(exist_ok=True)
    for language in languages:
        os.environ.update(language.variables(workshop.target.device, JIT_FOLDER))
    for language in languages:
        language.set_up(workshop.target.device)


def import_entry(entry: str, problem_code: Bundle) -> ModuleType:
    write_files(problem_code, PROBLEM_FOLDER)
    sys.path.insert(0, str(PROBLEM_FOLDER))
    if entry == ENTRY_NAME:  # a lone file named triton.py must not import itself
        sys.path.insert(0, str(SUBMISSION_FOLDER))
    return import_file("submission", SUBMISSION_FOLDER / entry)
