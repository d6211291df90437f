"""Add turns and quotas"""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"

UNFINISHED = "status IN ('queued', 'building', 'running')"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("turn", sa.BigInteger(), server_default="0", nullable=False))
    op.add_column("jobs", sa.Column("user_id", sa.BigInteger(), sa.ForeignKey("users.id")))
    op.add_column("jobs", sa.Column("competition_id", sa.BigInteger(), sa.ForeignKey("competitions.id")))
    op.add_column("jobs", sa.Column("reserved_seconds", sa.Double()))
    # The first sweep deals out their turns.
    op.execute(f"""
        UPDATE jobs SET (user_id, competition_id) = (
            SELECT user_id, CASE WHEN NOT by_organizer THEN competition_id END
            FROM submissions WHERE id = jobs.submission_id
        )
        WHERE {UNFINISHED} AND purpose = 'submission'
    """)
    op.drop_index("jobs_queued_idx")
    op.create_index(
        "jobs_waiting_idx",
        "jobs",
        ["hardware", "needs", "priority", "turn", "id"],
        postgresql_where=sa.text("status = 'queued'"),
    )
    op.create_index(
        "jobs_unfinished_idx",
        "jobs",
        ["user_id", "hardware", "turn"],
        postgresql_where=sa.text(f"user_id IS NOT NULL AND {UNFINISHED}"),
    )
    op.create_table(
        "rounds",
        sa.Column("hardware", sa.Text(), sa.ForeignKey("hardware_types.name"), primary_key=True),
        sa.Column("turn", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "quota_settings",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("quota", sa.String(32), nullable=False),
        sa.Column("user_id", sa.BigInteger(), sa.ForeignKey("users.id"), index=True),
        sa.Column("competition_id", sa.BigInteger(), sa.ForeignKey("competitions.id", ondelete="CASCADE")),
        sa.Column("amount", sa.BigInteger()),
    )
    # A site that is in use has had no limits, and the defaults could stop it in mid-contest.
    op.execute("""
        INSERT INTO quota_settings (quota)
        SELECT unnest(ARRAY[
            'user_waiting', 'user_submissions', 'user_gpu_seconds',
            'team_waiting', 'team_submissions', 'team_gpu_seconds', 'site_gpu_seconds'
        ]) WHERE EXISTS (SELECT FROM submissions)
    """)
    op.create_table(
        "quota_use",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("user_id", sa.BigInteger()),
        sa.Column("competition_id", sa.BigInteger()),
        sa.Column("submissions", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("gpu_seconds", sa.Double(), server_default="0", nullable=False),
        sa.Column("forgiven_seconds", sa.Double(), server_default="0", nullable=False),
    )
    op.create_index("quota_use_day_user_id_idx", "quota_use", ["day", "user_id"])
    op.create_table(
        "quota_holds",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.Column("competition_id", sa.BigInteger()),
        sa.Column("until", sa.DateTime(timezone=True), nullable=False),
    )
