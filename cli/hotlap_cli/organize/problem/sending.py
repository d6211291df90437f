"""Sending a problem to a site: its large data files first, and then the rest as a draft."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import httpx
from rich.console import Console
from rich.text import Text

from hotlap_cli.common.client import Site
from hotlap_cli.common.lazy import BadCallError
from hotlap_cli.organize.problem.slugs import renamed
from hotlap_evaluator.problems import ProblemError, load_problem
from hotlap_protocol.base import printable
from hotlap_protocol.data_files import DataFile, size_refusal
from hotlap_protocol.folders import MANIFESTS, folder_from_uploads, read_problem
from hotlap_protocol.folders.manifest_source import files_as_typed, typed_manifest
from hotlap_protocol.folders.sources import large_data_bytes, read_archive
from hotlap_protocol.intake.assemble import ARCHIVE_NAMES
from hotlap_protocol.intake.limits import MAX_UPLOAD_BYTES, MIB

_VERIFYING = httpx.Timeout(120, connect=10, read=None)


class Packed(NamedTuple):
    upload: tuple[str, bytes]
    """A name and its content."""
    data: tuple[DataFile, ...]


def send(site: Site, path: str, slug: str | None) -> int:
    """Return the draft's id."""
    upload, data = packed(path, slug, lambda: int(site.get("/data")["most_bytes"]))
    with _reading(path):
        for file in data:
            _send_data(site, file)
    named = {"data": json.dumps([file.model_dump() for file in data])} if data else {}
    return int(site.post("/drafts", files={"files": upload}, data=named)["id"])


def packed(path: str, slug: str | None, most_data_bytes: Callable[[], int]) -> Packed:
    """Too much data is refused before any of it is read."""
    source = Path(path)
    with _reading(path):
        if path.lower().endswith(ARCHIVE_NAMES) and not source.is_dir():
            own, name = folder_from_uploads(read_archive(source))
            problem = read_problem(own, name)
        else:
            size = large_data_bytes(source.parent if source.name in MANIFESTS else source)
            if size and (refusal := size_refusal(size, most_data_bytes())):
                raise BadCallError(refusal)
            problem = load_problem(path)
            own = {name: (source / name).read_bytes() for name in MANIFESTS if (source / name).is_file()}
        archive = files_as_typed(renamed(problem, slug), typed_manifest(own)).as_zip()
    if len(archive) > MAX_UPLOAD_BYTES and problem.manifest.interface != "hotlap":
        raise BadCallError(
            f"{path} has the interface {problem.manifest.interface}, whose submissions get all of its "
            f"files, so a site takes at most {MAX_UPLOAD_BYTES // MIB} MiB of them. For more, write it in "
            "Hotlap's own format, where only the judge reads data/."
        )
    return Packed(("problem.zip", archive), problem.data)


def _send_data(site: Site, file: DataFile) -> None:
    """Only the pieces that the site lacks, so a repeat goes on where the last one stopped."""
    upload = site.retry(partial(site.post, "/data", json=file.model_dump()))
    if upload["is_verified"]:
        return
    with Console(stderr=True).status("") as status:
        for number in upload["missing"]:
            status.update(Text(printable(f"Sending {file.path}: {number / len(file.pieces):.0%}")))
            piece = {
                "content": file.read_piece(number),
                "headers": {"Content-Type": "application/octet-stream"},
            }
            site.retry(partial(site.put, f"/data/{file.digest}/{number}", **piece))
        status.update(Text(printable(f"The site is verifying {file.path}")))
        site.retry(partial(site.post, f"/data/{file.digest}/verify", timeout=_VERIFYING))


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except ProblemError as error:
        raise BadCallError(str(error)) from error
    except OSError as error:
        raise BadCallError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
