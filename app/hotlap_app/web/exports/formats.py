"""Rows as the bytes of a file."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal

Format = Literal["csv", "jsonl"]

MEDIA_TYPES: dict[Format, str] = {"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl"}
# Where the comma is the decimal mark, a spreadsheet also starts a cell after a semicolon.
_FORMULA = re.compile(r'(\A|;)(?=[\s"]{0,1000}[-=+@\uff1d\uff0b\uff0d\uff20])')


def csv_lines(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()


def json_lines(rows: Iterable[Mapping[str, Any]]) -> bytes:
    return "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows).encode()


def _cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        value = " ".join(map(str, value))
    return _FORMULA.sub(r"\1'", value) if isinstance(value, str) else value
