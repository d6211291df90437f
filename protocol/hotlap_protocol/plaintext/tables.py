"""Lines and tables, as a channel with a fixed-width font shows them."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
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


def as_text(parts: Iterable[Line | Table], style: Callable[[str, str], str] | None = None) -> str:
    """`style` takes a text and its tone, unless that is plain."""

    def styled(text: str, source: object) -> str:
        return (
            style(text, source.tone)
            if style and isinstance(source, Line) and source.tone != "plain"
            else text
        )

    return "\n".join(
        styled(printable(part.text), part) if isinstance(part, Line) else _table(part, styled)
        for part in parts
    )


def cell_text(cell: object) -> str:
    text = "" if cell is None else cell.text if isinstance(cell, Line) else str(cell)
    return " ".join(printable(text).split())


def _table(table: Table, styled: Callable[[str, object], str]) -> str:
    lines: list[Sequence[object]] = [table.titles, *table.rows]
    widths = [max(_width(cell_text(cell)) for cell in column) for column in zip(*lines, strict=True)]

    def padded(cell: object, title: str, width: int) -> str:
        text = cell_text(cell)
        gap = " " * (width - _width(text))
        return gap + styled(text, cell) if title in table.figures else styled(text, cell) + gap

    return "\n".join("  ".join(map(padded, line, table.titles, widths)).rstrip() for line in lines)


def _width(text: str) -> int:
    shown = (character for character in text if unicodedata.category(character) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in shown)
