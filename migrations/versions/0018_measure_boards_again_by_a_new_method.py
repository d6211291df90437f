"""Keep a board in view while its submissions are measured again by a new timing method"""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"

# Of boards that differ only in their method, the one of these two was in view, or else the newest.
_HIDDEN = """
UPDATE boards SET is_replaced = true WHERE id IN (
    SELECT id FROM (
        SELECT id, row_number() OVER (
            PARTITION BY problem_version_id, hardware, competition_id, kind
            ORDER BY method = CASE hardware WHEN 'cpu' THEN 'monotonic-1' ELSE 'gated-events-1' END DESC,
                id DESC
        ) AS place
        FROM boards
    ) AS ordered WHERE place > 1
)
"""


def upgrade() -> None:
    op.add_column("boards", sa.Column("is_replaced", sa.Boolean(), server_default="false", nullable=False))
    op.add_column("boards", sa.Column("queued_for", sa.Text()))
    op.add_column("boards", sa.Column("retiming", sa.JSON()))
    op.add_column("jobs", sa.Column("method", sa.Text()))
    op.execute(_HIDDEN)
