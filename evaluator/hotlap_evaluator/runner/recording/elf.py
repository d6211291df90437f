"""Finds a cubin's variables. pyelftools takes seconds over the symbols of cuBLAS's larger cubins."""

import struct

import numpy as np

_SECTION = struct.Struct("4xI16xQQII8xQ")  # type, offset, size, link, info, size of an entry
_SYMBOL = np.dtype(
    [("name", "u4"), ("info", "u1"), ("other", "u1"), ("section", "u2"), ("offset", "u8"), ("size", "u8")]
)
_SYMBOLS, _RELA, _REL = 2, 4, 9
_OBJECT, _CUDA_OBJECT = 1, 13


def variable_names(cubin: bytes) -> list[str]:
    """Without those that start out holding an address, such as tables of functions: the loader sets them."""
    (table,), (count,) = struct.unpack_from("Q", cubin, 0x28), struct.unpack_from("H", cubin, 0x3C)
    sections = list(_SECTION.iter_unpack(cubin[table : table + count * _SECTION.size]))
    relocated: dict[int, list[int]] = {}
    for kind, offset, size, _, target, entry_size in sections:
        if kind in (_RELA, _REL) and size:
            words = np.frombuffer(cubin, "u8", size // 8, offset)
            relocated.setdefault(target, []).extend(words[:: entry_size // 8].tolist())
    found = {}
    for kind, offset, size, strings, _, _ in sections:
        if kind != _SYMBOLS:
            continue
        symbols = np.frombuffer(cubin, _SYMBOL, size // _SYMBOL.itemsize, offset)
        objects = symbols[np.isin(symbols["info"] & 15, (_OBJECT, _CUDA_OBJECT)) & (symbols["size"] > 0)]
        for name, _, _, section, start, length in objects.tolist():
            if not any(start <= place < start + length for place in relocated.get(section, ())):
                first = sections[strings][1] + name
                found[cubin[first : cubin.index(0, first)].decode()] = length
    return [name for name, length in found.items() if not _is_compilers_own(name, length)]


def _is_compilers_own(name: str, size: int) -> bool:
    """Strings, and the hundreds of empty objects that CUDA's headers define."""
    return name.startswith(("$", ".", "__unnamed_")) or (size == 1 and "_INTERNAL_" in name)
