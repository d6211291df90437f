"""Parsing Python from several threads, as the site's requests do."""

import ast
import threading

_turn = threading.RLock()


def parse(source: str | bytes) -> ast.Module:
    """Some releases of Python 3.11 raise `SystemError` if two threads build a syntax tree at once."""
    with _turn:
        return ast.parse(source)


def parse_expression(source: str) -> ast.expr:
    with _turn:
        return ast.parse(source, mode="eval").body
