"""Names the languages of a submission by parsing it. The answer is a label and never affects a verdict."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from hotlap_protocol.bundle import Bundle

_BY_NAME = {"triton": "triton", "torch.compile": "torch.compile"}
_MAX_PARSED_BYTES = 256 << 10
"""A syntax tree can take 500 times its source's size. Of files beyond this, only import lines are read."""
_IMPORT_LINE = re.compile(rb"^(?:from [\w.]{1,80} )?import [\w., ]{1,120}$", re.MULTILINE)
_LONGEST_NAME = 4
_COMPILED_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".ptx", ".mojo", ".\N{FIRE}")
_EXTENSION_LOADERS = ("torch.utils.cpp_extension.load_inline", "torch.utils.cpp_extension.load")


def detect_languages(submission: Bundle) -> tuple[str, ...]:
    """Code that uses nothing more specific works on its PyTorch inputs, so it is `pytorch`."""
    found: set[str] = set()
    has_cuda_files = any(file.path.lower().endswith(".cu") for file in submission.files)
    budget = _MAX_PARSED_BYTES
    for file in sorted(submission.files, key=lambda file: file.path != submission.entry):
        if file.path.lower().endswith(".py"):
            source = file.content
            if len(source) > budget:
                source = b"\n".join(islice((match[0] for match in _IMPORT_LINE.finditer(source)), 100))
            budget -= len(source)
            with suppress(SyntaxError, ValueError, RecursionError, MemoryError):  # the runner reports it
                found.update(_languages_of(ast.parse(source), has_cuda_files))
    return tuple(sorted(found)) or ("pytorch",)


def _languages_of(tree: ast.Module, has_cuda_files: bool) -> Iterator[str]:
    aliases = dict(_imports(tree))
    used = {*aliases.values(), *(_full_name(node, aliases) for node in ast.walk(tree))}
    for name, language in _BY_NAME.items():
        if any(f"{use}.".startswith(f"{name}.") for use in used):
            yield language
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and _full_name(node.func, aliases) in _EXTENSION_LOADERS:
            inline_cuda = len(node.args) > 2 or any(word.arg == "cuda_sources" for word in node.keywords)
            yield "cuda" if inline_cuda or has_cuda_files else "c++"


def _imports(tree: ast.Module) -> Iterator[tuple[str, str]]:
    """Yield each imported local name with the dotted name that it stands for."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                package = alias.name.partition(".")[0]
                yield (alias.asname, alias.name) if alias.asname else (package, package)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            for alias in node.names:
                yield alias.asname or alias.name, f"{node.module}.{alias.name}"


def _full_name(node: ast.AST, aliases: dict[str, str], parts: int = _LONGEST_NAME) -> str:
    if isinstance(node, ast.Name):
        return aliases.get(node.id, "")
    if isinstance(node, ast.Attribute) and parts > 1:
        return f"{_full_name(node.value, aliases, parts - 1)}.{node.attr}"
    return ""


def needs_build(submission: Bundle) -> bool:
    """Whether there is anything to compile ahead of the run."""
    sources = any(file.path.lower().endswith(_COMPILED_SUFFIXES) for file in submission.files)
    return sources or bool({"c++", "cuda"} & set(detect_languages(submission)))
