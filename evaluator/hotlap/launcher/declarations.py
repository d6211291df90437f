"""Finds the names of kernels and of their parameters in preprocessed CUDA C++. No compiled form has them."""

import re
from collections.abc import Iterator
from pathlib import Path

from hotlap.launcher.cxx import last_name
from hotlap.launcher.signatures import Signature
from hotlap_evaluator.compilers.brackets import split_list

Declaration = tuple[str, tuple[str, ...]]

_LINE_MARKER = re.compile(r'^# \d+ "(.*)".*$', re.MULTILINE)
_GROUP = re.compile(r"(\w*)\s*\(")
_BRACKET = re.compile(r"[()]")
_NOT_NAMES = {"__attribute__", "alignas", "alignof", "decltype", "sizeof"}
_TRIMMINGS = re.compile(
    r"__attribute__\s*\(\(.*?\)\)|\[[^\]]*\]+|\b(?:const|volatile|struct|typename|__restrict(?:__)?)\b",
    re.DOTALL,
)
_NAME = re.compile(r"\(\s*[*&]\s*(\w+)\s*\)|[\w>*&.]\s*(?<![\w:])(\w+)\s*$")
_TYPE_WORDS = {"char", "short", "int", "long", "double"}


def declarations(preprocessed: str, folder: Path) -> Iterator[Declaration]:
    """Those in the files under `folder`. A parameter with no name has an empty one."""
    parts = _LINE_MARKER.split(preprocessed)[1:]
    own = "".join(
        text for file, text in zip(parts[::2], parts[1::2], strict=True) if Path(file).is_relative_to(folder)
    )
    for rest in re.split(r"__attribute__\s*\(\(\s*global\s*\)\)", own)[1:]:
        end = 0
        while found := _GROUP.search(rest, end):
            end = _closing(rest, found.end())
            if found[1] not in _NOT_NAMES:
                if found[1]:  # or else it is an instantiation, such as `add<float>(`
                    listed = split_list(rest[found.end() : end])
                    yield found[1], tuple(_name(each) for each in listed if each != "void")
                break


def with_names(kernel: Signature, declared: list[Declaration]) -> Signature:
    """Unchanged if overloads of the same length disagree."""
    fitting = {
        names
        for name, names in declared
        if name == last_name(kernel.name) and len(names) == len(kernel.parameters) and any(names)
    }
    if len(fitting) != 1:
        return kernel
    named = zip(kernel.parameters, fitting.pop(), strict=True)
    parameters = tuple(each.model_copy(update={"name": name or each.name}) for each, name in named)
    return kernel.model_copy(update={"parameters": parameters})


def _closing(text: str, start: int) -> int:
    depth = 1
    for bracket in _BRACKET.finditer(text, start):
        depth += 1 if bracket[0] == "(" else -1
        if not depth:
            return bracket.start()
    return len(text)


def _name(parameter: str) -> str:
    found = _NAME.search(_TRIMMINGS.sub(" ", re.sub(r"=[^>]*$", "", parameter)))
    name = (found[1] or found[2]) if found else ""
    return "" if name in _TYPE_WORDS else name
