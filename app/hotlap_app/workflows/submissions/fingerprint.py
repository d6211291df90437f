"""What makes two submissions the same code. Comments, layout and notes do not change it."""

import ast
import hashlib
import re
from itertools import filterfalse
from pathlib import PurePosixPath

from hotlap_protocol import syntax
from hotlap_protocol.bundle import Bundle, File

_MAX_READ_BYTES = 1 << 20
"""Files beyond this count byte for byte."""

_C_FAMILY = {".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hh", ".hpp", ".hxx", ".inl", ".ptx"}
_BY_LINE = {".py", ".mojo", ".\N{FIRE}", ".toml"}
_NOTE = re.compile(r"(?i)(readme|licen[cs]e|notes?)(\.txt)?|.*\.(md|rst)")
_TOKEN = r""""(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?|\w+|\+\+|--|&&|\|\||\S"""
_C_TOKEN = re.compile(rf"//[^\n]*|/\*.*?(?:\*/|\Z)|\\\n|({_TOKEN})", re.DOTALL)
_LINE_TOKEN = re.compile(rf"#(?!\s*(?:include|define|pragma|if|el|endif|undef))[^\n]*|({_TOKEN})")
_HOLDS_C = re.compile(r"__global__|#include")


def fingerprint(submission: Bundle) -> str:
    code = _without_notes(submission)
    digest, read, budget = hashlib.sha256(), 0, syntax.ParsingBudget()
    for file in sorted(code, key=lambda file: file.path != submission.entry):
        read += len(file.content)
        name = _suffix(file.path) if len(code) == 1 or file.path == submission.entry else file.path
        essence = (
            _essence(file, read, budget).encode(errors="replace") if read <= _MAX_READ_BYTES else file.content
        )
        digest.update(name.encode() + b"\0" + hashlib.sha256(essence).digest())
    return digest.hexdigest()


def _without_notes(submission: Bundle) -> list[File]:
    """Unless the code names a file of their type, and so may read them."""
    notes = {file.path for file in submission.files if _NOTE.fullmatch(PurePosixPath(file.path).name)}
    code = [file for file in submission.files if file.path not in notes]
    suffixes = {_suffix(path).encode() for path in notes} - {b""}
    is_named = any(suffix in file.content for file in code for suffix in suffixes)
    return list(submission.files) if is_named else code


def _suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def _essence(file: File, read: int, budget: syntax.ParsingBudget) -> str:
    """Python that is too large to parse is read line by line."""
    suffix = _suffix(file.path)
    if suffix not in _C_FAMILY | _BY_LINE:
        return file.content.hex()
    text = file.content.decode(errors="replace")
    if suffix in _C_FAMILY:
        return _tokens(_C_TOKEN, text)
    if suffix == ".py" and read <= syntax.MAX_BYTES and budget.admits(file.content):
        try:
            return ast.unparse(_stripped(syntax.parse(text), text))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            pass
    written = filter(str.strip, text.split("\n"))
    lines = ((len(line) - len(line.lstrip()), _tokens(_LINE_TOKEN, line)) for line in written)
    return "\n".join(" " * indent + tokens for indent, tokens in lines if tokens)


def _tokens(pattern: re.Pattern[str], text: str) -> str:
    return " ".join(filter(None, pattern.findall(text)))


def _stripped(tree: ast.Module, text: str) -> ast.Module:
    """Without `pass` and remarks, and with only the tokens of the C in its strings."""
    keeps_docstrings = "__doc__" in text
    below = syntax.children if _HOLDS_C.search(text) else syntax.statements

    def is_idle(statement: object) -> bool:
        is_remark = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        return isinstance(statement, ast.Pass) or (is_remark and not keeps_docstrings)

    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Constant):
            if isinstance(node.value, str) and _HOLDS_C.search(node.value):
                node.value, node.kind = _tokens(_C_TOKEN, node.value), None
        elif not isinstance(node, ast.expr):
            for block in (getattr(node, name, None) for name in ("body", "orelse", "finalbody")):
                if block:
                    block[:] = filterfalse(is_idle, block)
        pending += below(node)
    return tree
