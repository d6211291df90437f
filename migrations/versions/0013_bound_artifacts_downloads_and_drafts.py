"""Bound artifacts, downloads and drafts"""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    # Downloads and drafts that are stored already get no date, and so are kept for good.
    op.add_column("downloads", sa.Column("created_at", sa.DateTime(timezone=True)))
    op.alter_column("downloads", "created_at", server_default=sa.text("now()"))
    op.add_column("drafts", sa.Column("dropped_at", sa.DateTime(timezone=True)))

    op.drop_index("builds_created_at_idx")
    for table in ("builds", "downloads"):
        op.add_column(table, sa.Column("size", sa.BigInteger(), server_default="0", nullable=False))
        op.create_index(f"{table}_created_at_size_idx", table, ["created_at", "size"])
    op.execute("ALTER TABLE builds DISABLE TRIGGER immutable")
    op.execute("""
        UPDATE builds SET size = octet_length(log) + (
            SELECT coalesce(sum(octet_length(content)), 0) FROM bundle_files
            WHERE bundle_digest = artifact_digest
        )
    """)
    op.execute("ALTER TABLE builds ENABLE TRIGGER immutable")

    # Without these, each deletion reads a whole table to check a foreign key.
    op.create_index("builds_artifact_digest_idx", "builds", ["artifact_digest"])
    op.create_index("submissions_bundle_digest_idx", "submissions", ["bundle_digest"])
    op.create_index("jobs_draft_idx", "jobs", ["draft_id"], postgresql_where=sa.text("draft_id IS NOT NULL"))
