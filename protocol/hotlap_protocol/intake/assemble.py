"""Putting uploaded files together as one submission."""

import posixpath
from collections.abc import Iterable, Iterator

from hotlap_protocol.bundle import ENTRY_NAME, Bundle
from hotlap_protocol.config import CONFIG_NAME
from hotlap_protocol.intake.archives import is_archive, unpack
from hotlap_protocol.intake.entry_point import require_entry_point
from hotlap_protocol.intake.includes import with_includes_normalized
from hotlap_protocol.intake.limits import MAX_UNPACKED_BYTES, MAX_UPLOAD_BYTES, Budget, IntakeError, quote
from hotlap_protocol.intake.names import clean_path, is_ignored
from hotlap_protocol.intake.solution_file import with_solution_expanded
from hotlap_protocol.intake.text import clean_source

ARCHIVE_NAMES = (".zip", ".tar", ".tar.gz", ".tgz")
"""One with such a name and another start is damaged."""


def make_bundle(uploads: Iterable[tuple[str, bytes]]) -> Bundle:
    """Turn (name, content) pairs, which may be archives, into a bundle that can be run.

    The same sources give the same bundle however they were saved and packed. Raises `IntakeError`.
    """
    files: dict[str, bytes] = {}
    for path, content in unpacked(uploads):
        clean = clean_source(path, content)
        if files.setdefault(path, clean) != clean:
            raise IntakeError(f"Two different files are named {quote(path)}. Rename one.")
    if not files:
        raise IntakeError("The upload holds no file. Send submission.py, or a zip or tar.gz of your sources.")
    refuse_file_as_folder(files)
    files = with_solution_expanded(_without_top_folders(files))
    refuse_file_as_folder(files)
    for name in (ENTRY_NAME, CONFIG_NAME):
        files = _with_canonical_name(name, files)
    bundle = Bundle.of(with_includes_normalized(files))
    require_entry_point(bundle)
    return bundle


def unpacked(
    uploads: Iterable[tuple[str, bytes]], *, open_archives: bool = True
) -> Iterator[tuple[str, bytes]]:
    """Each file by its clean path, within the upload limits."""
    sent = Budget(MAX_UPLOAD_BYTES, "as sent")
    kept = Budget(MAX_UNPACKED_BYTES, "unpacked")
    for name, content in uploads:
        if is_ignored(name):
            continue
        sent.spend(name, len(content))
        path = clean_path(name)
        if open_archives and (is_archive(content) or (content and path.lower().endswith(ARCHIVE_NAMES))):
            for member, data in unpack(name, content, kept):
                yield clean_path(posixpath.join(posixpath.dirname(path), member)), data
        else:
            kept.spend(name, len(content))
            yield path, content


def refuse_file_as_folder(files: dict[str, bytes]) -> None:
    for path in files:
        while path := posixpath.dirname(path):
            if path in files:
                raise IntakeError(f"{quote(path)} names both a file and a folder. Rename one.")


def _without_top_folders(files: dict[str, bytes]) -> dict[str, bytes]:
    top = posixpath.commonpath([posixpath.dirname(path) for path in files])
    return {path.removeprefix(f"{top}/"): content for path, content in files.items()}


def _with_canonical_name(name: str, files: dict[str, bytes]) -> dict[str, bytes]:
    """`Submission.py` is the entry too, as it is on a file system that ignores case."""
    spellings = [path for path in files if path.partition("/")[0].lower() == name]
    if len(spellings) != 1 or "/" in spellings[0]:
        return files
    return {name if path in spellings else path: content for path, content in files.items()}
