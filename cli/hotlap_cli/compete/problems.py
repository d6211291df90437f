"""`hotlap problems`."""

from collections.abc import Iterator
from typing import Any

import click

from hotlap_cli.common.client import Site, competitor_options, tell
from hotlap_cli.common.output import table
from hotlap_protocol.plaintext.tables import Line, Table


@click.command("problems")
@click.argument("slug", metavar="[PROBLEM]", required=False)
@competitor_options
def command(site: Site, slug: str | None) -> None:
    """List the problems that you can see, or print the statement and starters of PROBLEM."""
    if slug is not None:
        problem = site.problem(slug)
        site.show(problem, _describe(site, problem))
        _warn([problem])
        return
    problems = site.problems()
    rows = [(one["slug"], one["title"], _hardware(one)) for one in problems]
    site.show(problems, table(("Problem", "Title", "Hardware"), rows, "No problem is open to you."))
    _warn(problems)


def _describe(site: Site, problem: Any) -> Iterator[Line | Table]:
    yield Line(f"{problem['title']} (version {problem['version']})", "title")
    yield Line(f"{site.url}/problems/{problem['slug']}", "faint")
    yield Line(f"\n{problem['statement'].strip()}\n\nHardware: {_hardware(problem)}\n")
    if starters := problem["starter_details"]:
        yield Table(
            ("Starter", "Languages"), [(one["name"], ", ".join(one["languages"])) for one in starters]
        )


def _warn(problems: list[Any]) -> None:
    stalls = (stall for problem in problems for stall in problem["stalls"].values())
    for message in dict.fromkeys(stall["message"] for stall in stalls):
        tell(message)


def _hardware(problem: Any) -> str:
    return ", ".join(problem["hardware"]) or "none yet"
