"""GPU MODE's `#!POPCORN` lines, by which a file names its own problem and hardware."""

import re
from dataclasses import dataclass

from hotlap_protocol.bundle import Bundle

_LINE = re.compile(rb"^(?:#|//)!POPCORN[ \t]+(leaderboard|gpus?)[ \t]+(\S.*)", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    """Each holds every name given, once. More than one leaves the choice open."""

    problems: tuple[str, ...] = ()
    hardware: tuple[str, ...] = ()


def read_header(bundle: Bundle) -> Header:
    """What the entry says counts alone. The other files fill in what it leaves out."""
    contents = bundle.contents
    own = _read(contents.get(bundle.entry or "", b""))
    all_files = _read(b"\n".join(contents.values()))
    return Header(own.problems or all_files.problems, own.hardware or all_files.hardware)


def _read(source: bytes) -> Header:
    problems: list[str] = []
    hardware: list[str] = []
    for keyword, rest in _LINE.findall(source):
        names = re.split(r"#|//", rest.decode(errors="replace"))[0].replace(",", " ").split()
        if keyword.lower() == b"leaderboard":
            problems += [name.lower() for name in names[:1]]
        else:
            hardware += names
    return Header(tuple(dict.fromkeys(problems)), tuple(dict.fromkeys(hardware)))
