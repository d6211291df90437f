"""Reading a problem's files, with errors that name the file and the key."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError


class ProblemError(Exception):
    """The problem cannot be read, or cannot run as asked."""


class _Loader(yaml.SafeLoader):
    """YAML 1.1 reads `1e-5` as text, which nobody means."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
)


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ProblemError(f"{path}: {error.strerror}.") from error


def read_text(path: Path) -> str:
    content = read_bytes(path)
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if wide else "utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise ProblemError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from error


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.load(read_text(path), _Loader)
    except yaml.YAMLError as error:
        raise ProblemError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(content, dict):
        raise ProblemError(f"{path} must hold `key: value` lines.")
    return content


def slug_from(name: str) -> str:
    return re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-_")[:64]


@contextmanager
def mistakes_in(path: Path) -> Iterator[None]:
    """Turn a validation error into one that names the file and each key."""
    try:
        yield
    except ValidationError as error:
        lines = [f"{path}: {'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors()]
        raise ProblemError("\n".join(lines)) from error
