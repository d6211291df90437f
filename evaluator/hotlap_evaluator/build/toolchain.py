"""What this host compiles with."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import hotlap_evaluator
from hotlap_evaluator.devices import local_runtime
from hotlap_evaluator.languages import adapters

_PACKAGE = Path(hotlap_evaluator.__file__).parent
_OWN_FLAGS = ("compilers/*.py", "loading/*.py", "build/inside/*.py", "languages/*.py", "../hotlap/**/*.py")


def language_versions(names: Iterable[str]) -> dict[str, str]:
    return {name: version for name in names if (version := _version(name))}


@cache
def _version(name: str) -> str | None:
    return adapters()[name].version() if name in adapters() else None


@cache
def toolchain() -> str:
    """Our own code is part of it, since it chooses the flags."""
    compilers = language_versions(sorted(name for name, language in adapters().items() if language.suffixes))
    digest = hashlib.sha256(repr((compilers, local_runtime())).encode())
    for path in sorted(path for pattern in _OWN_FLAGS for path in _PACKAGE.glob(pattern)):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:32]
