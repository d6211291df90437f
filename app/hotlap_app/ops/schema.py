"""The whole schema, and bringing a database up to it."""

import importlib
import pkgutil
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import Connection, func, select

from hotlap_app import models
from hotlap_app.core.database import Base
from hotlap_app.core.errors import HotlapError

for _module in pkgutil.iter_modules(models.__path__, f"{models.__name__}."):
    importlib.import_module(_module.name)
metadata = Base.metadata
_MIGRATING = func.hashtext("hotlap.migrate")


def migrations_folder() -> Path:
    package = Path(__file__).resolve().parents[1]
    installed, checkout = package / "migrations", package.parent.parent / "migrations"
    return installed if installed.is_dir() else checkout


def alembic_config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(migrations_folder()).replace("%", "%%"))
    return config


def upgrade(connection: Connection) -> None:
    """Processes that start together take turns, within the caller's transaction."""
    connection.execute(select(func.pg_advisory_xact_lock(_MIGRATING)))
    try:
        command.upgrade(alembic_config(connection), "head")
    except CommandError as error:
        raise HotlapError(
            f"Cannot migrate the database. Was it written by a newer Hotlap? {error}"
        ) from error


def hold_off_migrations(connection: Connection) -> None:
    """Until it closes, only this connection can `upgrade`."""
    connection.execute(select(func.pg_advisory_lock(_MIGRATING)))


def revision_of(connection: Connection) -> str | None:
    """The database's last migration. None if it has had none."""
    return MigrationContext.configure(connection).get_current_revision()


def knows(revision: str) -> bool:
    return any(
        one.revision == revision for one in ScriptDirectory.from_config(alembic_config()).walk_revisions()
    )
