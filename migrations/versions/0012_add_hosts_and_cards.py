"""Add hosts and cards"""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("hardware_types", sa.Column("card", sa.JSON(), nullable=True))
    op.add_column("workers", sa.Column("host_id", sa.BigInteger(), nullable=True))
    op.add_column("workers", sa.Column("card", sa.JSON(), nullable=True))
    op.add_column("workers", sa.Column("checked_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("workers", sa.Column("set_aside", sa.Text(), nullable=True))
    op.add_column("workers", sa.Column("passes", sa.BigInteger(), server_default="0", nullable=False))
    op.create_foreign_key("workers_host_id_fkey", "workers", "workers", ["host_id"], ["id"])
