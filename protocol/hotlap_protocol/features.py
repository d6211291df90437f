"""What a worker must understand to judge a problem. It names its features in its hello.

A feature is a manifest key such as `tolerance.nan`, a value such as `interface=kernelbench`, or a function
of reference.py such as `normalize()`. So a new manifest key needs no entry here. A worker also names its
timing methods.
"""

import ast
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any, get_args

from pydantic import BaseModel

from hotlap_protocol import syntax
from hotlap_protocol.problem import Case, Limits, Manifest, Sampling, Tolerance
from hotlap_protocol.report import TIMING_METHODS

CHECKS = "checks"
"""The worker can check a problem."""
HOOKS = ("normalize", "check", "cpu_baseline")
"""The optional functions of a reference.py in our own format."""

_SECTIONS: dict[type[BaseModel], str] = {
    Manifest: "",
    Case: "case.",
    Tolerance: "tolerance.",
    Limits: "limits.",
    Sampling: "sampling.",
}
FIRST_KEYS = frozenset(
    """format slug title interface hardware score tolerance tests benchmarks secret limits sampling
    tolerance.atol tolerance.rtol case.params case.device case.bytes limits.compile_seconds
    limits.prepare_seconds limits.test_seconds limits.benchmark_seconds limits.check_seconds limits.memory_mb
    limits.disk_mb limits.output_mb limits.processes sampling.min_samples sampling.precision
    sampling.budget_seconds""".split()  # noqa: SIM905
)
"""What a worker of the first release reads. It refuses any other key."""
COMMON_KEYS = FIRST_KEYS | {"solve", "limits.build_seconds"}
"""What every later worker reads."""
_LEFT_TO_THE_SITE = {"unit", "case.operations", "held_out"}
_COMMON_INTERFACES = ("hotlap", "gpumode")


def known_features() -> tuple[str, ...]:
    """Those of this release."""
    keys = {prefix + name for model, prefix in _SECTIONS.items() for name in model.model_fields}
    interfaces = set(get_args(Manifest.model_fields["interface"].annotation)).difference(_COMMON_INTERFACES)
    return (
        CHECKS,
        *sorted(keys - COMMON_KEYS),
        *(f"interface={name}" for name in sorted(interfaces)),
        *(f"{name}()" for name in HOOKS),
        *map(timing_feature, TIMING_METHODS.values()),
    )


def timing_feature(method: str) -> str:
    return f"timing={method}"


def features_of(manifest: Manifest, reference: bytes) -> tuple[str, ...]:
    """Those without which a worker would judge this problem wrongly, or not at all."""
    used = set(_keys_set(manifest)) - COMMON_KEYS - _LEFT_TO_THE_SITE
    if manifest.interface not in _COMMON_INTERFACES:
        used.add(f"interface={manifest.interface}")
    if manifest.interface == "hotlap":
        used.update(f"{name}()" for name in hooks_in(reference))
    return tuple(sorted(used))


def only_keys(value: object, keys: Collection[str]) -> Any:
    """Pydantic's `include` for a manifest, or a part of one, that is to keep only these keys."""
    if isinstance(value, BaseModel):
        prefix = _SECTIONS[type(value)]
        return {name: only_keys(item, keys) for name, item in value if prefix + name in keys}
    if isinstance(value, dict | tuple) and value:
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {key: only_keys(item, keys) if isinstance(item, BaseModel) else True for key, item in items}
    return True


@lru_cache(maxsize=256)
def hooks_in(reference: bytes) -> frozenset[str]:
    """The source is parsed, and never run."""
    try:
        return frozenset(_names_bound(syntax.parse(reference))).intersection(HOOKS)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return frozenset()


def _names_bound(node: ast.AST) -> Iterator[str]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield child.name
        elif isinstance(child, ast.alias):
            yield from HOOKS if child.name == "*" else (child.asname or child.name,)
        elif isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
            yield child.id
        else:
            yield from _names_bound(child)


def _keys_set(value: object) -> Iterator[str]:
    if isinstance(value, BaseModel):
        for name, item in value:
            if item != type(value).model_fields[name].default:
                yield _SECTIONS[type(value)] + name
                yield from _keys_set(item)
    elif isinstance(value, dict | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _keys_set(item)
