"""The --slug option, of the commands that put a problem on a site."""

import click
from pydantic import TypeAdapter, ValidationError

from hotlap_protocol.problem import Problem, Slug


def check_slug(_context: click.Context, _parameter: click.Parameter, slug: str | None) -> str | None:
    try:
        return None if slug is None else TypeAdapter(Slug).validate_python(slug)
    except ValidationError as error:
        raise click.BadParameter(
            f"{slug!r} is not a slug: up to 64 of a-z, 0-9, - and _, starting with a letter or a digit."
        ) from error


slug_option = click.option(
    "--slug", callback=check_slug, help="The problem's name in URLs, in place of the folder's own."
)


def renamed(problem: Problem, slug: str | None) -> Problem:
    manifest = problem.manifest.model_copy(update={"slug": slug or problem.manifest.slug})
    return problem.model_copy(update={"manifest": manifest})
