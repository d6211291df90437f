"""Source files as editors save them."""

import re
import threading
from collections.abc import Sequence

import chardet

from hotlap_protocol.intake.limits import IntakeError, quote

_WINDOWS = "cp1252"
_ENCODINGS = ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", _WINDOWS)
"""Given a second code page to choose from, chardet misreads short files."""
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_DECLARATION = re.compile(r"(?a)((?:[ \t\f]*(?:#.*)?\n)??[ \t\f]*#.*?coding[:=][ \t]*)([-\w.]+)")  # PEP 263
_DECLARATION_CHARACTERS = 1024
_WESTERN = re.compile(r"(?i)utf.?8.*|ascii|latin.?1|iso.?8859.1|(cp|windows.)1252")
_ELF_MAGIC = b"\x7fELF"
_lock = threading.Lock()
"""chardet loads 25 MB of tables on first use, and threads that met would each load a copy."""


def encoding_of(content: bytes, others: Sequence[str]) -> str | None:
    """UTF-8 or one of `others`, the last of which is the default. None if the content is binary."""
    with _lock:
        return chardet.detect(
            content,
            include_encodings=("ascii", "utf-8", *others),
            no_match_encoding=others[-1],
            max_bytes=len(content.rstrip(b"\x1a\0")) or 1,  # all of it but an end mark
            compat_names=False,
        )["encoding"]


def clean_source(path: str, content: bytes) -> bytes:
    """A submission's file: clean text, or a cubin as it is."""
    if not path.endswith(".cubin"):
        return clean_text(path, content)
    if not content.startswith(_ELF_MAGIC):
        raise IntakeError(f"{quote(path)} is not a cubin. Make one with nvcc -cubin, and send it unchanged.")
    return content


def clean_text(path: str, content: bytes) -> bytes:
    """Return the file as UTF-8 with no byte order mark and with `\\n` line ends."""
    unreadable = IntakeError(
        f"{quote(path)} is a binary file, or text in an unknown encoding. Send source files, saved as UTF-8."
    )
    if (encoding := encoding_of(content, _ENCODINGS)) is None:
        raise unreadable
    try:
        # DOS editors end a file with Ctrl-Z, and NVRTC ends PTX with a NUL.
        text = content.decode(encoding).rstrip("\x1a\0" if path.endswith(".ptx") else "\x1a")
    except UnicodeError as error:
        raise unreadable from error
    if _CONTROL.search(text):
        raise unreadable
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    declaration = _DECLARATION.match(text[:_DECLARATION_CHARACTERS]) if path.endswith(".py") else None
    if declaration and declaration[2].lower() != "utf-8":
        if encoding == _WINDOWS and not text.isascii() and not _WESTERN.fullmatch(declaration[2]):
            raise IntakeError(
                f"{quote(path)} declares the encoding {quote(declaration[2])}. Save it as UTF-8."
            )
        text = f"{declaration[1]}utf-8{text[declaration.end() :]}"  # Python would obey the old one
    return text.encode()
