"""The values of a manifest as they were typed, each with its line. What they mean depends on their key."""

import re
from dataclasses import dataclass, replace

import yaml

from hotlap_protocol.base import printable
from hotlap_protocol.config.errors import shown

_MERGE = "tag:yaml.org,2002:merge"
_TEXT = "tag:yaml.org,2002:str"
_NULLS = ("", "~", "null", "Null", "NULL")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_UNSPACED_PAIR = re.compile(r"(\w+)(?::|\s*=\s*)(\S.*)")


@dataclass(frozen=True)
class Entry:
    key: str
    """Such as `tests[2].params.n`."""
    line: int
    value: "str | list[Entry] | dict[str, Entry]"
    quoted: bool = False

    @property
    def is_empty(self) -> bool:
        return not self.quoted and self.value in _NULLS

    @property
    def shown(self) -> str:
        return "`key: value` lines" if isinstance(self.value, dict) else shown(self.value)


class EntryError(Exception):
    def __init__(self, entry: Entry, fix: str) -> None:
        super().__init__(printable(f"{entry.line}: {entry.key[:200]}: {fix}"))
        self.line = entry.line


def entry_of(node: yaml.Node, key: str = "") -> Entry:
    line = node.start_mark.line + 1
    if isinstance(node, yaml.MappingNode):
        return Entry(key, line, _keyed(node, key))
    if isinstance(node, yaml.SequenceNode):
        return Entry(key, line, [entry_of(item, f"{key}[{index}]") for index, item in enumerate(node.value)])
    assert isinstance(node, yaml.ScalarNode)
    if _UNSTORABLE.search(node.value):
        raise EntryError(Entry(key, line, ""), "it holds an escape that is no character. Remove it.")
    start = node.start_mark
    tagged_as_text = node.tag == _TEXT and (start.buffer or "").startswith("!", start.pointer)
    return Entry(key, line, node.value, quoted=bool(node.style) or tagged_as_text)


def _keyed(node: yaml.MappingNode, parent: str) -> dict[str, Entry]:
    own: dict[str, Entry] = {}
    merged: dict[str, Entry] = {}
    last = ""
    for key_node, value_node in node.value:
        line = key_node.start_mark.line + 1
        if not isinstance(key_node, yaml.ScalarNode):
            raise EntryError(Entry(parent, line, ""), "a key must be a word. Write key: value.")
        if key_node.tag == _MERGE:
            merged = _merged(value_node, parent) | merged
            continue
        name = str(entry_of(key_node, _join(parent, key_node.value)).value)
        entry = replace(entry_of(value_node, _join(parent, name)), line=line)
        if node.flow_style and entry.value == "" and not entry.quoted:
            if last and (whole := _rejoined(own[last], name)):
                own[last] = whole
                continue
            if pair := _UNSPACED_PAIR.fullmatch(name):  # {n:5}
                name, entry = pair[1], Entry(_join(parent, pair[1]), line, pair[2])
        if name in own:
            raise EntryError(entry, f"this key is also on line {own[name].line}. Give it once.")
        own[last := name] = entry
    return merged | own


def _merged(node: yaml.Node, parent: str) -> dict[str, Entry]:
    merged: dict[str, Entry] = {}
    for source in reversed(node.value) if isinstance(node, yaml.SequenceNode) else [node]:
        if not isinstance(source, yaml.MappingNode):
            raise EntryError(entry_of(source, _join(parent, "<<")), "it must name `key: value` lines.")
        merged |= _keyed(source, parent)
    return merged


def _rejoined(before: Entry, rest: str) -> Entry | None:
    """Inside braces YAML ends a value at any comma, also in `10,000` and `max(m, n)`."""
    if not isinstance(before.value, str) or before.quoted or len(before.value) > 500:
        return None
    if re.fullmatch(r"[1-9]\d{0,2}(_\d{3})*", before.value) and re.fullmatch(r"\d{3}", rest):
        return replace(before, value=f"{before.value}_{rest}")
    if before.value.count("(") > before.value.count(")") or (before.value[-1:] + rest[:1]).isdigit():
        return replace(before, value=f"{before.value},{rest}")
    return None


def _join(parent: str, name: str) -> str:
    return f"{parent}.{name[:100]}" if parent else name[:100]
