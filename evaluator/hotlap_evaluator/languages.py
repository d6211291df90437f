"""Names the languages of a submission by parsing it. The answer is a label and never affects a verdict."""

import ast
from collections.abc import Iterator

from hotlap_protocol.bundle import Bundle

_BY_NAME = {"triton": "triton", "torch.compile": "torch.compile"}
_EXTENSION_LOADERS = ("torch.utils.cpp_extension.load_inline", "torch.utils.cpp_extension.load")


def detect_languages(submission: Bundle) -> tuple[str, ...]:
    """Code that uses nothing more specific works on its PyTorch inputs, so it is `pytorch`."""
    found: set[str] = set()
    has_cuda_files = any(file.path.lower().endswith(".cu") for file in submission.files)
    for file in submission.files:
        if file.path.lower().endswith(".py"):
            try:
                found.update(_languages_of(ast.parse(file.content), has_cuda_files))
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                continue  # the runner reports it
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


def _full_name(node: ast.AST, aliases: dict[str, str]) -> str:
    if isinstance(node, ast.Name):
        return aliases.get(node.id, "")
    if isinstance(node, ast.Attribute):
        return f"{_full_name(node.value, aliases)}.{node.attr}"
    return ""
