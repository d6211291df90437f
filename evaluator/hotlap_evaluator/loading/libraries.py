"""Chooses the files and the language of each shared library."""

import posixpath
import re
from pathlib import Path

from hotlap_evaluator.compilers.context import CompileContext, CompilerError
from hotlap_evaluator.compilers.exports import Function, exports_of
from hotlap_evaluator.compilers.failures import SubmissionError
from hotlap_evaluator.compilers.reading import starts_from_python
from hotlap_evaluator.compilers.solve_check import find_solve
from hotlap_evaluator.exchange.source import SUBMISSION_FOLDER
from hotlap_evaluator.languages import Language, adapters
from hotlap_protocol.signature import parse_signature

_LINKED_TOGETHER = ("cuda", "c++", "c")
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.MULTILINE)


def language_of(path: Path) -> Language | None:
    return next((found for found in adapters().values() if path.suffix.lower() in found.suffixes), None)


def library_of(sources: list[Path], context: CompileContext) -> Path:
    languages = {}
    for source in sources:
        language = language_of(source)
        if language is None:
            known = ", ".join(suffix for found in adapters().values() for suffix in found.suffixes)
            raise ValueError(f"{source.name} cannot be compiled to a library. These can: {known}.")
        if context.target.device not in language.devices:
            raise CompilerError(f"{source.name} does not run on {context.target.device}. Choose a GPU.")
        languages[language.name] = language
    if len(languages) > 1 and not languages.keys() <= set(_LINKED_TOGETHER):
        raise CompilerError(
            f"Sources in {' and '.join(sorted(languages))} cannot be linked together. "
            "Load each from a Python entry, with hotlap.load."
        )
    return next(iter(languages.values())).library(sources, context)


def solve_sources(context: CompileContext) -> list[Path]:
    """Empty unless the submission starts from `solve`. A file that another includes is not compiled alone."""
    submission = context.submission
    if context.config.launch is not None or starts_from_python(submission):
        return []
    included = {
        posixpath.normpath(posixpath.join(folder, name.decode(errors="replace")))
        for file in submission.files
        for name in _INCLUDE.findall(file.content)
        for folder in (posixpath.dirname(file.path), "")
    }
    sources = [path for path in submission.contents if language_of(Path(path))]
    return [
        SUBMISSION_FOLDER / path for path in [path for path in sources if path not in included] or sources
    ]


def solve_library(sources: list[Path], context: CompileContext, solve: str | None) -> tuple[Path, Function]:
    if solve is None:
        raise SubmissionError(
            "compile_error",
            "This problem has no native form, so a submission needs a Python entry with custom_kernel(data). "
            "It can call native files with hotlap.load.",
        )
    library = library_of(sources, context)
    return library, find_solve(exports_of(library), parse_signature(solve), context.target.device)
