"""Alembic's entry: on the connection that Hotlap hands over, or else on HOTLAP_DATABASE_URL."""

import os
from typing import Any, Literal

from alembic import context
from sqlalchemy import Connection, Enum

from hotlap_app.core.database import Document, Key, connect
from hotlap_app.ops.schema import metadata


def render_item(kind: str, item: Any, _: object) -> str | Literal[False]:
    """A migration names plain column types, since it must outlive today's classes."""
    if kind == "type" and isinstance(item, Enum):
        return f"sa.String({item.length})"
    if kind == "type" and isinstance(item, Key):
        return "sa.dialects.postgresql.JSONB()"
    return "sa.JSON()" if kind == "type" and isinstance(item, Document) else False


def run(connection: Connection) -> None:
    context.configure(
        connection, target_metadata=metadata, render_item=render_item, compare_server_default=True
    )
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:
    with connect(os.environ["HOTLAP_DATABASE_URL"]).begin() as own:
        run(own)
