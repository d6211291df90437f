"""`hotlap problem`: an organizer's commands for problems."""

import click

from hotlap_cli.lazy import LazyGroup, Subcommand

_SUBCOMMANDS: dict[str, Subcommand] = {}


@click.group("problem", cls=LazyGroup, subcommands=_SUBCOMMANDS)
def command() -> None:
    """Write, import, check and publish problems."""
