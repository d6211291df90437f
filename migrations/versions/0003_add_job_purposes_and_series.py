"""Give jobs a purpose and a priority, and add series"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "series",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column(
            "problem_version_id", sa.BigInteger(), sa.ForeignKey("problem_versions.id"), nullable=False
        ),
        sa.Column("hardware", sa.Text(), sa.ForeignKey("hardware_types.name"), nullable=False),
        sa.Column("submission_ids", sa.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("rounds", sa.BigInteger(), nullable=False),
        sa.Column("worker_id", sa.BigInteger(), sa.ForeignKey("workers.id")),
        sa.Column("starts", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True)),
    )
    # Until now each submission had one job, its own, which the defaults describe.
    op.add_column("jobs", sa.Column("kind", sa.Text(), server_default="job", nullable=False))
    op.add_column("jobs", sa.Column("purpose", sa.String(32), server_default="submission", nullable=False))
    op.add_column("jobs", sa.Column("priority", sa.BigInteger(), server_default="0", nullable=False))
    op.add_column("jobs", sa.Column("stands", sa.Boolean(), server_default="true", nullable=False))
    op.add_column("jobs", sa.Column("series_id", sa.BigInteger(), sa.ForeignKey("series.id")))
    op.add_column("jobs", sa.Column("series_start", sa.BigInteger()))
    op.alter_column("jobs", "submission_id", nullable=True)
    op.alter_column("jobs", "problem_version_id", nullable=True)
    op.drop_index("jobs_queued_idx")
    op.create_index(
        "jobs_queued_idx", "jobs", ["hardware", "priority", "id"], postgresql_where="status = 'queued'"
    )
    op.create_index("jobs_standing_key", "jobs", ["submission_id"], unique=True, postgresql_where="stands")
    op.create_index("jobs_series_idx", "jobs", ["series_id"], postgresql_where="series_id IS NOT NULL")
    op.create_index("jobs_problem_version_id_idx", "jobs", ["problem_version_id"])
    op.add_column("problems", sa.Column("is_hidden", sa.Boolean(), server_default="false", nullable=False))
