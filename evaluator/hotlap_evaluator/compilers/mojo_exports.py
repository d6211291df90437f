"""The functions of a Mojo library. The compiler lists no types, so they are read from the source."""

import re
from collections.abc import Iterator
from pathlib import Path

from hotlap_evaluator.compilers.brackets import split_list
from hotlap_evaluator.compilers.exports import STREAM_TYPE, Exports, Function, Slot

_NOT_CODE = re.compile(r'"""(?s:.*?)"""|#.*')
_ALIAS = re.compile(r"^comptime\s+(\w+)\s*=\s*(\w+(?:\[(?:[^\[\]]|\[[^\[\]]*\])*\])?)", re.MULTILINE)
_EXPORT = re.compile(
    r'^@export\b(?:\(\s*"(?P<symbol>\w+)")?.*\n(?:@.*\n)*def\s+(?P<name>\w+)\s*\((?P<parameters>[^()]*)\)'
    r"[^:]*?(?:->(?P<result>[^:]+))?:",
    re.MULTILINE,
)
_POINTER = re.compile(r"\w*Pointer\b(?:\[(.*)\])?")
_SCALAR = re.compile(r"Scalar\[\s*DType\.(\w+)\s*\]")
_DTYPE = re.compile(r"u?int(?:8|16|32|64)|float(?:16|32|64)|bfloat16|bool")
_OTHER_NAMES = {"int": "int64", "uint": "uint64", "c_int": "int32", "c_float": "float32", "nonetype": "void"}
_GPU_RUNTIME = "AsyncRT_DeviceContext_"


def read_exports(source: Path, library: Path) -> Exports:
    from elftools.elf.elffile import ELFFile  # a runner that only loads need not import this
    from elftools.elf.sections import SymbolTableSection

    with library.open("rb") as file:
        table = ELFFile(file).get_section_by_name(".dynsym")
        assert isinstance(table, SymbolTableSection)
        symbols = list(table.iter_symbols())
    defined = [each.name for each in symbols if each["st_shndx"] != "SHN_UNDEF"]
    described = {function.symbol: function for function in exported_functions(source)}
    return Exports(
        functions=tuple(described.get(name) or Function(name=name, symbol=name) for name in defined),
        reaches_gpu=any(each.name.startswith((_GPU_RUNTIME, "cu", "dlopen")) for each in symbols),
    )


def exported_functions(source: Path) -> Iterator[Function]:
    """One with a parameter whose type is not plain has no types at all, and takes what it is given."""
    text = _NOT_CODE.sub(lambda found: "\n" * found[0].count("\n"), source.read_text(errors="replace"))
    aliases = dict(_ALIAS.findall(text))
    for found in _EXPORT.finditer(text):
        declared = (each.partition(":") for each in split_list(found["parameters"]))
        slots = tuple(_slot(name.strip(), written.strip(), aliases) for name, _, written in declared)
        plain = all(slot.name.isidentifier() and (slot.pointer or slot.type) for slot in slots)
        result = _slot("", (found["result"] or "NoneType").strip(), aliases)
        line = text.count("\n", 0, found.start("name")) + 1
        name = found["symbol"] or found["name"]
        yield Function(
            name=name,
            symbol=name,
            place=f"{source}:{line}",
            parameters=slots if plain else None,
            result=result,
        )


def _slot(name: str, written: str, aliases: dict[str, str]) -> Slot:
    text = " ".join(written.split())
    meant = " ".join(aliases.get(text, text).split())
    if pointer := _POINTER.fullmatch(meant):
        target = next((each for each in split_list(pointer[1] or "") if "=" not in each), "")
        dtype = "void" if "Opaque" in meant.partition("[")[0] else _dtype(aliases.get(target, target))
        return Slot(name=name, text=text, type=dtype, pointer=True)
    dtype = _dtype(meant)
    if name == "stream" and dtype in ("int64", "uint64"):  # Mojo's pointers cannot be null, and a stream can
        return Slot(name=name, text=text, type=STREAM_TYPE, pointer=True)
    return Slot(name=name, text=text, type=dtype)


def _dtype(text: str) -> str | None:
    name = (found[1] if (found := _SCALAR.fullmatch(text.strip())) else text.strip()).lower()
    return name if _DTYPE.fullmatch(name) else _OTHER_NAMES.get(name)
