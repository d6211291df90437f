"""`hotlap restore`: a backup into an empty database."""

from pathlib import Path
from typing import BinaryIO

import click
import sqlalchemy
from sqlalchemy import Connection, func, select, text
from sqlalchemy.orm import Session

from hotlap_app.jobs import leases
from hotlap_app.models.accounts import User
from hotlap_app.models.jobs import Task
from hotlap_app.models.submissions import Submission
from hotlap_app.models.workers import Worker
from hotlap_app.ops import schema
from hotlap_cli.operate.backups import archive, pg_programs
from hotlap_cli.operate.backups.archive import BackupError
from hotlap_cli.operate.database import named_database_url, reach_database
from hotlap_cli.services.data_folder import data_dir_option
from hotlap_cli.system.processes import interrupt_on_stop_signals

_FOLDER_IS_TAKEN = "The data folder holds a site, which a restore never overwrites. Name a new --data-dir."
_NAMED_IS_TAKEN = (
    "The database of HOTLAP_DATABASE_URL holds data, which a restore never overwrites. "
    "Name an empty database there, or unset it to restore into a data folder."
)
_OWN_SCHEMA = "nspname NOT IN ('pg_catalog', 'information_schema') AND nspname NOT LIKE 'pg\\_temp%'"
_TABLES = text(
    "SELECT 'TABLE ' || c.oid::regclass FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace "
    f"WHERE relkind IN ('r', 'p') AND {_OWN_SCHEMA} "
    "AND c.oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')"
)
_FUNCTIONS = text(
    "SELECT 'ROUTINE ' || p.oid::regprocedure FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace "
    f"WHERE {_OWN_SCHEMA} AND p.oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')"
)


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@data_dir_option
def command(file: Path, data_dir: Path) -> None:
    """Load the backup FILE into a new data folder, or into the empty database of HOTLAP_DATABASE_URL.

    It never overwrites data. A backup from an older Hotlap is migrated.
    """
    interrupt_on_stop_signals()
    if not file.is_file():
        raise BackupError("FILE must be an ordinary file, since a backup is verified before it is loaded.")
    try:
        with file.open("rb") as backup:
            manifest = archive.checked(backup, file)
            if not schema.knows(manifest.revision):
                raise BackupError(
                    f"{file} was made by a newer Hotlap ({manifest.hotlap}, with migration "
                    f"{manifest.revision}). Upgrade this one first."
                )
            with reach_database(data_dir) as url:
                restored = _restore(url, backup, manifest)
    except OSError as error:
        raise BackupError(f"Cannot read {file}: {error.strerror}.") from error
    click.echo(f"Restored the backup of {manifest.taken_at:%Y-%m-%d %H:%M:%S} UTC. {restored}")


def _restore(url: str, backup: BinaryIO, manifest: archive.Manifest) -> str:
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
        # A site that starts meanwhile waits, and does not make tables of its own. So does another restore.
        schema.hold_off_migrations(connection)
        if connection.scalar(_TABLES):
            raise BackupError(_NAMED_IS_TAKEN if named_database_url() else _FOLDER_IS_TAKEN)
        functions = set(connection.scalars(_FUNCTIONS))
        connection.commit()
        try:
            with archive.reading(backup) as dump:
                pg_programs.load(url, dump)
        except BackupError as error:
            raise BackupError(f"Nothing was restored. {error.message}") from error
        try:
            restored = _bring_up_to_date(connection, manifest)
            connection.commit()
        except BaseException:
            connection.rollback()
            for made in (*connection.scalars(_TABLES), *set(connection.scalars(_FUNCTIONS)) - functions):
                connection.exec_driver_sql(f"DROP {made.replace(' ', ' IF EXISTS ', 1)} CASCADE")
            connection.commit()
            click.echo("Nothing was restored.", err=True)
            raise
        connection.execute(text("ANALYZE"))  # a dump has no statistics, and plans made without are slow
        connection.commit()
    return restored


def _bring_up_to_date(connection: Connection, manifest: archive.Manifest) -> str:
    if schema.revision_of(connection) != manifest.revision:
        raise BackupError("The backup's tables are in a schema that is not on this role's search_path.")
    schema.upgrade(connection)
    with Session(connection) as db:
        held = db.scalars(select(Task.worker_id).where(Task.worker_id.is_not(None))).all()
        for worker in db.scalars(select(Worker).where(Worker.id.in_(held))).all():
            leases.release_all(db, worker)  # which uses up no try, as an expired lease would
        db.flush()
        users, submissions = (db.scalar(select(func.count(table.id))) for table in (User, Submission))
    return f"Users: {users:,}. Submissions: {submissions:,}. Jobs queued again: {len(held):,}."
