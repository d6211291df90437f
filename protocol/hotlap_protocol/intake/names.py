"""File names as operating systems and archivers write them."""

import re
import unicodedata

from hotlap_protocol.intake.limits import MAX_DEPTH, IntakeError, quote
from hotlap_protocol.text import MAX_NAME_BYTES, printable

MAX_PATH_BYTES = 1024

IGNORED_NAMES = frozenset(
    {
        *("__macosx", ".ds_store", "thumbs.db", "desktop.ini"),
        *("icon\r", ".appledouble", ".localized", ".spotlight-v100", ".trashes", ".fseventsd"),
        *(".git", ".hg", ".svn", ".idea", ".vscode", ".venv", ".ipynb_checkpoints"),
        *("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"),
    }
)
_SOURCE_EXTENSION = re.compile(
    r"\.(py|c|cc|cpp|cxx|h|hh|hpp|hxx|inl|cu|cuh|ptx|cubin|mojo|toml)\Z", re.IGNORECASE | re.ASCII
)
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")


def is_ignored(name: str) -> bool:
    """Whether a tool, not the author, left this file or one of its folders."""
    parts = name.lower().replace("\\", "/").split("/")
    return parts[-1].endswith((".pyc", ".swp", "~", ":zone.identifier")) or any(
        part in IGNORED_NAMES or part.startswith(("._", ".#")) for part in parts
    )


def normalize_path(name: str) -> str:
    """`name` as the intake stores it: with `/`, composed accents and a lower-case source extension."""
    path = unicodedata.normalize("NFC", name).replace("\\", "/")
    return _SOURCE_EXTENSION.sub(lambda extension: extension[0].lower(), path)


def clean_path(name: str) -> str:
    """`name` normalized, as a path inside the submission's folder."""
    path = normalize_path(name)
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if _ABSOLUTE.match(path) or ".." in parts:
        raise IntakeError(f"The file name {quote(name)} leads outside the uploaded folder.")
    if not parts:
        raise IntakeError("A file has no name. Give it one, such as submission.py.")
    if printable(path) != path or "\n" in path or "\t" in path:
        raise IntakeError(f"The file name {quote(name)} holds a control character or is not valid Unicode.")
    if len(parts) - 1 > MAX_DEPTH:
        raise IntakeError(f"{quote(name)} lies too deep: the limit is {MAX_DEPTH} folders.")
    if len(path.encode()) > MAX_PATH_BYTES or any(len(part.encode()) > MAX_NAME_BYTES for part in parts):
        raise IntakeError(
            f"The file name {quote(name)} is too long: the limits are {MAX_NAME_BYTES} bytes for a name "
            f"and {MAX_PATH_BYTES} for a path."
        )
    return normalize_path("/".join(parts))
