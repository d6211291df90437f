"""`hotlap problem publish`: send a problem to a running site."""

from pathlib import Path

import click

from hotlap_cli.client import Site, site_options
from hotlap_cli.lazy import BadCallError
from hotlap_cli.problem.drafting import Choices, choice_options, finish
from hotlap_cli.problem.slugs import renamed, slug_option
from hotlap_evaluator.problems import ProblemError, load_problem
from hotlap_protocol.folders import problem_files, problem_from_uploads
from hotlap_protocol.problem import Problem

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
    try:
        packed = problem_files(renamed(_read(path), slug)).as_zip()
    except ProblemError as error:
        raise BadCallError(str(error)) from error
    except OSError as error:
        raise BadCallError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    finish(site, site.post("/drafts", files={"files": ("problem.zip", packed)})["id"], choices)


def _read(path: str) -> Problem:
    if path.lower().endswith(_ARCHIVES) and not Path(path).is_dir():
        return problem_from_uploads([(Path(path).name, Path(path).read_bytes())])
    return load_problem(path)
