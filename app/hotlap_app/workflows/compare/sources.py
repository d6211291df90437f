"""What differs between two sets of files."""

import difflib
from collections.abc import Iterator, Sequence
from typing import Any

from rapidfuzz.distance import Indel

from hotlap_protocol.base import printable
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.replies.comparison import FileChange

_MAX_LINES = 20_000
"""Of both sides of one file together, since matching them takes the square of that."""
_MAX_CHARACTERS = 1_000_000
"""Of all the diffs together."""


def changes(base: Bundle, head: Bundle) -> list[FileChange]:
    """Two single files are compared whatever their names."""
    before, after = ({file.path: file.content for file in bundle.files} for bundle in (base, head))
    pairs = [(path, path) for path in sorted(before.keys() | after.keys())]
    if len(before) == len(after) == 1:
        pairs = list(zip(before, after, strict=True))
    found, room = [], _MAX_CHARACTERS
    for old_path, path in pairs:
        old, new = before.get(old_path), after.get(path)
        if old == new:
            continue
        diff = _diff(old_path, old, path, new) if room > 0 else None
        room -= len(diff or "")
        found.append(
            FileChange(
                path=path,
                change="added" if old is None else "removed" if new is None else "changed",
                diff=diff if room >= 0 else None,
            )
        )
    return found


def _diff(old_path: str, old: bytes | None, path: str, new: bytes | None) -> str | None:
    both = (old or b"", new or b"")
    if any(b"\0" in content for content in both) or sum(one.count(b"\n") for one in both) > _MAX_LINES:
        return None
    names = ("/dev/null" if old is None else f"a/{old_path}", "/dev/null" if new is None else f"b/{path}")
    hunks = _hunks(_lines(both[0]), _lines(both[1]))
    return printable("".join([f"--- {names[0]}\n+++ {names[1]}\n", *hunks]))


def _lines(content: bytes) -> list[str]:
    *whole, rest = content.decode(errors="replace").split("\n")
    return [f"{line}\n" for line in whole] + ([f"{rest}\n\\ No newline at end of file\n"] if rest else [])


def _hunks(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    for group in _Matcher(old, new).get_grouped_opcodes():
        first, last = group[0], group[-1]
        yield f"@@ -{_range(first[1], last[2])} +{_range(first[3], last[4])} @@\n"
        added: list[str] = []
        for tag, old_start, old_end, start, end in group:
            if tag == "equal":
                yield from added
                yield from (f" {line}" for line in old[old_start:old_end])
                added = []
            else:
                yield from (f"-{line}" for line in old[old_start:old_end])
                added += (f"+{line}" for line in new[start:end])
        yield from added


def _range(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"


class _Matcher(difflib.SequenceMatcher[str]):
    """difflib's own matching takes cubic time at worst, and anyone can choose the input."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__()
        numbers: dict[str, int] = {}
        self._sides = [[numbers.setdefault(line, len(numbers)) for line in side] for side in (old, new)]

    def get_opcodes(self) -> list[Any]:
        return Indel.opcodes(*self._sides).as_list()
