"""What the text of `reference.py` says about the parameters of `generate_input`."""

import ast
from dataclasses import dataclass, field

from hotlap_protocol import syntax
from hotlap_protocol.folders.yaml_text import MAX_CHARACTERS

_NAME = "generate_input"
FROM_THE_JUDGE = ("seed", "device")


@dataclass(frozen=True)
class Generator:
    names: tuple[str, ...] | None = None
    """Those that it takes. None if it takes any, or if its text does not tell."""
    required: tuple[str, ...] = ()
    types: dict[str, str] = field(default_factory=dict)
    """The annotations that are one word."""


def read_generator(source: bytes) -> Generator:
    try:
        tree = syntax.parse(source.decode() if len(source) <= MAX_CHARACTERS else "")
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # the judge reports it
        return Generator()
    bindings = [node for node in ast.walk(tree) if _binds(node)]
    function = bindings[0] if len(bindings) == 1 else None
    if not isinstance(function, ast.FunctionDef) or function not in tree.body or function.decorator_list:
        return Generator()
    given = function.args
    positional = given.args[: len(given.args) - len(given.defaults)]
    by_keyword = (
        each for each, default in zip(given.kwonlyargs, given.kw_defaults, strict=True) if not default
    )
    every = [*given.args, *given.kwonlyargs]
    return Generator(
        names=None if given.kwarg else tuple(each.arg for each in every),
        required=tuple(each.arg for each in (*positional, *by_keyword) if each.arg not in FROM_THE_JUDGE),
        types={each.arg: each.annotation.id for each in every if isinstance(each.annotation, ast.Name)},
    )


def _binds(node: ast.AST) -> bool:
    if isinstance(node, ast.Name):
        return node.id == _NAME and isinstance(node.ctx, ast.Store)
    return isinstance(node, ast.FunctionDef | ast.alias) and node.name == _NAME
