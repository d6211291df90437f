"""Bound artifacts, downloads and drafts"""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

_SIZES = {
    "builds": "octet_length(log) + (SELECT coalesce(sum(octet_length(content)), 0) "
    "FROM bundle_files WHERE bundle_digest = artifact_digest)",
    "downloads": "octet_length(content)",
}


def upgrade() -> None:
    # Downloads and drafts that are stored already age from now.
    op.add_column(
        "downloads",
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
    )
    op.add_column("drafts", sa.Column("dropped_at", sa.DateTime(timezone=True)))
    op.execute("UPDATE drafts SET dropped_at = now() WHERE state IN ('replaced', 'discarded')")

    op.drop_index("builds_created_at_idx")
    for table, size in _SIZES.items():
        op.add_column(table, sa.Column("size", sa.BigInteger(), server_default="0", nullable=False))
        op.execute(f"ALTER TABLE {table} DISABLE TRIGGER immutable")
        op.execute(f"UPDATE {table} SET size = {size}")
        op.execute(f"ALTER TABLE {table} ENABLE TRIGGER immutable")
        op.create_index(f"{table}_created_at_size_idx", table, ["created_at", "size"])

    # Without these, each deletion reads a whole table to check a foreign key.
    op.create_index("builds_artifact_digest_idx", "builds", ["artifact_digest"])
    op.create_index("submissions_bundle_digest_idx", "submissions", ["bundle_digest"])
    op.create_index("jobs_draft_idx", "jobs", ["draft_id"], postgresql_where=sa.text("draft_id IS NOT NULL"))
