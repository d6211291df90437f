"""Mark deleted submissions"""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("submissions", sa.Column("deleted_at", sa.DateTime(timezone=True), nullable=True))
