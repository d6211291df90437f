"""Source files as editors save them."""

import codecs
import re

from hotlap_protocol.intake.limits import IntakeError, quote

# UTF-32 comes first, as its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_DECLARATION = re.compile(
    rb"\A((?:[ \t\f]*(?:#.*)?\r?\n)??[ \t\f]*#.*?coding[:=][ \t]*)([-\w.]+)"  # PEP 263
)
_DECLARATION_BYTES = 1024
_NOT_CHARSETS = {"idna", "punycode", "undefined", "unicode-escape", "raw-unicode-escape", "utf-7"}
_ELF_MAGIC = b"\x7fELF"


def clean_source(path: str, content: bytes) -> bytes:
    """A submission's file: clean text, or a cubin as it is."""
    if not path.endswith(".cubin"):
        return clean_text(path, content)
    if not content.startswith(_ELF_MAGIC):
        raise IntakeError(f"{quote(path)} is not a cubin. Make one with nvcc -cubin, and send it unchanged.")
    return content


def clean_text(path: str, content: bytes) -> bytes:
    """Return the file as UTF-8 with no byte order mark and with `\\n` line ends."""
    python = path.endswith(".py")
    text = _decode(content, python)
    # DOS editors end a file with Ctrl-Z, and NVRTC ends PTX with a NUL.
    if text is None or _CONTROL.search(text := text.rstrip("\x1a\0" if path.endswith(".ptx") else "\x1a")):
        raise IntakeError(
            f"{quote(path)} is a binary file, or text in an unknown encoding. "
            "Send source files, saved as UTF-8."
        )
    clean = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").encode()
    declaration = _DECLARATION.match(clean[:_DECLARATION_BYTES]) if python else None
    if declaration and declaration[2].lower() != b"utf-8":
        return declaration[1] + b"utf-8" + clean[declaration.end() :]
    return clean


def _decode(content: bytes, python: bool) -> str | None:
    for encoding in _likely_encodings(content, python):
        try:
            return content.decode(encoding)
        except (UnicodeError, LookupError):
            continue
    return None


def _likely_encodings(content: bytes, python: bool) -> list[str]:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return [encoding]
    # Code is mostly ASCII, so in UTF-16 with no mark most characters have a zero in the same half.
    for half, encoding in ((content[1::2], "utf-16-le"), (content[::2], "utf-16-be")):
        if len(half) >= 8 and half.count(0) > 0.7 * len(half):
            return [encoding]
    if python and (declared := _declared_encoding(content)):
        return ["utf-8", declared]
    mostly_ascii = len(content.decode("ascii", "ignore")) > 0.7 * len(content)
    return ["utf-8", "cp1252"] if mostly_ascii else ["utf-8"]


def _declared_encoding(content: bytes) -> str | None:
    declaration = _DECLARATION.match(content[:_DECLARATION_BYTES])
    if declaration is None:
        return None
    try:
        name = codecs.lookup(declaration[2].decode()).name
    except LookupError:
        return None
    return None if name == "utf-8" or name in _NOT_CHARSETS else name
