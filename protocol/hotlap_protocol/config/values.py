"""The kinds of value in `hotlap.toml`. Each refusal is a sentence that gives the fix."""

import keyword
import math
import re
import shlex
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from hotlap_protocol.base import Text
from hotlap_protocol.config.errors import shown
from hotlap_protocol.config.expressions import parse

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
_RESERVED = ("data", "true", "false")
_WORDS = re.compile(r"[A-Za-z0-9_.:+-]+(?: [A-Za-z0-9_.:+-]+)*")
"""nvcc splits a definition at commas, and hands it to a shell."""
_LONGEST_VALUE = 100


def _name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError("a name has up to 64 letters, digits and underscores, and starts with no digit")
    if keyword.iskeyword(name) or name in _RESERVED:
        raise ValueError(f"{name} has another meaning in expressions. Rename it")
    return name


def _number(value: float) -> float:
    if not (math.isfinite(value) if isinstance(value, float) else -(2**63) <= value < 2**64):
        raise ValueError(f"{shown(value)} is out of range. Use a finite number that fits 64 bits")
    return value


def _value(value: object) -> object:
    if isinstance(value, int | float):
        return _number(value)
    if not isinstance(value, str):
        where = ". Values to try belong under [tune.space], in one list" if isinstance(value, list) else ""
        raise ValueError(f"use a number, true, false or text, not {shown(value)}{where}")
    if len(value) > _LONGEST_VALUE or not _WORDS.fullmatch(value):
        raise ValueError(
            f"{shown(value)} cannot be given to a compiler. Use 1 to {_LONGEST_VALUE} letters, digits, "
            "single spaces and _ . : + -, and write several values as a list, such as [64, 128]"
        )
    return value


def _expression(text: object) -> str:
    if not isinstance(text, str):
        raise ValueError(f'use an expression in quotes, such as "BLOCK * 2", not {shown(text)}')
    try:
        parse(text)
    except ValueError as error:
        raise ValueError(f"{shown(text)}: {error}") from error
    return text


def _count(value: object) -> object:
    if isinstance(value, str):
        return _expression(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or _number(value) % 1 or value < 0:
        raise ValueError(f"use a whole number from 0 up, or an expression in quotes, not {shown(value)}")
    return int(value)


def _argument(value: object) -> object:
    return _number(value) if isinstance(value, int | float) else _expression(value)


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple | dict) else [value]


def _flags(value: object) -> object:
    return shlex.split(value) if isinstance(value, str) else value


def _choices(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values:
        raise ValueError("list at least one value to try")
    return tuple({(type(value), value): value for value in values}.values())


OneOrMore = BeforeValidator(_listed)
Name = Annotated[str, AfterValidator(_name)]
SafeValue = Annotated[bool | int | float | str, BeforeValidator(_value)]
Choices = Annotated[tuple[SafeValue, ...], OneOrMore, AfterValidator(_choices)]
Flags = Annotated[tuple[Text, ...], BeforeValidator(_flags)]
ExpressionText = Annotated[str, BeforeValidator(_expression)]
Expression = Annotated[int | str, BeforeValidator(_count)]
"""A number, or arithmetic over the parameters and the case's numbers, such as `cdiv(n, BLOCK)`."""
Argument = Annotated[bool | int | float | str, BeforeValidator(_argument)]
