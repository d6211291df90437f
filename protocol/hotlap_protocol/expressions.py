"""The arithmetic in `hotlap.toml`: launch geometry, arguments and tuning restrictions."""

from collections.abc import Mapping
from typing import Any

from simpleeval import EvalWithCompoundTypes

from hotlap_protocol.config import CONFIG_NAME, ConfigError

_FUNCTIONS = {"cdiv": lambda a, b: -(-a // b), "min": min, "max": max, "len": len}


def evaluate(expression: str | float, names: Mapping[str, object]) -> Any:
    if not isinstance(expression, str):
        return expression
    try:
        return EvalWithCompoundTypes(functions=dict(_FUNCTIONS), names=dict(names)).eval(expression)
    except Exception as error:
        raise ConfigError(f"{CONFIG_NAME}: cannot work out {expression!r}: {error}") from error
