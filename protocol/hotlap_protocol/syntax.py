"""Parsing Python from several threads, as the site's requests do."""

import ast
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice

_lock = threading.RLock()
_trees = ContextVar[dict[str | bytes, ast.Module]]("trees")
_BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")
_LEAVES = (ast.Name, ast.Constant)
MAX_BYTES, _MAX_TOKENS = 256 << 10, 30_000
_STRING = "|".join(
    rf"{quotes}(?:[^{quotes[0]}\\{end}]++|\\.|(?!{quotes}){quotes[0]})*+(?:{quotes})?"
    for quotes, end in (('"""', ""), ("'''", ""), ('"', r"\n"), ("'", r"\n"))
)
_TOKEN = re.compile(rf"#[^\n]*|(?i:fr?|rf)({_STRING})|{_STRING}|\w+|[\S\n]", re.DOTALL)
"""Its group is an f-string, which holds code."""
_TOKEN_IN_STRING = re.compile(r"\w+|\S")


class ParsingBudget:
    """How much of one upload is parsed. The cost follows the tokens, and a long string is only one."""

    def __init__(self) -> None:
        self._bytes, self._tokens = MAX_BYTES, _MAX_TOKENS

    def admits(self, source: bytes) -> bool:
        """Counting takes time too, so a source that has too many tokens uses up its bytes."""
        if len(source) > self._bytes:
            return False
        self._bytes -= len(source)
        tokens = sum(1 for _ in islice(_tokens(source.decode(errors="replace")), self._tokens + 1))
        if tokens > self._tokens:
            return False
        self._tokens -= tokens
        return True


def _tokens(source: str) -> Iterator[object]:
    for token in _TOKEN.finditer(source):
        yield token
        if token[1]:
            yield from _TOKEN_IN_STRING.finditer(token[1])


def parse(source: str | bytes) -> ast.Module:
    """Some releases of Python 3.11 raise `SystemError` if two threads build a syntax tree at once."""
    trees = _trees.get({})
    if source not in trees:
        with _lock:
            trees[source] = ast.parse(source)
    return trees[source]


@contextmanager
def cached_parsing() -> Iterator[None]:
    """Within it, each source is parsed once. So only the last reader of a tree may change it."""
    token = _trees.set({})
    try:
        yield
    finally:
        _trees.reset(token)


def parse_expression(source: str) -> ast.expr:
    with _lock:
        return ast.parse(source, mode="eval").body


def children(node: ast.AST) -> list[ast.AST]:
    """As `ast.iter_child_nodes`, less those with no fields, such as operators, and far quicker."""
    found: list[ast.AST] = []
    if type(node) not in _LEAVES:
        for name in node._fields:
            value = getattr(node, name, None)
            for item in value if type(value) is list else (value,):
                if isinstance(item, ast.AST) and item._fields:
                    found.append(item)
    return found


def statements(node: ast.AST) -> list[ast.AST]:
    """Of a statement's children, those that are statements or hold some. Most of a tree is expressions."""
    return [one for name in _BLOCKS for one in getattr(node, name, ())]
