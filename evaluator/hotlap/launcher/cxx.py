"""Adds what a mangled C++ name says of a kernel."""

import ctypes
import re
from collections.abc import Callable, Sequence
from functools import cache

from hotlap.launcher.elements import BY_SPELLING
from hotlap.launcher.signatures import Parameter, Signature
from hotlap_evaluator.compilers.brackets import split_list

_QUALIFIER = re.compile(r"\s*\b(?:const|volatile|restrict|__restrict__)\b")
_VECTOR = re.compile(r"u?(char|short|int|long|longlong|float|double)([124])(?:_(?:16|32)a)?")
_PAIRS = {"__half2": 4, "__nv_bfloat162": 4}
_WIDEST_LOAD = 16


def with_cxx_types(kernel: Signature, prototypes: Sequence[str] = ()) -> Signature:
    """`prototypes` are the names that the file's `extern "C"` kernels would have had in C++."""
    if (text := demangle(kernel.symbol)) is None:
        texts = [text for text in map(demangle, prototypes) if text]
        text = next((text for text in texts if last_name(_parts(text)[0]) == kernel.symbol), None)
    if text is None:
        return kernel
    name, template_arguments, types = _parts(text)
    parameters = kernel.parameters
    if len(types) == len(parameters):
        parameters = tuple(map(_parameter, parameters, types))
    return kernel.model_copy(
        update={"name": name, "template_arguments": template_arguments, "parameters": parameters}
    )


def last_name(name: str) -> str:
    return name.rpartition("::")[2]


def demangle(symbol: str) -> str | None:
    if not symbol.startswith("_Z"):
        return None
    result = _demangler()(symbol.encode(), None, None, None)
    if not result:
        return None
    try:
        return ctypes.string_at(result).decode(errors="replace")
    finally:
        ctypes.CDLL(None).free(ctypes.c_void_p(result))


@cache
def _demangler() -> Callable[..., int | None]:
    function = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    function.restype = ctypes.c_void_p
    return function


def _parts(text: str) -> tuple[str, tuple[str, ...] | None, list[str]]:
    """Read from the right, since a template's result type may hold any expression."""
    head, types = _last_group(text.replace("(anonymous namespace)::", ""), "(", ")")
    head, arguments = _last_group(head, "<", ">")
    template_arguments = None if arguments is None else tuple(split_list(arguments))
    return head.rpartition(" ")[2], template_arguments, split_list(types or "")


def _last_group(text: str, opening: str, closing: str) -> tuple[str, str | None]:
    depth = 0
    for place in reversed(range(len(text) if text.endswith(closing) else 0)):
        depth += (text[place] == closing) - (text[place] == opening)
        if not depth:
            return text[:place], text[place + 1 : -1]
    return text, None


def _parameter(parameter: Parameter, text: str) -> Parameter:
    plain = _QUALIFIER.sub("", text).strip()
    element = BY_SPELLING.get(plain.removesuffix("*"))
    known: dict[str, object] = {"text": text}
    if plain.endswith(("*", "&")) or " (*)" in plain.rpartition(">")[2]:
        alignment = element.size if element else _vector_alignment(plain.removesuffix("*"))
        known |= {"kind": "pointer", "element": element and element.name, "alignment": alignment}
    elif element:
        known |= {"kind": "float" if element.floating else "integer", "element": element.name}
    return parameter.model_copy(update=known)


def _vector_alignment(name: str) -> int:
    """Such types serve to load any elements in bulk, so only their alignment is held against a tensor."""
    if found := _VECTOR.fullmatch(name):
        return min(BY_SPELLING[found[1].replace("longlong", "long")].size * int(found[2]), _WIDEST_LOAD)
    return _PAIRS.get(name, 1)
