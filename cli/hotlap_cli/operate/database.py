"""How a command reaches a site's database."""

import contextlib
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import click
import sqlalchemy
from sqlalchemy.exc import ArgumentError, OperationalError, ProgrammingError
from sqlalchemy.orm import Session

from hotlap_app import admin
from hotlap_app.core.errors import HotlapError
from hotlap_app.problems import hardware
from hotlap_cli.services.data_folder import DataFolder
from hotlap_cli.services.postgres import Postgres, PostgresBusyError, running_url

_WAIT_SECONDS = 60


def named_database_url() -> str | None:
    """`HOTLAP_DATABASE_URL`, with our driver. Errors leave the URL out: it holds a password."""
    named = os.environ.get("HOTLAP_DATABASE_URL")
    if not named:
        return None
    with contextlib.suppress(ArgumentError, ValueError):
        url = sqlalchemy.make_url(named)
        if url.get_backend_name() in ("postgresql", "postgres"):
            return url.set(drivername="postgresql+psycopg").render_as_string(hide_password=False)
    raise click.ClickException(
        "HOTLAP_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST:PORT/NAME."
    )


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    """Show a refusal by the app or the database as a message instead of a traceback."""
    try:
        yield
    except HotlapError as error:
        raise click.ClickException(str(error)) from error
    except (OperationalError, ProgrammingError) as error:
        raise click.ClickException(f"Cannot use the database: {error.orig}") from error


@contextlib.contextmanager
def open_database(data_dir: Path) -> Iterator[str]:
    """The URL of the site's database, migrated."""
    with reach_database(data_dir) as url:
        admin.migrate(url)
        yield url


@contextlib.contextmanager
def reach_database(data_dir: Path, *, create: bool = True) -> Iterator[str]:
    """The URL of the named database, of a running `hotlap up`'s, or of one started for now."""
    with plain_errors(), contextlib.ExitStack() as stack:
        yield named_database_url() or _embedded_url(DataFolder(data_dir, create=create), stack)


def register_hardware(database_url: str, names: Iterable[str]) -> None:
    engine = sqlalchemy.create_engine(database_url, poolclass=sqlalchemy.NullPool)
    with Session(engine) as db, db.begin():
        for name in names:
            hardware.register(db, name)


def _embedded_url(folder: DataFolder, stack: contextlib.ExitStack) -> str:
    deadline = time.monotonic() + _WAIT_SECONDS
    while (url := running_url(folder)) is None:
        is_new = not folder.cluster.exists()
        try:
            url = stack.enter_context(Postgres(folder, lock_wait=0.2)).url()
        except PostgresBusyError:  # `hotlap up` is starting, or another command is at work
            if time.monotonic() > deadline:
                raise
        else:
            if is_new:
                click.echo(f"Made a new database in {folder.path}", err=True)
            break
    return url
