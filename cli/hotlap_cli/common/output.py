"""Lines and tables on the terminal. A pipe gets the same text with no colours."""

import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import click

from hotlap_protocol.plaintext.tables import Line, Table, as_text

_STYLES: dict[str, dict[str, Any]] = {
    "faint": {"dim": True},
    "title": {"bold": True},
    "good": {"fg": "green"},
    "warning": {"fg": "yellow"},
    "bad": {"fg": "red", "bold": True},
}


def echo(parts: Iterable[Line | Table]) -> None:
    # Left to choose the stream, click would write UTF-8 to an ASCII terminal.
    click.echo(as_text(parts, lambda text, tone: click.style(text, **_STYLES[tone])), sys.stdout)


def table(titles: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> str:
    return as_text([Table(titles, listed)]) if (listed := list(rows)) else empty


def moment(text: str | None) -> str:
    return f"{datetime.fromisoformat(text).astimezone(UTC):%Y-%m-%d %H:%M} UTC" if text else ""
