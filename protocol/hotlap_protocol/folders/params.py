"""A case's params. Only the annotations of `generate_input` can say which of them are numbers."""

import ast
import re
from collections.abc import Mapping

from pydantic import JsonValue

from hotlap_protocol.config.expressions import parse
from hotlap_protocol.folders.entries import Entry, EntryError
from hotlap_protocol.folders.numbers import GROUPED, as_python, literal, number

_NUMERIC = ("int", "float")
_BOOLEANS = {
    spell(word): truth
    for truth, words in ((True, ("true", "yes", "on")), (False, ("false", "no", "off")))
    for word in words
    for spell in (str.lower, str.title, str.upper)
}
_LIKE_A_LABEL = re.compile(r"[\w.]+(?:[-/][\w.]+)+")  # 2-3, 1/2, m-n, 2026-01-31
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|nan)", re.IGNORECASE)
_WRITTEN_IN_FULL = 1e16  # by `repr`, so a float below this that has an exponent was typed so


def read_params(entries: Mapping[str, Entry], types: Mapping[str, str]) -> dict[str, JsonValue]:
    """Arithmetic may use the params before it, and any that are plain numbers."""
    numbers = {name: literal(each.value) for name, each in entries.items() if isinstance(each.value, str)}
    known: dict[str, JsonValue] = {name: value for name, value in numbers.items() if value is not None}
    for name, entry in entries.items():
        known[name] = _value(entry, types.get(name), known)
    return {name: known[name] for name in entries}


def _value(entry: Entry, kind: str | None, known: Mapping[str, JsonValue]) -> JsonValue:
    if isinstance(entry.value, dict):
        return {name: _value(item, None, known) for name, item in entry.value.items()}
    if isinstance(entry.value, list):
        return [_value(item, None, known) for item in entry.value]
    text = entry.value
    if entry.is_empty:
        return None
    if kind == "str" or (entry.quoted and (kind not in _NUMERIC or literal(text) is None)):
        return text
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    if _NOT_FINITE.fullmatch(text):
        raise EntryError(entry, "a param must be finite. Write it as text, and convert it in generate_input.")
    if re.fullmatch(r"0\d+", text):
        fix = "Drop the zeros in front, group digits as in 10_000, or put it in quotes if it is text."
        raise EntryError(entry, f"{entry.shown} is ambiguous. {fix}")
    if kind not in _NUMERIC and not _is_number(text, known):
        return text
    value = number(entry, known)
    whole = isinstance(value, float) and value.is_integer() and abs(value) < _WRITTEN_IN_FULL
    return int(value) if kind == "int" and whole and "e" in text.lower() else value


def _is_number(text: str, known: Mapping[str, JsonValue]) -> bool:
    if literal(text) is not None:
        return True
    if GROUPED.fullmatch(text):
        return bool(re.search("[, ]0", text))  # 128,256 may be a pair
    try:
        formula = parse(as_python(text))
    except ValueError:
        return False
    computes = isinstance(formula.tree, ast.BinOp | ast.Call) and not formula.has_attributes
    on_numbers = all(isinstance(known.get(name), int | float | list) for name in formula.names)
    return computes and on_numbers and not _LIKE_A_LABEL.fullmatch(text)
