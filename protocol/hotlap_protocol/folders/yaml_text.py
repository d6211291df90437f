"""YAML as it is pasted and typed, parsed within bounds."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from hotlap_protocol.config.errors import shown
from hotlap_protocol.folders.errors import ProblemError

MAX_CHARACTERS = 100_000
MAX_VALUES = 100_000
MAX_DEPTH = 32
_MAX_REPEATED_CHARACTERS = 8 * MAX_CHARACTERS
_TAB_WIDTHS = (4, 2, 8)
_FENCE = re.compile(r"^(?:```|~~~)[ \w]*$", re.MULTILINE)
_DASH = re.compile("^([ \t]*)[\u2013\u2014\u2022](?= )", re.MULTILINE)
_SPACES = {**dict.fromkeys(map(ord, "\u00a0\u2009\u202f\u3000"), " "), 0x200B: ""}
_QUOTED = re.compile(
    r"(?P<before>^[ \t]*|[-:][ \t]+|[\[{,][ \t]*)"
    r"""(?:"(?:[^"\\\n]|\\.){0,500}"|'[^'\n]{0,500}'"""
    "|[\u201c\u201e\u2018](?P<curly>[^\u201c\u201d\u2018\n]{0,500}?)[\u201d\u201c\u2019]"
    r"(?=[ \t]{0,40}(?:[,:\]}#]|$)))",
    re.MULTILINE,
)
_HINTS = {
    r"^\s*(?://|;)": "Start a comment with #.",
    r"^[\s-]*\w+\s*=": "Write key: value.",
    r"^[\s-]*\w+(?::\S|\uff1a)": "Write a plain colon and a space after the key.",
    r"^[^{\[]*: [^{\[]*: |: [*@`%]": "Put text that holds ': ', or starts with one of * @ ` %, in quotes.",
}
_BRACKET_HINT = "Close each [ and {, and put commas between the values."
_INDENT_HINT = "Write `key: value` lines, and indent the keys of one level alike."


class _Loader(yaml.SafeLoader):
    """YAML 1.1 reads `1e-5` as text, which nobody means."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
)


def load_yaml(text: str, where: str) -> dict[str, Any]:
    """With the meanings that PyYAML gives, for files that were written for other programs."""
    root = _mapping(_compose(text, where, [text]), where)
    try:
        content: dict[str, Any] = _Loader("").construct_document(root)
    except (yaml.YAMLError, ValueError) as error:
        raise _syntax_error(error, text, where) from error
    return content


def compose_typed(text: str, where: str) -> yaml.MappingNode:
    """The nodes, after undoing what chats and word processors do to text. Lines keep their numbers."""
    return _mapping(_compose(text, where, _repaired_texts(text)), where)


def _repaired_texts(text: str) -> Iterator[str]:
    text = _DASH.sub(r"\1-", _FENCE.sub("", text.translate(_SPACES)))
    yield (text := _QUOTED.sub(_with_straight_quotes, text))
    if "\t" in text:
        yield from map(text.expandtabs, _TAB_WIDTHS)


def _with_straight_quotes(quoted: re.Match[str]) -> str:
    if quoted["curly"] is None:
        return quoted[0]
    return "{}'{}'".format(quoted["before"], quoted["curly"].replace("'", "''"))


def _compose(text: str, where: str, readings: Iterator[str] | list[str]) -> list[yaml.Node]:
    """The documents of the first reading that parses."""
    if len(text) > MAX_CHARACTERS:
        raise ProblemError(f"{where} is longer than {MAX_CHARACTERS:,} characters. Shorten it.")
    errors: list[Exception] = []
    for reading in readings:
        try:
            return [node for node in yaml.compose_all(reading, _Loader) if node.value != ""]
        except RecursionError as error:
            raise _too_deep(where) from error
        except (yaml.YAMLError, ValueError, OverflowError) as error:
            errors.append(error)
    raise _syntax_error(max(reversed(errors), key=_line_of), text, where)


def _mapping(documents: list[yaml.Node], where: str) -> yaml.MappingNode:
    if len(documents) > 1:
        line = documents[1].start_mark.line + 1
        raise ProblemError(f"{where}:{line}: a second document starts here. Remove the --- above it.")
    if not documents or not isinstance(documents[0], yaml.MappingNode):
        raise ProblemError(f"{where} must hold `key: value` lines.")
    _check_size(documents[0], where)
    return documents[0]


def _check_size(root: yaml.Node, where: str) -> None:
    """A few aliases can stand for billions of values."""
    waiting = [(root, 0)]
    values = characters = 0
    while waiting:
        node, depth = waiting.pop()
        if isinstance(node, yaml.ScalarNode):
            characters += len(node.value)
        else:
            pairs = isinstance(node, yaml.MappingNode)
            children = [child for pair in node.value for child in pair] if pairs else node.value
            waiting += [(child, depth + 1) for child in children]
            values += len(children)
        if depth > MAX_DEPTH:
            raise _too_deep(where)
        if values > MAX_VALUES or characters > _MAX_REPEATED_CHARACTERS:
            raise ProblemError(f"{where} is too large, counting what its aliases repeat. Shorten it.")


def _too_deep(where: str) -> ProblemError:
    return ProblemError(f"{where} nests more than {MAX_DEPTH} levels deep. Flatten it.")


def _line_of(error: Exception) -> int:
    """Counted from 1, or 0 if it is not known."""
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return 0
    # What was left open is noticed only on a later line.
    left_open = re.search("flow (seq|map)|quoted scalar|simple key", error.context or "")
    return ((left_open and error.context_mark) or error.problem_mark).line + 1


def _syntax_error(error: Exception, text: str, where: str) -> ProblemError:
    number = _line_of(error)
    if not isinstance(error, yaml.MarkedYAMLError) or not number:
        return ProblemError(f"{where} is not valid YAML: {str(error).splitlines()[0][:200]}.")
    line = ""
    with suppress(IndexError):
        line = text.splitlines()[number - 1].strip()[:200]
    fallback = _BRACKET_HINT if "flow" in (error.context or "") else _INDENT_HINT
    if "quoted" in (error.context or ""):
        fallback = "Close the quotes, and use single ones around a backslash."
    hint = next((hint for sign, hint in _HINTS.items() if re.search(sign, line)), fallback)
    problem = (error.problem or "")[:200]
    return ProblemError(f"{where}:{number}: not valid YAML: {problem}. The line is {shown(line)}. {hint}")
