"""Source code as lines of HTML. Anyone can upload it, so the work on it is bounded."""

import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePosixPath

from markupsafe import Markup, escape
from pygments.lexer import Lexer, default, include
from pygments.lexers import get_lexer_by_name
from pygments.lexers.c_like import CudaLexer
from pygments.token import (
    Comment,
    Keyword,
    Name,
    Number,
    Operator,
    String,
    Text,
    _TokenType,
    is_token_subtype,
)

_BUDGET_SECONDS = 0.5
"""Of this thread's processor time, for one text. The rest of it is left plain."""
_MAX_LINE = 2000
"""Some patterns take time in the square of a line's length."""
_MAX_CACHED = 6000
"""Enough for a starter, which every visit to its problem shows."""

_CLASSES = (
    (Comment.Preproc, "meta"),
    (Comment.PreprocFile, "string"),
    (Comment, "comment"),
    (Keyword.Type, "type"),
    (Keyword, "keyword"),
    (Operator.Word, "keyword"),
    (String, "string"),
    (Number, "literal"),
    (Name.Decorator, "meta"),
    (Name.Builtin, "type"),
    (Name.Function, "name"),
    (Name.Class, "name"),
)
_SYNTAXES = {
    **dict.fromkeys(
        (".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hh", ".hpp", ".inc", ".inl"), "cuda"
    ),
    **dict.fromkeys((".mojo", ".\N{FIRE}"), "mojo"),
    ".py": "python",
    ".ptx": "ptx",
    ".toml": "toml",
}


class _CFamily(CudaLexer):
    """Without the patterns for function heads, which backtrack over many lines."""

    tokens = {"root": [include("whitespace"), include("keywords"), include("types"), default("statement")]}


def highlighted(text: str, path: str) -> tuple[Markup, ...]:
    """One item for each line of `text`."""
    syntax = _SYNTAXES.get(PurePosixPath(path).suffix.lower())
    return (_cached if len(text) <= _MAX_CACHED else _lines)(text, syntax)


def _lines(text: str, syntax: str | None) -> tuple[Markup, ...]:
    lines: list[list[str]] = [[]]
    for kind, token in _tokens(text if text.endswith("\n") else f"{text}\n", syntax):
        name = _class_of(kind)
        for index, piece in enumerate(escape(token).split("\n")):
            if index:
                lines.append([])
            lines[-1].append(f'<span class="t-{name}">{piece}</span>' if name and piece else piece)
    return tuple(Markup("".join(line)) for line in lines[:-1])


_cached = lru_cache(maxsize=128)(_lines)


def _tokens(text: str, syntax: str | None) -> Iterator[tuple[_TokenType, str]]:
    done = 0
    if syntax and max(map(len, text.split("\n"))) <= _MAX_LINE:
        lexer = _lexer(syntax)
        deadline = time.thread_time() + _BUDGET_SECONDS
        for _, kind, token in lexer.get_tokens_unprocessed(text):
            # A lexer that drops a character must not change what the reader sees.
            if time.thread_time() > deadline or not text.startswith(token, done):
                break
            yield kind, token
            done += len(token)
    yield Text, text[done:]


@lru_cache
def _lexer(syntax: str) -> Lexer:
    return _CFamily() if syntax == "cuda" else get_lexer_by_name(syntax)  # type: ignore[no-untyped-call]


@lru_cache
def _class_of(kind: _TokenType) -> str | None:
    return next((name for family, name in _CLASSES if is_token_subtype(kind, family)), None)
