"""A comparison's diffs as numbered, highlighted lines."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from markupsafe import Markup, escape

from hotlap_app.web.common.listings import Listings
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.replies.comparison import FileChange

_MAX_LINES = 5000
"""For all files together."""
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")


class Line(NamedTuple):
    """`sign` is `+`, `-` or a space, and `@` for what is no line of either file."""

    sign: str
    old: int | None
    new: int | None
    html: Markup


class Diff(NamedTuple):
    path: str
    change: str
    added: int
    removed: int
    lines: list[Line]
    is_cut: bool


def shown(changes: Sequence[FileChange], base: Bundle, head: Bundle) -> list[Diff]:
    """The colours come from the whole files, since a hunk may begin inside a string."""
    changed = {change.path for change in changes}
    old, new = (_highlighted(bundle, changed) for bundle in (base, head))
    found, room = [], _MAX_LINES
    for change in changes:
        rows = (change.diff or "").split("\n")[:-1]
        old_path = rows[0].removeprefix("--- a/") if rows else ""
        rows = rows[2:]
        lines = list(islice(_lines(rows, old.get(old_path, ()), new.get(change.path, ())), room))
        room -= len(lines)
        added, removed = (sum(row.startswith(sign) for row in rows) for sign in "+-")
        is_cut = change.diff is None or len(lines) < len(rows)
        found.append(Diff(change.path, change.change, added, removed, lines, is_cut))
    return found


def _highlighted(bundle: Bundle, paths: set[str]) -> dict[str, Sequence[Markup]]:
    """A lone file is compared whatever its name. The last line of a file that was cut may be a part."""
    listings = Listings(file for file in bundle.files if file.path in paths or len(bundle.files) == 1)
    return {one.path: one.lines[:-1] if one.is_cut else one.lines for one in listings.files}


def _lines(rows: Sequence[str], old: Sequence[Markup], new: Sequence[Markup]) -> Iterator[Line]:
    before = after = 0
    for row in rows:
        sign = row[:1]
        if sign not in ("+", "-", " "):
            if hunk := _HUNK.match(row):
                before, after = int(hunk[1]), int(hunk[2])
            yield Line("@", None, None, escape(row))
            continue
        source, number = (old, before) if sign == "-" else (new, after)
        html = source[number - 1] if 0 < number <= len(source) else escape(row[1:])
        yield Line(sign, None if sign == "+" else before, None if sign == "-" else after, html)
        before, after = before + (sign != "+"), after + (sign != "-")
