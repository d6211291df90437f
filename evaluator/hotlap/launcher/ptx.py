"""Adds what PTX says of a kernel's parameters."""

import re

from hotlap.launcher.signatures import Kind, Parameter, Signature

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_ENTRY = re.compile(r"\.entry\s+([\w$]+)\s*\(([^)]*)\)")
_TYPE = re.compile(r"\.([busf])\d+\b")
_KINDS: dict[str, Kind] = {"u": "integer", "s": "integer", "f": "float", "b": "unknown"}


def with_ptx_types(kernels: list[Signature], ptx: str) -> list[Signature]:
    entries = dict(_ENTRY.findall(_COMMENT.sub("", ptx)))
    return [_typed(kernel, entries.get(kernel.symbol, "").split(",")) for kernel in kernels]


def _typed(kernel: Signature, declarations: list[str]) -> Signature:
    if len(declarations) != len(kernel.parameters):
        return kernel
    return kernel.model_copy(update={"parameters": tuple(map(_parameter, kernel.parameters, declarations))})


def _parameter(parameter: Parameter, declaration: str) -> Parameter:
    found = _TYPE.search(declaration)
    if "[" in declaration or found is None:
        return parameter.model_copy(update={"kind": "struct"})
    kind = "pointer" if ".ptr" in declaration else _KINDS[found[1]]
    element = f"f{8 * parameter.size}" if kind == "float" else None
    return parameter.model_copy(update={"kind": kind, "element": element, "text": found[0]})
