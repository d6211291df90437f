"""The connection to Postgres, and what all tables share."""

import json
import select
import time
from datetime import datetime, timedelta
from enum import StrEnum
from functools import partial
from typing import Annotated, Any, TypeVar

import psycopg
from pydantic import BaseModel
from sqlalchemy import (
    JSON,
    BigInteger,
    ColumnElement,
    DateTime,
    Dialect,
    Engine,
    Enum,
    Identity,
    MetaData,
    Text,
    TypeDecorator,
    create_engine,
    event,
    func,
    make_url,
)
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.exc import ArgumentError, DBAPIError, InvalidatePoolError, OperationalError
from sqlalchemy.orm import DeclarativeBase, Session, mapped_column
from sqlalchemy.pool import ConnectionPoolEntry

from hotlap_app.core.errors import HotlapError

MAX_ID = 2**63 - 1
ARRIVED = "hotlap.arrived"
_PATIENCE = {
    "connect_timeout": "5",
    # A server whose host has gone says nothing, and the system's defaults wait for hours.
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "20000",
}
_FROZEN_SECONDS = 20
_RETURNED, _TRUSTED_SECONDS = "hotlap.returned", 1

Id = Annotated[int, mapped_column(Identity(), primary_key=True)]
Now = Annotated[datetime, mapped_column(server_default=func.now())]
_Value = TypeVar("_Value", bound=BaseModel)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "%(table_name)s_pkey",
            "fk": "%(table_name)s_%(column_0_N_name)s_fkey",
            "uq": "%(table_name)s_%(column_0_N_name)s_key",
            "ix": "%(table_name)s_%(column_0_N_name)s_idx",
        }
    )
    type_annotation_map = {
        int: BigInteger,
        str: Text,
        datetime: DateTime(timezone=True),
        # Stored as plain text, so that a new member needs no migration.
        StrEnum: Enum(
            StrEnum, native_enum=False, length=32, values_callable=lambda kind: [item.value for item in kind]
        ),
    }


class Document(TypeDecorator[_Value]):
    """A protocol value in a `json` column. `jsonb` would reorder a case's parameters, and so rename it."""

    impl = JSON(none_as_null=True)
    cache_ok = True

    def __init__(self, model: type[_Value]) -> None:
        super().__init__()
        self.model = model

    def process_bind_param(self, value: _Value | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value.model_dump_json())

    def process_result_value(self, value: Any, dialect: Dialect) -> _Value | None:
        return None if value is None else self.model.model_validate(value)


class Key(Document[_Value]):
    """A value that SQL can compare and group by. Defaults are left out, so a new field changes no key."""

    impl = JSONB(none_as_null=True)
    cache_ok = True

    def process_bind_param(self, value: _Value | None, dialect: Dialect) -> Any:
        return None if value is None else value.model_dump(mode="json", exclude_defaults=True)


def arrival(db: Session) -> ColumnElement[datetime]:
    """When the request's last byte came, by the database's clock. A busy site makes no upload late."""
    return func.clock_timestamp() - waited(db)


def waited(db: Session) -> timedelta:
    """Since the request's last byte came."""
    now = time.monotonic()
    return timedelta(seconds=now - db.info.get(ARRIVED, now))


def is_away(error: DBAPIError) -> bool:
    """Whether the same statement may work later."""
    return isinstance(error, OperationalError) or error.connection_invalidated


def unlock_if_frozen(engine: Engine) -> None:
    """Have Postgres end a silent transaction, or a frozen process's locks would stop all the others."""

    @event.listens_for(engine, "connect")
    def limit(connection: Any, _record: object) -> None:
        connection.execute(f"SET idle_in_transaction_session_timeout = '{_FROZEN_SECONDS}s'")
        connection.commit()


def connect(database_url: str, *, connections: int = 1) -> Engine:
    try:
        url = make_url(database_url)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise HotlapError("The database URL must look like postgresql://USER:PASSWORD@HOST/NAME.")
    engine = create_engine(
        url.set(drivername="postgresql+psycopg", query={**_PATIENCE, **url.query}),
        pool_size=connections,
        max_overflow=0,
        hide_parameters=True,
        json_serializer=partial(json.dumps, separators=(",", ":")),
    )
    _replace_dead_connections(engine)
    return engine


def _replace_dead_connections(engine: Engine) -> None:
    """As `pool_pre_ping`, but one that has just worked, and has heard no goodbye since, is trusted.

    `pool_pre_ping` would add a round trip to every request of a busy site.
    """

    @event.listens_for(engine, "checkin")
    def note(_connection: Any, record: ConnectionPoolEntry) -> None:
        record.info[_RETURNED] = time.monotonic()

    @event.listens_for(engine, "checkout")
    def check(connection: Any, record: ConnectionPoolEntry, _proxy: object) -> None:
        if (returned := record.info.get(_RETURNED)) is None:
            return
        try:
            heard = select.poll()
            heard.register(connection.fileno(), select.POLLIN)
            if time.monotonic() > returned + _TRUSTED_SECONDS or heard.poll(0):
                engine.dialect.do_ping(connection)
        except psycopg.Error as error:
            raise InvalidatePoolError(str(error)) from error
