"""What a Python file imports and uses, with aliases resolved. It is parsed and never run."""

import ast
from collections.abc import Callable, Iterator
from typing import NamedTuple

from hotlap_protocol import syntax

Name = tuple[str, ...]
"""A dotted name, in parts."""

_LONGEST_IMPORT = 16
_LONGEST_CHAIN = 4
_IMPORTERS = (("importlib", "import_module"), ("__import__",))
_ALWAYS_CALLED = ("custom_kernel", "prepare")
_IMPORTS = (ast.Import, ast.ImportFrom)
_RELEVANT_NODES = frozenset({*_IMPORTS, ast.Assign, ast.Call, ast.Attribute, ast.Name})
_BRANCHES = (ast.If, ast.IfExp, ast.BoolOp, ast.For, ast.While, ast.Match, ast.Try, ast.TryStar)
_DEFERRED = (ast.Lambda, ast.AsyncFunctionDef, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Use(NamedTuple):
    name: Name
    certain: bool
    """Every run of the file gets here, and nothing catches a failure."""
    imported: bool = False
    call: ast.Call | None = None


def uses_in(tree: ast.Module, package: Name) -> Iterator[Use]:
    """`package` is the file's folder, where its relative imports start."""
    nodes = list(_walk(tree))
    aliases: dict[str, Name] = {"__import__": ("__import__",)}
    for node, certain in (one for one in nodes if isinstance(one[0], _IMPORTS)):
        for local, stands_for, name in _imports(node, package):
            aliases[local] = stands_for
            yield Use(name, certain, imported=True)
    for node, _ in nodes:
        match node:
            case ast.Assign(targets=[ast.Name(id=local)], value=value) if name := _resolve(value, aliases):
                aliases.setdefault(local, name)
    for node, certain in nodes:
        call = node if isinstance(node, ast.Call) else None
        name = _resolve(call.func if call else node, aliases)
        if call and name in _IMPORTERS:
            yield from (Use(_parts(text), certain, imported=True) for text in texts_in(call)[:1])
        elif name:
            yield Use(name, certain, call=call)


def import_statements(tree: ast.Module, package: Name) -> Iterator[Use]:
    """The first part of `uses_in`, in a fifth of the time."""
    for node, certain in _walk(tree, syntax.statements):
        yield from (Use(name, certain, imported=True) for _, _, name in _imports(node, package))


def texts_in(call: ast.Call) -> list[str]:
    """The strings that are written out as its arguments, alone or in a list."""
    arguments = [*call.args, *(word.value for word in call.keywords)]
    items = (item for node in arguments for item in getattr(node, "elts", [node]))
    return [item.value for item in items if isinstance(item, ast.Constant) and isinstance(item.value, str)]


def _walk(
    tree: ast.Module, below: Callable[[ast.AST], list[ast.AST]] = syntax.children
) -> Iterator[tuple[ast.AST, bool]]:
    """Yield each node that can tell of a use, in the source's order, and whether it is certain to run."""
    stack: list[tuple[ast.AST, bool]] = [(tree, True)]
    while stack:
        node, certain = stack.pop()
        if type(node) in _RELEVANT_NODES:
            yield node, certain
        if children := below(node):
            doubtful = set(_conditional_children(node, children)) if certain else ()
            for child in reversed(children):
                stack.append((child, certain and child not in doubtful))


def _conditional_children(node: ast.AST, children: list[ast.AST]) -> Iterator[ast.AST]:
    if isinstance(node, (*_BRANCHES, *_DEFERRED, ast.With)):  # a `with` may suppress the error
        yield from children
    elif isinstance(node, ast.FunctionDef):
        may_have_left = node.name not in _ALWAYS_CALLED
        for statement in node.body:
            if may_have_left:
                yield statement
            may_have_left |= isinstance(statement, (*_BRANCHES, ast.With, ast.Return))


def _imports(node: ast.AST, package: Name) -> Iterator[tuple[str, Name, Name]]:
    """Yield each local name, what it stands for, and what was imported for it."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            name = _parts(alias.name)
            yield (alias.asname, name, name) if alias.asname else (name[0], name[:1], name)
    elif isinstance(node, ast.ImportFrom) and node.level <= len(package):
        start = package[: len(package) - node.level + 1] if node.level else ()
        module = (*start, *(_parts(node.module) if node.module else ()))
        for alias in node.names:
            name = (*module, alias.name)
            yield alias.asname or alias.name, name, name


def _parts(dotted: str) -> Name:
    return tuple(dotted.split(".", _LONGEST_IMPORT))


def _resolve(node: ast.AST, aliases: dict[str, Name], parts: int = _LONGEST_CHAIN) -> Name:
    if isinstance(node, ast.Name):
        return aliases.get(node.id, ())
    if isinstance(node, ast.Attribute) and parts > 1 and (owner := _resolve(node.value, aliases, parts - 1)):
        return (*owner[:_LONGEST_IMPORT], node.attr)
    return ()
