"""Have triggers stamp every change to what surrounds a board, so that no cached copy outlives one

The triggers are deferred. A later migration that writes to one of their tables and then alters it must run
`SET CONSTRAINTS ALL IMMEDIATE` in between.
"""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"

_ANY_CHANGE = (
    "problems",
    "problem_versions",
    "rejudges",
    "competitions",
    "competition_problems",
    "invitations",
    "hardware_types",
)
_TRIGGERS = (
    *(("stamp_context", "INSERT OR UPDATE OR DELETE", table, "true") for table in _ANY_CHANGE),
    ("stamp_context", "INSERT OR UPDATE OF hardware, token_hash OR DELETE", "workers", "true"),
    ("stamp_context", "INSERT OR UPDATE", "jobs", "NEW.kind = 'check' AND NEW.status = 'done'"),
    ("stamp_context", "INSERT OR DELETE", "boards", "true"),
    ("stamp_context_on_update", "UPDATE", "boards", "to_jsonb(OLD) - 'stamp' <> to_jsonb(NEW) - 'stamp'"),
)


def upgrade() -> None:
    op.add_column("boards", sa.Column("is_empty", sa.Boolean(), server_default="false", nullable=False))
    op.execute(
        "UPDATE boards SET is_empty = NOT EXISTS (SELECT FROM board_entries WHERE board_id = boards.id)"
    )
    op.create_table(
        "context_stamps",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("stamp", sa.Uuid(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("context_stamps_pkey")),
    )
    op.execute("INSERT INTO context_stamps VALUES (1, gen_random_uuid())")
    op.execute("""
        CREATE FUNCTION stamp_context() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            UPDATE context_stamps SET stamp = gen_random_uuid();
            RETURN NULL;
        END $$
    """)
    # Deferred, so that the stamp's lock is the last that a transaction takes, and cannot deadlock.
    for name, events, table, condition in _TRIGGERS:
        op.execute(
            f"CREATE CONSTRAINT TRIGGER {name} AFTER {events} ON {table} INITIALLY DEFERRED "
            f"FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION stamp_context()"
        )
