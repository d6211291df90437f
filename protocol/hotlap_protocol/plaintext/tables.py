"""Lines and tables, as a channel with a fixed-width font shows them."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from hotlap_protocol.text import printable


class Line(NamedTuple):
    text: str
    tone: Literal["plain", "faint", "title", "good", "warning", "bad"] = "plain"


class Table(NamedTuple):
    titles: Sequence[str]
    rows: Sequence[Sequence[object]]
    """A cell may be a `Line`, for its tone. None is an empty one."""
    figures: Sequence[str] = ()
    """The titles of the columns that are set to the right."""


def as_text(parts: Iterable[Line | Table]) -> str:
    return "\n".join(printable(part.text) if isinstance(part, Line) else _table(part) for part in parts)


def cell_text(cell: object) -> str:
    text = "" if cell is None else cell.text if isinstance(cell, Line) else str(cell)
    return " ".join(printable(text).split())


def _table(table: Table) -> str:
    lines = [list(table.titles), *([cell_text(cell) for cell in row] for row in table.rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]

    def padded(cell: str, title: str, width: int) -> str:
        gap = " " * (width - _width(cell))
        return gap + cell if title in table.figures else cell + gap

    return "\n".join("  ".join(map(padded, line, table.titles, widths)).rstrip() for line in lines)


def _width(text: str) -> int:
    shown = (character for character in text if unicodedata.category(character) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in shown)
