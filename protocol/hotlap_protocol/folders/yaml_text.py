"""YAML, within bounds."""

import re
from typing import Any

import yaml

from hotlap_protocol.folders.errors import ProblemError

MAX_CHARACTERS = 256_000
MAX_VALUES = 100_000
MAX_DEPTH = 32


class _Loader(yaml.SafeLoader):
    """YAML 1.1 reads `1e-5` as text, which nobody means."""


class _Dumper(yaml.SafeDumper):
    pass


for _kind in (_Loader, _Dumper):
    _kind.add_implicit_resolver(
        "tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
    )


def load_yaml(text: str, where: str) -> dict[str, Any]:
    if len(text) > MAX_CHARACTERS:
        raise ProblemError(f"{where} is longer than {MAX_CHARACTERS:,} characters. Shorten it.")
    try:
        _bound(yaml.compose(text, _Loader), where)
        content = yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise ProblemError(f"{where} is not valid YAML: {error}") from error
    if not isinstance(content, dict):
        raise ProblemError(f"{where} must hold `key: value` lines.")
    return content


def dump_yaml(content: dict[str, Any]) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None)


def _bound(root: yaml.Node | None, where: str) -> None:
    """A few aliases can stand for billions of values."""
    waiting = [(root, 0)]
    for _ in range(MAX_VALUES):
        if not waiting:
            return
        node, depth = waiting.pop()
        if depth > MAX_DEPTH:
            raise ProblemError(f"{where} nests more than {MAX_DEPTH} levels deep.")
        if isinstance(node, yaml.MappingNode):
            waiting += [(child, depth + 1) for pair in node.value for child in pair]
        elif isinstance(node, yaml.SequenceNode):
            waiting += [(child, depth + 1) for child in node.value]
    raise ProblemError(f"{where} holds more than {MAX_VALUES:,} values, counting what its aliases repeat.")
