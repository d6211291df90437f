"""`hotlap admin`: what the operator does from a shell. Each command prints its result alone on stdout."""

import sys
import time
from pathlib import Path

import click

from hotlap_app import admin
from hotlap_cli.operate import publishing
from hotlap_cli.operate.database import open_database
from hotlap_cli.organize.problem.drafting import Choices, choice_options
from hotlap_cli.organize.problem.slugs import slug_option
from hotlap_cli.services.data_folder import data_dir_option

_POLL_SECONDS = 0.5


@click.group("admin")
def command() -> None:
    """Manage a site's tokens, passwords and problems, whether or not `hotlap up` is running."""


@command.command("token")
@click.argument("name")
@data_dir_option
def token(name: str, data_dir: Path) -> None:
    """Print a new API token for the user NAME, who is created if needed."""
    with open_database(data_dir) as url:
        click.echo(admin.create_api_token(url, name))


@command.command("reset-password")
@click.argument("name")
@data_dir_option
def reset_password(name: str, data_dir: Path) -> None:
    """Give the user NAME a new password and print it. Their API tokens are revoked."""
    with open_database(data_dir) as url:
        click.echo(admin.reset_password(url, name))


@command.command("worker-token")
@click.argument("name")
@data_dir_option
def worker_token(name: str, data_dir: Path) -> None:
    """Print a new token for the host or worker NAME. Its earlier token stops working."""
    with open_database(data_dir) as url:
        click.echo(admin.create_worker_token(url, name))


@command.command("revoke-worker")
@click.argument("name")
@data_dir_option
def revoke_worker(name: str, data_dir: Path) -> None:
    """Stop accepting the token of the host or worker NAME, and requeue its jobs."""
    with open_database(data_dir) as url:
        admin.revoke_worker(url, name)


@command.command("pin-card")
@click.argument("name")
@data_dir_option
def pin_card(name: str, data_dir: Path) -> None:
    """Hold every GPU of a hardware type to that of the worker NAME, and print that card.

    Times on the boards stay as they are. Rejudge them if the card's speed has changed.
    """
    with open_database(data_dir) as url:
        click.echo(admin.pin_card(url, name).model_dump_json(indent=2))


@command.command("add-problem")
@click.argument("path")
@slug_option
@choice_options
@data_dir_option
def add_problem(path: str, slug: str | None, choices: Choices, data_dir: Path) -> None:
    """Check and publish the problem PATH as `hotlap problem publish` does, and print its slug.

    If no worker can check it now, the site publishes it once one has. The exit status is 1 if it is refused.
    """
    sent = publishing.read(path, slug, "PATH")
    with open_database(data_dir) as url:
        outcome = publishing.offer(url, sent, choices)
        if outcome.is_checking:
            click.echo(f"Checking {sent.problem.manifest.slug} on the site's workers.", err=True)
        while outcome.is_checking:
            time.sleep(_POLL_SECONDS)
            outcome = publishing.advance(url, outcome)
    click.echo("\n".join(publishing.lines(outcome)), err=True)
    if outcome.is_refused:
        sys.exit(1)
    click.echo(sent.problem.manifest.slug)
