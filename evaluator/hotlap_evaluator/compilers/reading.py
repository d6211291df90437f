"""What a submission will compile, as far as its text tells."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from hotlap_protocol.bundle import Bundle

_PYTHON_ENTRY = re.compile(rb"\b(?:custom_kernel|ModelNew|Model)\b")
_COMPUTED_NAME = re.compile(rb"""\b(?:load|kernel)\((?!\s*(?:"[^"\n]{0,999}"|'[^'\n]{0,999}')\s*[,)])""")
_BRANCHES = (ast.If, ast.IfExp, ast.BoolOp, ast.Try, ast.Match, ast.FunctionDef, ast.Lambda, ast.With)


@dataclass(frozen=True)
class LiteralCall:
    """A call of `hotlap.load` or `hotlap.kernel` whose arguments are written out."""

    function: str
    arguments: tuple[str, ...]
    """`hotlap.f32` and `torch.float32` read `f32` and `float32`."""
    certain: bool
    """Importing the entry makes this call, whatever the device."""


def python_sources(submission: Bundle) -> dict[str, bytes]:
    return {file.path: file.content for file in submission.files if file.path.lower().endswith(".py")}


def has_python_kernel(submission: Bundle) -> bool:
    return any(map(_PYTHON_ENTRY.search, python_sources(submission).values()))


def uses_extensions(submission: Bundle) -> bool:
    return any(b"cpp_extension" in source for source in python_sources(submission).values())


def needs_import(submission: Bundle) -> bool:
    """Whether only running the entry tells what it compiles. The host asks, so this parses nothing."""
    sources = python_sources(submission).values()
    computed = any(b"hotlap" in source and _COMPUTED_NAME.search(source) for source in sources)
    return submission.entry is not None and (computed or uses_extensions(submission))


def literal_calls(submission: Bundle) -> Iterator[LiteralCall]:
    for path, source in python_sources(submission).items():
        try:
            tree = ast.parse(source) if b"hotlap" in source else ast.Module([], [])
        except (SyntaxError, ValueError, RecursionError, MemoryError):  # the runner reports it
            continue
        aliases = dict(_imports(tree))
        branches = (node for node in ast.walk(tree) if isinstance(node, _BRANCHES))
        guarded = {inner for branch in branches for inner in ast.walk(branch)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and node.args and not node.keywords:
                package, _, function = _dotted(node.func, aliases).partition(".")
                arguments = tuple(_text(argument, aliases) for argument in node.args)
                if package == "hotlap" and function in ("load", "kernel") and all(arguments):
                    yield LiteralCall(function, arguments, path == submission.entry and node not in guarded)


def _imports(tree: ast.Module) -> Iterator[tuple[str, str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from ((alias.asname or alias.name, prefix + alias.name) for alias in node.names)


def _dotted(node: ast.expr, aliases: dict[str, str]) -> str:
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
        return f"{aliases.get(node.value.id, '')}.{node.attr}"
    return aliases.get(node.id, "") if isinstance(node, ast.Name) else ""


def _text(node: ast.expr, aliases: dict[str, str]) -> str:
    if isinstance(node, ast.Constant):
        return node.value if isinstance(node.value, str) else ""
    package, _, name = _dotted(node, aliases).partition(".")
    return name if package in ("hotlap", "torch") else ""
