"""`hotlap problem hide`: keep a problem for a competition."""

import click

from hotlap_cli.common.client import Site, segment, site_options
from hotlap_cli.organize.confirming import before_and_now


@click.command("hide")
@click.argument("slug")
@click.option("--undo", is_flag=True, help="Show it again.")
@site_options
def command(slug: str, undo: bool, site: Site) -> None:
    """Keep a problem from competitors until a competition opens it."""
    path = f"/problems/{segment(slug)}"
    before = site.get(f"{path}/audience")
    site.put(f"{path}/hidden", json={"hidden": not undo})
    now = site.get(f"{path}/audience")
    lines = before_and_now(before["text"], now["text"])
    if now["competition"]:
        lines.append(f"That competition decides, so nothing changes for now. {now['on_leaving']}")
    site.show({"hidden": not undo, "audience": now}, "\n".join(lines))
