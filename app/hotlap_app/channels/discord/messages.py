"""Messages that fit Discord's limits, and in which users' text stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlencode

from hotlap_app.models.discord_interactions import MAX_FILE_BYTES
from hotlap_protocol.base import printable
from hotlap_protocol.plaintext.tables import Table, as_text

MAX_CONTENT = 2000
MAX_FILES = 10
_MAX_REQUEST_BYTES = 24 * 2**20
_ZERO_WIDTH = "\u200b"
_MARKUP = re.compile(r"[\\*_~`|<>\[\]]|:(?=\S)|\A[-#+]")
_NUMBERED = re.compile(r"\A([0-9]+)\. ")
_BARE_LINK = re.compile(r"(?<=\w)(?=\.\w+/)")
_UNSAFE_IN_NAME = re.compile(r"[^A-Za-z0-9_.-]")


class File(NamedTuple):
    name: str
    content: bytes


class Block(NamedTuple):
    """Any text, shown in a fixed-width font. If it has to be cut, all of it is attached as `name`."""

    name: str
    text: str


Part = str | Block | File
"""A `str` is one line of Markdown, in which whatever a person wrote has been through `plain`."""


@dataclass(frozen=True)
class Message:
    content: str
    files: tuple[File, ...] = ()


def plain(text: str, limit: int = 100) -> str:
    """One line that Discord shows as it is: no formatting, link, emoji code or mention."""
    text = " ".join(printable(text).split())
    text = _MARKUP.sub(r"\\\g<0>", text if len(text) <= limit else f"{text[: limit - 1]}…")
    text = _NUMBERED.sub(r"\1\\. ", text)
    return _BARE_LINK.sub(_ZERO_WIDTH, text).replace("@", f"@{_ZERO_WIDTH}")


def site_link(site_url: str, path: str, **query: object) -> str:
    """With no preview."""
    return f"<{site_url}{path}{'?' if query else ''}{urlencode(query)}>"


def table(name: str, content: Table) -> Block:
    """With no rows, it shows nothing."""
    return Block(name, as_text([content]) if content.rows else "")


def compose(parts: Sequence[Part], max_file_bytes: int = MAX_FILE_BYTES) -> Message:
    """The lines get their room first, and then the blocks in turn. Of too many files, the first are sent."""
    lines = [part for part in parts if isinstance(part, str)]
    files: list[File] = []
    too_large = "Not all files fit in a Discord message. The site has them."
    room = MAX_CONTENT - _length(too_large) - sum(_length(line) + 1 for line in lines)
    shown = []
    for part in parts:
        if isinstance(part, str):
            shown.append(part)
        elif isinstance(part, File):
            files.append(part)
        elif part.text.strip():
            text = printable(part.text).strip("\n")
            whole = re.sub("(?<=`)(?=`)", _ZERO_WIDTH, text)
            kept = _start(whole, room - len("```\n\n```\n"))
            if kept != whole:
                files.append(File(part.name, f"{text}\n".encode()))
            if kept:
                shown.append(f"```\n{kept}\n```")
                room -= _length(shown[-1]) + 1
    if room < 0:
        files.insert(0, File("message.md", "\n".join(shown).encode()))
        shown = [*_first(shown, MAX_CONTENT - _length(too_large) - 2), "…"]
    fitting = _fitting(files, max_file_bytes)
    return Message("\n".join([*shown, too_large] if len(fitting) < len(files) else shown), fitting)


def _length(text: str) -> int:
    """In UTF-16 units, which is the larger of the two ways to count."""
    return len(text.encode("utf-16-le")) // 2


def _start(text: str, room: int) -> str:
    """As many whole lines as fit, or else a part of the first."""
    if _length(text) <= room:
        return text
    if lines := _first(text.split("\n"), room - 1):
        return "\n".join([*lines, "…"])
    return text.encode("utf-16-le")[: 2 * (room - 1)].decode("utf-16-le", "ignore") + "…" if room > 20 else ""


def _first(lines: Sequence[str], room: int) -> list[str]:
    kept = []
    for line in lines:
        if (room := room - _length(line) - 1) < 0:
            break
        kept.append(line)
    return kept


def _fitting(files: Sequence[File], max_file_bytes: int) -> tuple[File, ...]:
    kept: list[File] = []
    room = _MAX_REQUEST_BYTES
    for name, content in files:
        if len(kept) < MAX_FILES and len(content) <= min(max_file_bytes, room):
            kept.append(File(_UNSAFE_IN_NAME.sub("_", name)[-100:], content))
            room -= len(content)
    return tuple(kept)
