"""The API's lists as plain text, which a pipe can take too."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from rich.cells import cell_len

from hotlap_protocol.base import printable


def table(titles: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> str:
    lines = [[" ".join(printable("" if cell is None else str(cell)).split()) for cell in row] for row in rows]
    if not lines:
        return empty
    lines.insert(0, list(titles))
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    padded = (
        "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        for line in lines
    )
    return "\n".join(line.rstrip() for line in padded)


def moment(text: str | None) -> str:
    return f"{datetime.fromisoformat(text).astimezone(UTC):%Y-%m-%d %H:%M} UTC" if text else ""
