"""Points a compiler's messages about generated files back at the competitor's own lines."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

_NEIGHBOURS = 8
_ENOUGH_TEXT = 8
_GUTTER = re.compile(r"( *)(\d+) \|")  # of the source lines that gcc quotes


def trace_back(printed: str, generated: Mapping[str, str], own: Mapping[str, str]) -> str:
    """`generated` and `own` are files' texts by their paths. A line that cannot be found keeps its place."""
    if not generated:
        return printed
    mention = re.compile(f"({'|'.join(map(re.escape, generated))})(?:([:(])(\\d+))?")
    files = {path: text.split("\n") for path, text in own.items()}
    origins: dict[tuple[str, int], tuple[str, int] | None] = {}
    shift = 0

    def renamed(found: re.Match[str]) -> str:
        nonlocal shift
        path, number = found[1], int(found[3] or 0)
        if (path, number) not in origins:
            origins[path, number] = (
                _origin(generated[path].split("\n"), number - 1, files) if number else None
            )
        if (origin := origins[path, number]) is None:
            return path.rpartition("/")[2] + found[0].removeprefix(path)
        shift = origin[1] - number
        return f"{origin[0]}{found[2]}{origin[1]}"

    lines = []
    for line in printed.splitlines(keepends=True):
        if gutter := _GUTTER.match(line):
            lines.append(f"{int(gutter[2]) + shift:>{gutter.end(2)}}{line[gutter.end(2) :]}")
        else:
            shift = shift if line.startswith(" ") else 0
            lines.append(mention.sub(renamed, line))
    return "".join(lines)


def _origin(lines: Sequence[str], index: int, files: Mapping[str, Sequence[str]]) -> tuple[str, int] | None:
    """The line and its neighbours vote, by their length, since an f-string may have changed any of them."""
    votes: Counter[tuple[str, int]] = Counter()
    for near in range(max(0, index - _NEIGHBOURS), min(len(lines), index + _NEIGHBOURS + 1)):
        text = lines[near].strip()
        weight = len(text) * (2 * _NEIGHBOURS if near == index else 1)
        spellings = {text, text.replace("{", "{{").replace("}", "}}"), text.replace("\\", "\\\\")}
        for path, candidates in files.items() if text else ():
            for number, candidate in enumerate(candidates, 1):
                if any(spelling in candidate for spelling in spellings):
                    votes[path, number + index - near] += weight
    for (path, number), count in votes.most_common():
        if count >= _ENOUGH_TEXT and 1 <= number <= len(files[path]):
            return path, number
    return None
