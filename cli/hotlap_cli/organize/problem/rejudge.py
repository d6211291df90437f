"""`hotlap problem rejudge`: judge a problem's ranked submissions again, and see what that would change."""

from collections.abc import Iterator
from typing import Any

import click

from hotlap_cli.common.client import Site, segment, site_options
from hotlap_cli.organize.problem.drafting import follow
from hotlap_protocol.base import printable
from hotlap_protocol.units import format_seconds

_number = click.argument("number", type=click.IntRange(min=1))
_wait = click.option("--wait", is_flag=True, help="First wait until its submissions are judged.")


@click.group("rejudge")
def command() -> None:
    """Start, follow, apply and cancel rejudges. Publishing an edit that judges differently starts one too."""


@command.command("start")
@click.argument("slug")
@click.option("--reason", required=True, help="For the audit log.")
@click.option("--earlier", is_flag=True, help="Also take what was left on earlier versions' boards.")
@site_options
def start(slug: str, reason: str, earlier: bool, site: Site) -> None:
    """Judge a problem's ranked submissions again, with no edit."""
    _show(
        site,
        site.post(
            f"/problems/{segment(slug)}/rejudges", json={"reason": printable(reason), "earlier": earlier}
        ),
    )


@command.command("show")
@_number
@_wait
@site_options
def show(number: int, wait: bool, site: Site) -> None:
    """Show the progress and the change in ranks."""
    _show(site, follow(site, f"/rejudges/{number}", _judging if wait else lambda _: None))


@command.command("apply")
@_number
@_wait
@click.option("--force", is_flag=True, help="Apply it although submissions lack their result.")
@site_options
def apply(number: int, wait: bool, force: bool, site: Site) -> None:
    """Make its version current, and its results the ones that count."""
    if wait:
        follow(site, f"/rejudges/{number}", _judging)
    _show(site, site.post(f"/rejudges/{number}/apply", json={"force": force}))


@command.command("cancel")
@_number
@site_options
def cancel(number: int, site: Site) -> None:
    """Drop it. Competitors never see its version."""
    _show(site, site.post(f"/rejudges/{number}/cancel"))


@command.command("retry")
@_number
@site_options
def retry(number: int, site: Site) -> None:
    """Queue again the submissions that Hotlap failed to judge."""
    _show(site, site.post(f"/rejudges/{number}/retry"))


def _judging(rejudge: Any) -> str | None:
    if rejudge["state"] == "open" and any(tally["awaited"] for tally in rejudge["progress"]):
        return "; ".join(map(_counts, rejudge["progress"]))
    return None


def _counts(tally: Any) -> str:
    faults = f", {tally['faults']} of them lost to our own faults" * bool(tally["faults"])
    judged = f"{tally['done']} of {tally['total']} judged{faults}"
    return f"{tally['hardware']}: {judged}. {tally['waiting'] or ''}".rstrip()


def _show(site: Site, rejudge: Any) -> None:
    site.show(rejudge, "\n".join(_lines(rejudge)))


def _lines(rejudge: Any) -> Iterator[str]:
    def place(held: Any) -> str:
        return f"#{held['rank']} {format_seconds(held['score'])}" if held else "unranked"

    state = "ready to apply" if rejudge["ready"] else rejudge["state"]
    versions = f"version {rejudge['from_version']} to {rejudge['version']}"
    yield f"Rejudge {rejudge['id']} of {rejudge['problem']}, {versions}: {state}"
    if (changes := rejudge["changes"]) is None:
        return
    yield from map(_counts, rejudge["progress"])
    for board in changes["boards"]:
        yield f"\nThe {board['board']} board of {board['hardware']}"
        width = max(len(move["name"]) for move in board["moves"])
        for move in board["moves"]:
            after = "still to be judged" if move["awaited"] else place(move["after"])
            yield f"  {move['name']:<{width}}  {place(move['before']):>14} -> {after}"
    if changes["verdicts"]:
        yield "\nChanged verdicts"
    for change in changes["verdicts"]:
        yield f"  {change['submission_id']} of {change['name']}: {change['before']} -> {change['after']}"
