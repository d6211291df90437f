"""Reads functions' types from debug information, where macros and typedefs are already worked out."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

from hotlap_evaluator.compilers.exports import STREAM_TYPE, Function, Slot
from hotlap_evaluator.exchange.source import SUBMISSION_FOLDER
from hotlap_protocol.signature import ELEMENT_TYPES

_ENCODINGS = {0x4: "float", 0x5: "int", 0x6: "int", 0x7: "uint", 0x8: "uint"}  # DW_ATE_*
_NAMED_TYPES = {**ELEMENT_TYPES, "_Bool": "bool", "CUstream_st": STREAM_TYPE}
_SEE_THROUGH = {f"DW_TAG_{tag}" for tag in ("typedef", "const_type", "volatile_type", "restrict_type")}
_POINTERS = {"DW_TAG_pointer_type": "*", "DW_TAG_reference_type": "&"}
_KERNEL_STUB = re.compile(r"__device_stub__Z(\d+)(\w+)")  # nvcc's, with the name's length before the name
_Entry = Any


def undefined_symbols(object_file: Path) -> set[str]:
    with ELFFile.load_from_path(str(object_file)) as elf:
        return {symbol.name for symbol in _symbols(elf, ".symtab") if symbol["st_shndx"] == "SHN_UNDEF"}


def read_functions(library: Path) -> list[Function]:
    """Those outside any class or namespace."""
    with ELFFile.load_from_path(str(library)) as elf:
        exported = {
            symbol.name
            for symbol in _symbols(elf, ".dynsym")
            if symbol["st_shndx"] != "SHN_UNDEF" and symbol["st_info"]["type"] in ("STT_FUNC", "STT_LOOS")
        }
        functions = {name: Function(name=name, symbol=name) for name in exported if not name.startswith("_Z")}
        stubs = set()
        for entry in _definitions(elf):
            name = _text(entry, "DW_AT_name")
            symbol = _text(entry, "DW_AT_linkage_name") or name
            if stub := _KERNEL_STUB.match(name):
                stubs.add(stub)
            elif symbol in exported and name.isidentifier():
                functions[symbol] = _function(entry, name, symbol)
    for stub in stubs:  # before CUDA 13, nvcc exports a kernel as if it could be called
        name, symbol = stub[2][: int(stub[1])], f"_Z{stub[1]}{stub[2]}"
        functions[symbol] = Function(name=name, symbol=symbol, is_kernel=True)
    return sorted(functions.values(), key=lambda function: function.symbol)


def _symbols(elf: Any, table: str) -> Iterator[Any]:
    if section := elf.get_section_by_name(table):
        yield from section.iter_symbols()


def _definitions(elf: Any) -> Iterator[_Entry]:
    if elf.get_section_by_name(".debug_info") is None:
        return
    for unit in elf.get_dwarf_info(follow_links=False).iter_CUs():
        for entry in unit.get_top_DIE().iter_children():
            if entry.tag == "DW_TAG_subprogram" and "DW_AT_declaration" not in entry.attributes:
                yield entry


def _function(entry: _Entry, name: str, symbol: str) -> Function:
    children = list(entry.iter_children())
    parameters = tuple(
        _slot(_target(child), _text(child, "DW_AT_name"))
        for child in children
        if child.tag == "DW_TAG_formal_parameter"
    )
    variadic = any(child.tag == "DW_TAG_unspecified_parameters" for child in children)
    return Function(
        name=name,
        symbol=symbol,
        place=_place(entry),
        parameters=None if variadic else parameters,
        result=_slot(_target(entry), ""),
    )


def _place(entry: _Entry) -> str:
    program = entry.dwarfinfo.line_program_for_CU(entry.cu)
    if program is None or not {"DW_AT_decl_file", "DW_AT_decl_line"} <= entry.attributes.keys():
        return ""
    first = 0 if program["version"] >= 5 else 1
    file = program["file_entry"][entry.attributes["DW_AT_decl_file"].value - first]
    folder = program["include_directory"][file.dir_index - first] if file.dir_index >= first else b""
    path = os.path.relpath(
        SUBMISSION_FOLDER / os.fsdecode(folder) / os.fsdecode(file.name), SUBMISSION_FOLDER
    )
    return f"{path}:{entry.attributes['DW_AT_decl_line'].value}"


def _slot(declared: _Entry | None, name: str) -> Slot:
    plain = _plain(declared)
    pointer = plain is not None and plain.tag in _POINTERS
    return Slot(
        name=name,
        text=_spelled(declared),
        type=_kind(_plain(_target(plain)) if pointer else plain),
        pointer=pointer,
    )


def _kind(entry: _Entry | None) -> str | None:
    if entry is None:
        return "void"
    if (name := _text(entry, "DW_AT_name")) in _NAMED_TYPES and name != "char":  # its sign varies
        return _NAMED_TYPES[name]
    family = (
        _ENCODINGS.get(entry.attributes["DW_AT_encoding"].value)
        if "DW_AT_encoding" in entry.attributes
        else None
    )
    size = entry.attributes["DW_AT_byte_size"].value if family else 0
    return f"{family}{8 * size}" if 0 < size <= 8 else None


def _plain(entry: _Entry | None) -> _Entry | None:
    while entry is not None and entry.tag in _SEE_THROUGH:
        entry = _target(entry)
    return entry


def _spelled(entry: _Entry | None) -> str:
    if entry is None:
        return "void"
    if name := _text(entry, "DW_AT_name"):
        return name
    if entry.tag in _POINTERS:
        return _spelled(_target(entry)) + _POINTERS[entry.tag]
    if entry.tag not in _SEE_THROUGH:
        return "auto"
    inner = _spelled(_target(entry))
    return f"const {inner}" if entry.tag == "DW_TAG_const_type" and not inner.endswith("*") else inner


def _target(entry: _Entry) -> _Entry | None:
    """None is `void`."""
    return entry.get_DIE_from_attribute("DW_AT_type") if "DW_AT_type" in entry.attributes else None


def _text(entry: _Entry, attribute: str) -> str:
    found = entry.attributes.get(attribute)
    return found.value.decode(errors="replace") if found and isinstance(found.value, bytes) else ""
