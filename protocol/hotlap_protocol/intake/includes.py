"""Keeping `#include` lines in step with the names that the intake gives the files."""

import posixpath
import re

from hotlap_protocol.intake.names import normalize_path

_C_FAMILY = (".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl")
_INCLUDE = re.compile(rb'^([ \t]{0,80}#[ \t]{0,80}include[ \t]{0,80}["<])([^"<>\n]{1,1024})', re.MULTILINE)


def with_includes_normalized(files: dict[str, bytes]) -> dict[str, bytes]:
    """`lib\\Tile.H` is stored as `lib/Tile.h`, so a line that includes it must say so too."""
    names = {posixpath.basename(path) for path in files}

    def normalized(include: re.Match[bytes]) -> bytes:
        name = normalize_path(include[2].decode())
        return include[1] + name.encode() if posixpath.basename(name) in names else include[0]

    return {
        path: _INCLUDE.sub(normalized, content) if path.endswith(_C_FAMILY) else content
        for path, content in files.items()
    }
