"""The API's lists as plain text, which a pipe can take too."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from hotlap_protocol.plaintext.tables import Table, as_text


def table(titles: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> str:
    return as_text([Table(titles, listed)]) if (listed := list(rows)) else empty


def moment(text: str | None) -> str:
    return f"{datetime.fromisoformat(text).astimezone(UTC):%Y-%m-%d %H:%M} UTC" if text else ""
