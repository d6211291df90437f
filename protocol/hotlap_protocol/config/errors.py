"""Words for mistakes in `hotlap.toml`, which name the key and the fix."""

import difflib
import re
from collections.abc import Iterable

CONFIG_NAME = "hotlap.toml"
_HINTS = {
    "[\u2018\u2019\u201c\u201d]": 'Use straight quotes (").',
    "[\u00a0\u200b\u202f\u3000]": "It holds a special space. Type plain spaces.",
    r"\b(?:True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"^\s*(?://|;)": "Start a comment with #.",
    "^```": "Remove the lines of backticks around the file.",
    r"^\s*[\w.-]+\s*:": "Write key = value.",
    r"=\s*(?:\(|range\()": "Write a list in square brackets, such as [64, 128].",
    r"=.*[\d\"];": "Put commas between values, and nothing at the end of a line.",
    r"=\s*\d+\s*,": "Write a list in square brackets, and a number without commas.",
    r"=[\s\[\d,]*(?!true\b|false\b)(?:[A-Za-z*]|-[-A-Za-z])": "Put text and expressions in quotes.",
}


class ConfigError(ValueError):
    """The text names the key, and is for the person who wrote the file."""


def shown(value: object) -> str:
    if isinstance(value, dict | list | tuple):
        return "a table" if isinstance(value, dict) else "a list"
    if isinstance(value, int) and value.bit_length() > 256:
        return "this number"
    text = repr(value) if isinstance(value, str) else str(value).lower()
    return text if len(text) <= 120 else f"{text[:117]}..."


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of `known`, or else all of them."""
    names = list(known)
    if word.lower() in (by_lower := {name.lower(): name for name in names}):
        return f"Did you mean {by_lower[word.lower()]}?"
    if nearest := difflib.get_close_matches(word[:100].lower(), by_lower, 1):
        return f"Did you mean {by_lower[nearest[0]]}?"
    return f"Use one of: {', '.join(names)}." if names else "There is none to use here."


def syntax_error(text: str, error: Exception) -> ConfigError:
    """TOML's own complaint, with the line and what people usually mean by it."""
    message = f"{CONFIG_NAME} is not valid TOML: {str(error)[:200]}."
    if place := re.search(r"\(at line (\d+), column \d+\)$", str(error)):
        line = text.split("\n")[int(place[1]) - 1].strip()[:200]
        message += f" The line is {shown(line)}."
        if str(error).startswith(("Cannot overwrite", "Cannot declare")):
            return ConfigError(f"{message} Give each key and table once.")
        message += next((f" {hint}" for sign, hint in _HINTS.items() if re.search(sign, line)), "")
    return ConfigError(message)
