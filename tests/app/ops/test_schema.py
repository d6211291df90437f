"""The migrations build exactly what the models say."""

import pytest
from alembic import command
from sqlalchemy import text

import hotlap_app.main  # noqa: F401 (every model that the site uses)
from hotlap_app import admin
from hotlap_app.core.database import connect
from hotlap_app.ops import schema

CATALOGUE = """
WITH own AS (
    SELECT oid, relname FROM pg_class
    WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r' AND relname <> 'alembic_version'
)
SELECT concat_ws(' ', relname, attname, format_type(atttypid, atttypmod), attnotnull, attidentity,
                 attgenerated, nullif(attcollation, 0)::regcollation, pg_get_expr(adbin, adrelid))
    FROM own JOIN pg_attribute ON attrelid = own.oid AND attnum > 0 AND NOT attisdropped
    LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
UNION SELECT concat_ws(' ', relname, conname, pg_get_constraintdef(pg_constraint.oid))
    FROM own JOIN pg_constraint ON conrelid = own.oid AND contype NOT IN ('n', 't')
UNION SELECT pg_get_indexdef(indexrelid, 0, true) FROM own JOIN pg_index ON indrelid = own.oid
"""
"""Models declare no triggers. The tests of what each trigger is for check those."""


def differences(connection):
    """By Postgres's own account. Alembic's comparison overlooks keys, checks and an index's condition."""
    migrated = set(connection.scalars(text(CATALOGUE)))
    with connection.begin_nested() as scratch:
        connection.execute(text("CREATE SCHEMA modelled; SET LOCAL search_path = modelled"))
        schema.metadata.create_all(connection, checkfirst=False)
        modelled = set(connection.scalars(text(CATALOGUE)))
        scratch.rollback()
    return sorted(
        [f"migrations: {one}" for one in migrated - modelled]
        + [f"models: {one}" for one in modelled - migrated]
    )


@pytest.fixture
def connection(database_url):
    admin.migrate(database_url)
    admin.migrate(database_url)
    engine = connect(database_url)
    with engine.begin() as connection:
        yield connection
    engine.dispose()


@pytest.mark.filterwarnings("error::sqlalchemy.exc.SAWarning", "error::UserWarning")
def test_migrations_build_exactly_the_models(connection):
    command.check(schema.alembic_config(connection))
    assert differences(connection) == []

    drifts = {
        "jobs attempt integer": "ALTER TABLE jobs ALTER attempt TYPE integer",
        "jobs priority bigint t": "ALTER TABLE jobs ALTER priority SET DEFAULT 1",
        "evaluations method text f": "ALTER TABLE evaluations ALTER method DROP NOT NULL",
        "pauses_pkey": "ALTER TABLE pauses DROP CONSTRAINT pauses_pkey",
        "CHECK (": "ALTER TABLE jobs ADD CHECK (failures >= 0)",
        "WHERE verdict::text = 'passed'": "DROP INDEX evaluations_suspect_idx; "
        "CREATE INDEX evaluations_suspect_idx ON evaluations (id) WHERE verdict = 'passed'",
    }
    connection.execute(text("; ".join(drifts.values())))
    seen = "\n".join(differences(connection))
    assert [sign for sign in drifts if sign not in seen] == []
