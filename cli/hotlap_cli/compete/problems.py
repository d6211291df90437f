"""`hotlap problems`."""

from collections.abc import Iterator
from typing import Any

import click

from hotlap_cli.client import Site, competitor_options, segment
from hotlap_cli.listing import table
from hotlap_protocol.plain import Line, Table


@click.command("problems")
@click.argument("slug", metavar="[PROBLEM]", required=False)
@competitor_options
def command(site: Site, slug: str | None) -> None:
    """List the problems that you can see, or print the statement and starters of PROBLEM."""
    if slug is not None:
        problem = site.get(f"/problems/{segment(slug)}")
        site.show(problem, _describe(site, problem))
        return
    problems = site.get("/problems")
    rows = [(one["slug"], one["title"], _hardware(one)) for one in problems]
    site.show(problems, table(("Problem", "Title", "Hardware"), rows, "No problem is open to you."))


def _describe(site: Site, problem: Any) -> Iterator[Line | Table]:
    yield Line(f"{problem['title']} (version {problem['version']})", "title")
    yield Line(f"{site.url}/problems/{problem['slug']}", "faint")
    yield Line(f"\n{problem['statement'].strip()}\n\nHardware: {_hardware(problem)}\n")
    if starters := problem["starter_details"]:
        yield Table(
            ("Starter", "Languages"), [(one["name"], ", ".join(one["languages"])) for one in starters]
        )


def _hardware(problem: Any) -> str:
    return ", ".join(problem["hardware"]) or "none yet"
