"""Reading a submission from files and folders."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from hotlap_protocol.intake.limits import (
    MAX_DEPTH,
    MAX_ENTRIES,
    MAX_UPLOAD_BYTES,
    Budget,
    IntakeError,
    TooLargeError,
    quote,
)
from hotlap_protocol.intake.names import is_ignored


def read_uploads(paths: Sequence[Path]) -> list[tuple[str, bytes]]:
    """Read `paths` for `make_bundle`, stopping at the upload limits. Raises `IntakeError`.

    A folder given alone is the submission's own folder. Beside other paths it keeps its name.
    """
    budget = Budget(MAX_UPLOAD_BYTES, "as sent")
    uploads = []
    try:
        for path in paths:
            for name, file in _files(path, alone=len(paths) == 1):
                with file.open("rb") as stream:
                    content = stream.read(budget.bytes_left + 1)
                budget.spend(name, len(content))
                uploads.append((name, content))
    except OSError as error:
        raise IntakeError(f"Cannot read {quote(str(error.filename))}: {error.strerror}.") from error
    return uploads


def _files(path: Path, *, alone: bool) -> Iterator[tuple[str, Path]]:
    if path.is_dir():
        entries = list(islice(_walk(path, "" if alone else f"{path.resolve().name}/"), MAX_ENTRIES + 1))
        if len(entries) > MAX_ENTRIES:
            raise TooLargeError(f"Too many files: {quote(str(path))} has more than {MAX_ENTRIES:,} entries.")
        yield from ((name, entry) for name, entry in entries if not entry.is_dir())
    elif path.is_file():
        yield path.name, path
    else:
        raise IntakeError(
            f"{quote(str(path))} {'is not a plain file' if path.exists() else 'does not exist'}."
        )


def _walk(folder: Path, prefix: str) -> Iterator[tuple[str, Path]]:
    if prefix.count("/") > MAX_DEPTH:
        raise IntakeError(f"{quote(prefix)} lies too deep: the limit is {MAX_DEPTH} folders.")
    for entry in sorted(folder.iterdir()):
        if is_ignored(entry.name):
            continue
        if entry.is_symlink() or not (entry.is_dir() or entry.is_file()):
            raise IntakeError(f"{quote(str(entry))} is a link or a special file. Put the file itself there.")
        if entry.is_dir() and (entry / "pyvenv.cfg").exists():
            continue
        yield prefix + entry.name, entry
        if entry.is_dir():
            yield from _walk(entry, f"{prefix}{entry.name}/")
