"""Reads the kernels of a cubin, and the sizes of their parameters."""

import io
import math
import struct
from collections.abc import Iterator

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from hotlap.launcher.signatures import Parameter, Signature

_SYMBOL = struct.Struct("<IBBHQQ")
_IS_ENTRY = 0x10  # in a symbol's st_other
_SIZED = 4  # the one format of attribute that has a body
_MAX_THREADS, _REQUIRED_THREADS, _PARAMETER, _LARGE_PARAMETER = 0x05, 0x10, 0x17, 0x45
_FIRST_ABI_WITH_WIDE_FLAGS = 8


def read_cubin(image: bytes) -> tuple[int, list[Signature]]:
    """The architecture, such as 90, and the kernels. Raises `ValueError` for any other file."""
    try:
        elf = ELFFile(io.BytesIO(image))
        if elf["e_machine"] != "EM_CUDA":
            raise ValueError("it is not GPU code")
        if elf["e_type"] == "ET_REL":
            raise ValueError("its code is relocatable, as -rdc makes it, and would have to be linked")
        wide = elf["e_ident"]["EI_ABIVERSION"] >= _FIRST_ABI_WITH_WIDE_FLAGS
        sections = {section.name: section for section in elf.iter_sections()}
        names = sections[".strtab"].data()
        # pyelftools drops the bit of st_other that marks a kernel.
        symbols = [
            names[start : names.index(0, start)].decode()
            for start, _, other, *_ in _SYMBOL.iter_unpack(sections[".symtab"].data())
            if other & _IS_ENTRY
        ]
        kernels = [_kernel(symbol, sections[f".nv.info.{symbol}"].data()) for symbol in symbols]
    except (ELFError, KeyError, OverflowError, struct.error) as error:
        raise ValueError("it is damaged") from error
    return elf["e_flags"] >> (8 if wide else 0) & 0xFF, kernels


def _kernel(symbol: str, info: bytes) -> Signature:
    sizes: dict[int, int] = {}
    threads: dict[int, tuple[int, int, int]] = {}
    for attribute, body in _attributes(info):
        if attribute in (_PARAMETER, _LARGE_PARAMETER):
            _, ordinal, _, packed = struct.unpack("<IHHI", body)
            sizes[ordinal] = packed >> 18 if attribute == _PARAMETER else packed & 0xFFFF
        elif attribute in (_MAX_THREADS, _REQUIRED_THREADS):
            threads[attribute] = struct.unpack("<3I", body)
    return Signature(
        symbol=symbol,
        name=symbol,
        parameters=tuple(Parameter(name=f"param_{index}", size=sizes[index]) for index in range(len(sizes))),
        max_threads=math.prod(threads[_MAX_THREADS]) if _MAX_THREADS in threads else None,
        required_block=threads.get(_REQUIRED_THREADS),
    )


def _attributes(info: bytes) -> Iterator[tuple[int, bytes]]:
    place = 0
    while place < len(info):
        form, attribute, size = struct.unpack_from("<BBH", info, place)
        place += 4
        if form == _SIZED:
            yield attribute, info[place : place + size]
            place += size
