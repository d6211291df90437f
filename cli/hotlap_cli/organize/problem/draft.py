"""`hotlap problem draft`: the drafts that a site holds."""

import click

from hotlap_cli.common.client import Site, site_options
from hotlap_cli.common.output import table
from hotlap_cli.organize.problem.drafting import Choices, choice_options, finish


@click.group("draft")
def command() -> None:
    """List, publish and discard a site's drafts."""


@command.command("list")
@site_options
def list_drafts(site: Site) -> None:
    """List the open drafts."""
    drafts = site.get("/drafts")
    rows = ((draft["id"], draft["problem"], draft["obstacle"] or "Fit to publish.") for draft in drafts)
    site.show(drafts, table(("Draft", "Problem", "State"), rows, "There is no open draft."))


@command.command("publish")
@click.argument("number", type=click.IntRange(min=1))
@choice_options
@site_options
def publish(number: int, choices: Choices, site: Site) -> None:
    """Follow a draft's check, and publish it."""
    finish(site, number, choices)


@command.command("discard")
@click.argument("number", type=click.IntRange(min=1))
@site_options
def discard(number: int, site: Site) -> None:
    """Discard a draft."""
    site.delete(f"/drafts/{number}")
    site.show({"id": number, "state": "discarded"}, f"Draft {number} is discarded.")
