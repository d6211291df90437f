"""`hotlap problem publish`: send a problem to a running site."""

from pathlib import Path

import click

from hotlap_cli.common.client import Site, site_options
from hotlap_cli.common.lazy import BadCallError
from hotlap_cli.organize.problem.drafting import Choices, choice_options, finish
from hotlap_cli.organize.problem.slugs import renamed, slug_option
from hotlap_evaluator.problems import ProblemError, load_problem
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.folders import MANIFESTS, folder_from_uploads, read_problem
from hotlap_protocol.folders.manifest_source import files_as_typed, typed_manifest

_ARCHIVES = (".zip", ".tar.gz", ".tgz", ".tar")


@click.command("publish")
@click.argument("path")
@slug_option
@choice_options
@site_options
def command(path: str, slug: str | None, choices: Choices, site: Site) -> None:
    """Upload a problem, follow its check on the site's workers, and publish it.

    PATH is a folder in Hotlap's or GPU MODE's format, an archive of one of Hotlap's, or a KernelBench file.
    The exit status is 0 if it is published, and 1 with the reasons if the site refuses it.
    """
    finish(site, site.post("/drafts", files={"files": packed(path, slug)})["id"], choices)


def packed(path: str, slug: str | None) -> tuple[str, bytes]:
    """The problem as an upload: a name and its content."""
    try:
        return "problem.zip", _files(path, slug).as_zip()
    except ProblemError as error:
        raise BadCallError(str(error)) from error
    except OSError as error:
        raise BadCallError(f"Cannot read {error.filename or path}: {error.strerror}.") from error


def _files(path: str, slug: str | None) -> Bundle:
    source = Path(path)
    if path.lower().endswith(_ARCHIVES) and not source.is_dir():
        own, name = folder_from_uploads([(source.name, source.read_bytes())])
        problem = read_problem(own, name)
    else:
        problem = load_problem(path)
        own = {name: (source / name).read_bytes() for name in MANIFESTS if (source / name).is_file()}
    return files_as_typed(renamed(problem, slug), typed_manifest(own))
