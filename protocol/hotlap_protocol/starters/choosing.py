"""Choosing among starters, as the API lists them, and making one ready to submit."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

Json = Mapping[str, Any]

ENTRY = "submission.py"
_ALIASES = {"cpp": "c++", "cu": "cuda", "python": "pytorch", "torch": "pytorch", "cutedsl": "cute"}
_COMMENTS = {
    **dict.fromkeys((".py", ".mojo", ".toml"), "#"),
    **dict.fromkeys((".c", ".cc", ".cpp", ".cxx", ".cu", ".ptx"), "//"),
}
_HEADER_LINE = re.compile(rb"^(?:#|//)!POPCORN\b.*\n?", re.MULTILINE | re.IGNORECASE)


def choose(starters: Sequence[Json], asked: str | None, hardware: str | None) -> Json | None:
    """The plainest in the language, or with the name, that is asked for. By default PyTorch, or any."""
    name = (asked or "pytorch").strip().lower()
    fitting = [one for one in starters if _ALIASES.get(name, name) in one["languages"]] or [
        one
        for one in starters
        if not asked or name in (one["name"].lower(), PurePosixPath(one["name"]).stem.lower())
    ]
    other_device = "gpu" if hardware == "cpu" else "cpu"
    return min(
        fitting,
        key=lambda one: (
            other_device in one["name"],
            len(one["languages"]),
            one["is_empty"],
            len(one["files"]),
            not one["name"].startswith("solve"),
        ),
        default=None,
    )


def with_header(files: dict[str, bytes], slug: str, hardware: str | None) -> dict[str, bytes]:
    """One file gets `#!POPCORN` lines. Those that a starter from GPU MODE has name a board of theirs."""
    marks = {name: mark for name in files if (mark := _COMMENTS.get(PurePosixPath(name).suffix))}
    files = files | {name: _HEADER_LINE.sub(b"", files[name]) for name in marks}
    if first := min(marks, key=lambda name: (name != ENTRY, name.endswith(".toml")), default=None):
        lines = [f"leaderboard {slug}", *([f"gpu {hardware}"] if hardware else [])]
        files[first] = "".join(f"{marks[first]}!POPCORN {line}\n" for line in lines).encode() + files[first]
    return files
