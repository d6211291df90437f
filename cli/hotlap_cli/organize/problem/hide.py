"""`hotlap problem hide`: keep a problem for a competition."""

import click

from hotlap_cli.common.client import Site, segment, site_options


@click.command("hide")
@click.argument("slug")
@click.option("--undo", is_flag=True, help="Show it again.")
@site_options
def command(slug: str, undo: bool, site: Site) -> None:
    """Keep a problem from competitors until a competition opens it."""
    site.put(f"/problems/{segment(slug)}/hidden", json={"hidden": not undo})
    site.show({"hidden": not undo}, f"{slug} is {'no longer ' * undo}hidden.")
