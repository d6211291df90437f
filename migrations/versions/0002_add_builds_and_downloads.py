"""Add builds, downloads and what workers advertise"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0002"
down_revision = "0001"

_FIRST_VECTORADD = "a90f706e177085066c0272ab3e57172a987df42177092d89d470aa50916d1cc0"
"""The only reference problem that was published before this migration. Any other is an organizer's."""


def upgrade() -> None:
    op.create_table(
        "builds",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("submission_digest", sa.Text(), nullable=False),
        sa.Column("problem_version_id", sa.BigInteger(), nullable=False),
        sa.Column("target", JSONB(), nullable=False),
        sa.Column("toolchain", sa.Text(), nullable=False),
        sa.Column("artifact_digest", sa.Text(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("log", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(
            ["submission_digest"], ["bundles.digest"], name="builds_submission_digest_fkey"
        ),
        sa.ForeignKeyConstraint(["artifact_digest"], ["bundles.digest"], name="builds_artifact_digest_fkey"),
        sa.ForeignKeyConstraint(
            ["problem_version_id"], ["problem_versions.id"], name="builds_problem_version_id_fkey"
        ),
        sa.PrimaryKeyConstraint("id", name="builds_pkey"),
        sa.UniqueConstraint(
            "submission_digest", "problem_version_id", "target", "toolchain", name="builds_inputs_key"
        ),
    )
    op.create_index("builds_created_at_idx", "builds", ["created_at"])
    op.create_table(
        "downloads",
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="downloads_job_id_fkey"),
        sa.PrimaryKeyConstraint("job_id", "name", name="downloads_pkey"),
    )
    for table in ("builds", "downloads"):
        op.execute(f"CREATE TRIGGER immutable BEFORE UPDATE ON {table} EXECUTE FUNCTION refuse_update()")

    op.add_column("jobs", sa.Column("needs", JSONB(), server_default="{}", nullable=False))
    op.add_column("jobs", sa.Column("build_id", sa.BigInteger(), nullable=True))
    op.add_column("jobs", sa.Column("build_reused", sa.Boolean(), server_default="false", nullable=False))
    op.create_foreign_key("jobs_build_id_fkey", "jobs", "builds", ["build_id"], ["id"], ondelete="SET NULL")
    op.create_index("jobs_build_id_idx", "jobs", ["build_id"])
    op.add_column("job_attempts", sa.Column("builds_for", sa.JSON(), nullable=True))

    op.add_column("workers", sa.Column("runner", sa.JSON(), nullable=True))
    op.add_column("workers", sa.Column("builder", sa.JSON(), nullable=True))
    op.add_column("workers", sa.Column("live_until", sa.DateTime(timezone=True), nullable=True))

    op.add_column("problem_versions", sa.Column("continues_id", sa.BigInteger(), nullable=True))
    op.create_foreign_key(
        "problem_versions_continues_id_fkey", "problem_versions", "problem_versions", ["continues_id"], ["id"]
    )
    op.add_column("problems", sa.Column("is_reference", sa.Boolean(), server_default="false", nullable=False))
    op.execute(
        "UPDATE problems SET is_reference = true FROM problem_versions "
        f"WHERE problem_id = problems.id AND number = current_version AND digest = '{_FIRST_VECTORADD}'"
    )
