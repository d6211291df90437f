"""`hotlap problem list`: what a site has published."""

import click

from hotlap_cli.common.client import Site, segment, site_options
from hotlap_cli.common.output import table


@click.command("list")
@click.argument("slug", required=False)
@site_options
def command(slug: str | None, site: Site) -> None:
    """List the site's problems, or for an organizer the versions and rejudges of one."""
    if slug is None:
        problems = site.get("/problems")
        rows = (
            (each["slug"], each["version"], " ".join(each["hardware"]), each["title"]) for each in problems
        )
        titles = ("Problem", "Version", "Hardware", "Title")
        return site.show(problems, table(titles, rows, "No problem has been published."))
    history = site.get(f"/problems/{segment(slug)}/history")
    lines = [history["title"], history["audience"]["text"]]
    if history["unchecked"]:
        lines.append("It takes no submissions until it has passed its check.")
    for version in history["versions"]:
        state = (
            ", current"
            if version["number"] == history["current_version"]
            else ", not applied" * (not version["is_released"])
        )
        lines.append(f"Version {version['number']}, by {version['publisher'] or 'the operator'}{state}")
    for rejudge in history["rejudges"]:
        lines.append(
            f"Rejudge {rejudge['id']}, to version {rejudge['version']}, "
            f"{rejudge['state']}: {rejudge['reason']}"
        )
    return site.show(history, "\n".join(lines))
