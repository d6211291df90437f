"""`hotlap backup`: a site's whole database, in one file."""

import os
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import click
import sqlalchemy

from hotlap_app.ops import schema
from hotlap_cli.operate.backups import archive, pg_programs
from hotlap_cli.operate.backups.archive import BackupError
from hotlap_cli.operate.database import named_database_url, reach_database
from hotlap_cli.services.data_folder import data_dir_option
from hotlap_cli.system.processes import interrupt_on_stop_signals


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, resolve_path=True, path_type=Path))
@data_dir_option
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists, once the new backup is whole.")
def command(file: Path, data_dir: Path, overwrite: bool) -> None:
    """Write all of a site's data to FILE, whether or not the site is running.

    The data is that of HOTLAP_DATABASE_URL if it is set, and else that of the data folder.
    """
    if file.name == "-" or (os.path.lexists(file) and not file.is_file()):
        raise BackupError("FILE must be an ordinary file, since a backup is read again to verify it.")
    if os.path.lexists(file) and not overwrite:
        raise BackupError(f"{file} exists. Choose another name, or add --overwrite.")
    interrupt_on_stop_signals()
    with reach_database(data_dir, create=False) as url:
        try:
            _back_up(url, file)
        except OSError as error:
            raise BackupError(f"Cannot write {file}: {error.strerror}.") from error
    source = "the database of HOTLAP_DATABASE_URL" if named_database_url() else data_dir
    click.echo(f"Wrote and verified {file} ({file.stat().st_size / 1e6:,.1f} MB), from {source}.")


def _back_up(url: str, path: Path) -> None:
    """It migrates nothing, so that a backup before an upgrade is one of the old release."""
    revision = _revision(url)
    manifest = archive.Manifest(hotlap=version("hotlap"), revision=revision, taken_at=datetime.now(UTC))
    with archive.atomic_write(path) as file:
        with archive.writing(file, manifest) as dump:
            pg_programs.dump(url, dump)
        if _revision(url) != revision:
            raise BackupError("The database was migrated during the backup. Run it again.")
        archive.checked(file, path)
        with archive.reading(file) as dump:
            pg_programs.verify_dump(dump)


def _revision(url: str) -> str:
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
        revision = schema.revision_of(connection)
    if revision is None:
        raise BackupError("The database holds no Hotlap site, so there is nothing to back up.")
    return revision
