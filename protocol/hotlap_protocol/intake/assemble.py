"""Putting uploaded files together as one submission."""

import posixpath
from collections.abc import Iterable, Iterator

from hotlap_protocol.bundle import ENTRY_NAME, Bundle
from hotlap_protocol.intake.archives import is_archive, unpack
from hotlap_protocol.intake.limits import MAX_UNPACKED_BYTES, MAX_UPLOAD_BYTES, Budget, IntakeError, quote
from hotlap_protocol.intake.names import clean_path, is_litter
from hotlap_protocol.intake.text import clean_text


def make_bundle(uploads: Iterable[tuple[str, bytes]]) -> Bundle:
    """Turn (name, content) pairs, which may be archives, into a bundle with an entry.

    The same sources give the same bundle however they were saved and packed. Raises `IntakeError`.
    """
    files: dict[str, bytes] = {}
    for path, content in _unpacked(uploads):
        text = clean_text(path, content)
        if files.setdefault(path, text) != text:
            raise IntakeError(f"Two different files are named {quote(path)}. Rename one.")
    if not files:
        raise IntakeError("The upload holds no file. Send submission.py, or a zip or tar.gz of your sources.")
    _refuse_file_as_folder(files)
    bundle = Bundle.of(_with_entry_spelled_right(_without_top_folders(files)))
    _require_entry(bundle)
    return bundle


def _unpacked(uploads: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, bytes]]:
    sent = Budget(MAX_UPLOAD_BYTES, "as sent")
    unpacked = Budget(MAX_UNPACKED_BYTES, "unpacked")
    for name, content in uploads:
        if is_litter(name):
            continue
        sent.spend(name, len(content))
        path = clean_path(name)
        if is_archive(content):
            for member, data in unpack(name, content, unpacked):
                yield clean_path(posixpath.join(posixpath.dirname(path), member)), data
        else:
            unpacked.spend(name, len(content))
            yield path, content


def _refuse_file_as_folder(files: dict[str, bytes]) -> None:
    for path in files:
        while path := posixpath.dirname(path):
            if path in files:
                raise IntakeError(f"{quote(path)} names both a file and a folder. Rename one.")


def _without_top_folders(files: dict[str, bytes]) -> dict[str, bytes]:
    top = posixpath.commonpath([posixpath.dirname(path) for path in files])
    return {path.removeprefix(f"{top}/"): content for path, content in files.items()}


def _with_entry_spelled_right(files: dict[str, bytes]) -> dict[str, bytes]:
    """`Submission.py` is the entry too, as it is on a file system that ignores case."""
    spellings = [path for path in files if path.partition("/")[0].lower() == ENTRY_NAME]
    if len(spellings) != 1 or "/" in spellings[0]:
        return files
    return {ENTRY_NAME if path in spellings else path: content for path, content in files.items()}


def _require_entry(bundle: Bundle) -> None:
    contents = bundle.contents
    if bundle.entry is not None:
        if not contents[bundle.entry].strip():
            raise IntakeError(f"{quote(bundle.entry)} is empty.")
        return
    if python := [path for path in contents if path.endswith(".py")]:
        raise IntakeError(
            f"There are several Python files ({_some(python)}) and no {ENTRY_NAME} at the top. "
            f"Name the one to start from {ENTRY_NAME}."
        )
    if not any(content.strip() for content in contents.values()):
        raise IntakeError(f"The upload is empty: there is nothing in {_some(list(contents))}.")
    raise IntakeError(
        f"There is no Python file among {_some(list(contents))}. "
        f"A submission starts from {ENTRY_NAME}, or from its only .py file."
    )


def _some(paths: list[str]) -> str:
    return ", ".join(map(quote, paths[:5])) + (", ..." if len(paths) > 5 else "")
