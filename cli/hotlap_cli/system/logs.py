"""How long-running commands write to stderr: as text, or as one JSON object a line.

structlog would replace only the JSON format's ten lines: its text formats are not the one that the docs
promise, and libraries would still log through `logging`.
"""

import json
import logging
import os
import re
import sys
import threading
from collections.abc import Sequence
from datetime import UTC, datetime

import click

from hotlap_cli.system.redaction import Redactor
from hotlap_protocol.log_fields import fields_of
from hotlap_protocol.text import printable

_PACKAGES = ("hotlap_app", "hotlap_cli", "hotlap_evaluator", "hotlap_worker")
_BARE = re.compile(r"[A-Za-z0-9_./:{}@-]+")

logger = logging.getLogger(__name__)


class _Format(logging.Formatter):
    def __init__(self, source: str) -> None:
        super().__init__()
        self._source = source
        self._redact = Redactor(os.environ)

    def _clean(self, text: str) -> str:
        return self._redact(printable(text))

    def _fields(self, record: logging.LogRecord) -> dict[str, object]:
        return {
            name: value if isinstance(value, int | float) else self._clean(str(value))
            for name, value in fields_of(record).items()
        }

    def _traceback(self, record: logging.LogRecord) -> str:
        return self._clean(self.formatException(record.exc_info)) if record.exc_info else ""


class TextFormat(_Format):
    """Only we can begin a line: the fields come before the message, whose further lines are indented."""

    def format(self, record: logging.LogRecord) -> str:
        fields = " ".join(
            f"{name}={value if _BARE.fullmatch(str(value)) else json.dumps(value)}"
            for name, value in self._fields(record).items()
        )
        head = [self.formatTime(record, "%Y-%m-%d %H:%M:%S"), self._source]
        head += [record.levelname] if record.levelno > logging.INFO else []
        head += [f"[{fields}]"] if fields else []
        lines = self._clean(record.getMessage()).splitlines() + self._traceback(record).splitlines()
        return " ".join(head) + ": " + "\n  | ".join(lines)


class JsonFormat(_Format):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "source": self._source,
            "pid": record.process,
            "logger": record.name,
            "message": self._clean(record.getMessage()).rstrip(),
        }
        traceback = {"traceback": self._traceback(record)} if record.exc_info else {}
        return json.dumps(line | self._fields(record) | traceback)


_FORMATS = {"text": TextFormat, "json": JsonFormat}


def log_settings() -> tuple[str, int]:
    """The format and the level that the environment asks for."""
    level = _choice("HOTLAP_LOG_LEVEL", ("info", "debug", "warning", "error"))
    return _choice("HOTLAP_LOG_FORMAT", list(_FORMATS)), logging.getLevelNamesMapping()[level.upper()]


def log_to_stderr(source: str) -> None:
    """Libraries speak from WARNING up. Warnings and uncaught exceptions take the same way."""
    form, level = log_settings()
    handler = logging.StreamHandler()
    handler.setFormatter(_FORMATS[form](source))
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING))
    for package in _PACKAGES:
        logging.getLogger(package).setLevel(level)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # it would print a faulty line's arguments as they are
    sys.excepthook = lambda *error: logger.critical("Hotlap crashed", exc_info=error)
    threading.excepthook = _log_thread_crash


def _log_thread_crash(crash: threading.ExceptHookArgs) -> None:
    if crash.exc_type is not SystemExit:
        name = crash.thread.name if crash.thread else "without a name"
        logger.critical("The thread %s crashed", name, exc_info=crash.exc_value)


def _choice(variable: str, choices: Sequence[str]) -> str:
    """The first is the default."""
    value = os.environ.get(variable, "").strip().lower() or choices[0]
    if value not in choices:
        raise click.ClickException(f"A setting is wrong. {variable}: it must be one of {', '.join(choices)}.")
    return value
