"""Rank new final boards by time alone, and mark the rejudges whose record is still to be completed"""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    for table, name in (
        ("boards", "finalists_lead"),
        ("board_entries", "is_remeasured"),
        ("rejudges", "has_partial_changes"),
    ):
        op.add_column(table, sa.Column(name, sa.Boolean(), server_default="false", nullable=False))
    op.execute("UPDATE boards SET finalists_lead = true WHERE is_decided AND series_id IS NOT NULL")
    op.execute("UPDATE board_entries SET is_remeasured = true WHERE tier = 0")
    op.execute("SET CONSTRAINTS ALL IMMEDIATE")
