"""Note the last sweep, so that an outage counts against no lease"""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_table(
        "sweeps",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("last_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("sweeps_pkey")),
    )
    # This very upgrade is an outage too.
    op.execute("INSERT INTO sweeps SELECT 1, max(last_seen_at) FROM workers HAVING count(last_seen_at) > 0")
