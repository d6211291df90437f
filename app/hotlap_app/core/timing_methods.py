"""The timing method by which this release measures each hardware type."""

from sqlalchemy import ColumnElement, SQLColumnExpression, case

from hotlap_protocol.hardware import CPU, device_kind
from hotlap_protocol.report import TIMING_METHODS


def current_method(hardware: str) -> str:
    return TIMING_METHODS[device_kind(hardware)]


def method_of(hardware: SQLColumnExpression[str]) -> ColumnElement[str]:
    """`current_method`, in SQL."""
    return case((hardware == CPU, TIMING_METHODS["cpu"]), else_=TIMING_METHODS["cuda"])


def by_earlier_method(hardware: str, method: str) -> bool:
    """A report names no method if it never came to a run, as when its build failed."""
    return method not in ("", current_method(hardware))
