"""`hotlap problem`: an organizer's commands for problems."""

import click

from hotlap_cli.lazy import LazyGroup, Subcommand

_SUBCOMMANDS = {
    "check": Subcommand("hotlap_cli.problem.check", "evaluator", "Check that a problem is sound."),
    "new": Subcommand("hotlap_cli.problem.new", None, "Write a problem to edit."),
}


@click.group("problem", cls=LazyGroup, subcommands=_SUBCOMMANDS)
def command() -> None:
    """Write, import, check and publish problems."""
