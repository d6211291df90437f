"""What a log line is about, as fields beside its message. The site and the workers use the same names."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Fields = dict[str, object]

_KEY = "hotlap_fields"
current: ContextVar[Fields | None] = ContextVar("log_fields", default=None)
"""For every line of this thread or task. A new thread starts with none."""


@contextmanager
def about(**values: object) -> Iterator[None]:
    """Every line that this thread or task logs meanwhile carries these."""
    token = current.set((current.get() or {}) | values)
    try:
        yield
    finally:
        current.reset(token)


def fields(**values: object) -> dict[str, Fields]:
    """For one line: `log.info("...", extra=fields(submission_id=7))`."""
    return {_KEY: values}


def fields_of(record: logging.LogRecord) -> Fields:
    """Call it where the line was logged. A field that is None is left out."""
    merged: Fields = (current.get() or {}) | getattr(record, _KEY, {})
    return {name: value for name, value in merged.items() if value is not None}
