"""Where a problem's files come from: an upload, or a folder on disk."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from hotlap_protocol.folders.errors import ProblemError, mistakes_in
from hotlap_protocol.folders.layout import MANIFEST, MANIFESTS, is_hidden
from hotlap_protocol.folders.reading import read_problem
from hotlap_protocol.intake.assemble import refuse_file_as_folder, unpacked
from hotlap_protocol.intake.limits import MAX_DEPTH, quote
from hotlap_protocol.intake.names import is_ignored, normalize_path
from hotlap_protocol.problem import Problem

_ARCHIVE_SUFFIXES = (".zip", ".gz", ".tgz", ".tar")


def problem_from_uploads(uploads: Iterable[tuple[str, bytes]]) -> Problem:
    """Read (name, content) pairs: files, a folder, or a zip or tar.gz. Raises `ProblemError`."""
    return read_problem(*folder_from_uploads(uploads))


def folder_from_uploads(uploads: Iterable[tuple[str, bytes]]) -> tuple[dict[str, bytes], str]:
    """The files of the problem's folder, and its name."""
    sent = list(uploads)
    # Beside a manifest an archive is one of the problem's files, as `.npz` data is.
    packed = not any(_is_manifest(normalize_path(name)) for name, _ in sent)
    files: dict[str, bytes] = {}
    with mistakes_in("The upload"):
        for path, content in unpacked(sent, open_archives=packed):
            if files.setdefault(path, content) != content:
                raise ProblemError(f"Two different files are named {quote(path)}. Rename one.")
        refuse_file_as_folder(files)
    top = _top_folder(files)
    name = posixpath.basename(top.rstrip("/"))
    if not name and packed:
        name = posixpath.basename(normalize_path(sent[0][0]))
        while name.lower().endswith(_ARCHIVE_SUFFIXES):
            name = name.rpartition(".")[0]
    inside = {path.removeprefix(top): content for path, content in files.items() if path.startswith(top)}
    return inside, name


def read_folder(folder: Path) -> Problem:
    """Raises `ProblemError`."""
    try:
        return read_problem(_Folder(folder), folder.resolve().name, folder=f"{folder}/")
    except OSError as error:
        raise ProblemError(f"{error.filename}: {error.strerror}.") from error


def _is_manifest(path: str) -> bool:
    return posixpath.basename(path) in MANIFESTS


def _top_folder(paths: Iterable[str]) -> str:
    """The folder of the manifest, with its slash."""
    names = {posixpath.basename(path) for path in paths}
    tops = sorted({path[: path.rfind("/") + 1] for path in paths if _is_manifest(path)})
    if not tops and "task.yml" in names:
        raise ProblemError(
            "This is a GPU MODE problem. Convert it with `hotlap problem import`, and send that."
        )
    if not tops:
        raise ProblemError(
            f"The upload has no {MANIFEST}. Send the problem's folder, or a zip or tar.gz of it."
        )
    if others := [top for top in tops if not top.startswith(tops[0])]:
        raise ProblemError(
            f"The upload holds several problems, such as {quote(tops[0])} and {quote(others[0])}. "
            "Send one at a time."
        )
    return tops[0]


class _Folder(Mapping[str, bytes]):
    """Reads a file only when asked, since an author keeps other things there too."""

    def __init__(self, root: Path) -> None:
        self._paths = {path.relative_to(root).as_posix(): path for path in _walk(root, ())}

    def __getitem__(self, path: str) -> bytes:
        return self._paths[path].read_bytes()

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above or len(above) > MAX_DEPTH or (above and (folder / "pyvenv.cfg").exists()):
        return
    for entry in sorted(folder.iterdir()):
        if is_ignored(entry.name) or is_hidden(entry.name):
            continue
        if entry.is_dir():
            yield from _walk(entry, (*above, real))
        elif entry.is_file():
            yield entry
