"""Add drafts, their checks, and rejudges"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def _key(name: str, table: str, *, nullable: bool = False) -> sa.Column:
    return sa.Column(name, sa.BigInteger(), sa.ForeignKey(f"{table}.id"), nullable=nullable)


def _bundle(name: str, *, nullable: bool = False) -> sa.Column:
    return sa.Column(name, sa.Text(), sa.ForeignKey("bundles.digest"), nullable=nullable)


def _created_at() -> sa.Column:
    return sa.Column(
        "created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False
    )


def upgrade() -> None:
    op.add_column("problem_versions", _bundle("solutions_digest", nullable=True))
    op.add_column("problem_versions", _key("publisher_id", "users", nullable=True))
    op.create_table(
        "drafts",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("slug", sa.Text(), nullable=False),
        sa.Column("state", sa.String(32), nullable=False),
        _key("author_id", "users"),
        _key("version_id", "problem_versions", nullable=True),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("manifest", sa.JSON(), nullable=False),
        sa.Column("typed_manifest", sa.Text(), nullable=False),
        sa.Column("statement", sa.Text(), nullable=False),
        _bundle("code_digest"),
        _bundle("starters_digest"),
        _bundle("solutions_digest", nullable=True),
        _created_at(),
    )
    op.create_index("drafts_open_key", "drafts", ["slug"], unique=True, postgresql_where="state = 'open'")
    op.create_table(
        "overrides",
        sa.Column("subject", sa.Text(), primary_key=True),
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("reason", sa.Text(), nullable=False),
        _key("author_id", "users"),
        _created_at(),
    )

    op.add_column("jobs", sa.Column("subject", sa.Text()))
    op.add_column("jobs", sa.Column("measures_only", sa.Boolean()))
    op.add_column("jobs", _key("draft_id", "drafts", nullable=True))
    op.add_column("jobs", _key("checked_version_id", "problem_versions", nullable=True))
    op.add_column("jobs", sa.Column("inspection", sa.JSON()))
    op.create_index("jobs_subject_idx", "jobs", ["subject"], postgresql_where="subject IS NOT NULL")

    op.create_table(
        "rejudges",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        _key("problem_id", "problems"),
        _key("from_version_id", "problem_versions"),
        _key("version_id", "problem_versions"),
        sa.Column("state", sa.String(32), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        _key("author_id", "users"),
        sa.Column("last_submission_id", sa.BigInteger(), nullable=False),
        sa.Column("changes", sa.JSON()),
        _created_at(),
        sa.Column("ended_at", sa.DateTime(timezone=True)),
        sa.UniqueConstraint("version_id"),
    )
    op.create_index(
        "rejudges_open_key", "rejudges", ["problem_id"], unique=True, postgresql_where="state = 'open'"
    )
