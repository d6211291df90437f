"""Add what is owed to Discord"""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def _create(table: str, *own: sa.schema.SchemaItem) -> None:
    op.create_table(
        table,
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("not_before", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("failures", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        *own,
        sa.PrimaryKeyConstraint("id", name=f"{table}_pkey"),
    )
    op.create_index(f"{table}_owed_idx", table, ["id"], postgresql_where=sa.text("ended_at IS NULL"))


def upgrade() -> None:
    _create(
        "discord_replies",
        sa.Column("interaction_id", sa.Text(), nullable=False),
        sa.Column("call", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("token", sa.Text(), nullable=True),
        sa.Column("is_carried_out", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.Column("submission_ids", sa.ARRAY(sa.BigInteger()), nullable=True),
        sa.Column("refresh_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=True),
        sa.Column("shown", sa.Text(), nullable=True),
        sa.UniqueConstraint("interaction_id", name="discord_replies_interaction_id_key"),
    )
    _create(
        "discord_announcements",
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="discord_announcements_job_id_fkey"),
    )
