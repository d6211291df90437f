"""Keep which versions competitors have seen, withdrawn invitations, and what a draft was begun from"""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"

# Of a problem that may have been hidden, only a competitor's job proves that a version was seen.
_SHOWN = """
UPDATE problems SET shown_versions = ARRAY(
    SELECT number FROM problem_versions AS version
    WHERE problem_id = problems.id AND (
        NOT (
            is_hidden
            OR EXISTS (SELECT FROM competition_problems WHERE slug = problems.slug)
            OR EXISTS (SELECT FROM submissions WHERE problem_id = problems.id AND competition_id IS NOT NULL)
            OR EXISTS (
                SELECT FROM audit_events
                WHERE subject = 'problem ' || problems.slug AND action IN ('problem.hide', 'problem.show')
            )
        )
        OR EXISTS (
            SELECT FROM jobs JOIN submissions ON submissions.id = submission_id
            WHERE problem_version_id = version.id AND NOT by_organizer
        )
    )
    ORDER BY number
)
"""
_PUBLIC = """
UPDATE problems SET public_version = current_version
FROM problem_versions AS version, competition_problems AS listed, competitions
WHERE version.problem_id = problems.id AND version.number = current_version AND NOT is_hidden
    AND listed.slug = problems.slug AND competitions.id = listed.competition_id
    AND version.created_at < competitions.created_at
"""
_BASES = """
UPDATE drafts SET base_id = (
    SELECT version.id FROM problem_versions AS version
    JOIN problems ON problems.id = version.problem_id
    LEFT JOIN rejudges ON rejudges.version_id = version.id
    WHERE problems.slug = drafts.slug AND coalesce(rejudges.state, 'applied') = 'applied'
        AND coalesce(rejudges.ended_at, version.created_at) <= drafts.created_at
    ORDER BY version.number DESC LIMIT 1
)
WHERE state = 'open'
"""
_WITHDRAWN = """
INSERT INTO invitations (competition_id, user_id, is_withdrawn)
SELECT DISTINCT competitions.id, users.id, true FROM audit_events AS event
JOIN competitions ON event.subject = 'competition ' || slug AND event.created_at > competitions.created_at
JOIN users ON users.name = event.details ->> 'user'
WHERE action = 'competition.uninvite'
ON CONFLICT DO NOTHING
"""


def upgrade() -> None:
    for table, column in (
        ("problems", sa.Column("is_unchecked", sa.Boolean(), server_default="false", nullable=False)),
        (
            "problems",
            sa.Column("shown_versions", sa.ARRAY(sa.BigInteger()), server_default="{}", nullable=False),
        ),
        ("problems", sa.Column("public_version", sa.BigInteger())),
        ("drafts", sa.Column("publish_order", sa.JSON())),
        ("drafts", sa.Column("base_id", sa.BigInteger(), sa.ForeignKey("problem_versions.id"))),
        (
            "competition_problems",
            sa.Column("default_hardware", sa.ARRAY(sa.Text()), server_default="{}", nullable=False),
        ),
        ("invitations", sa.Column("is_withdrawn", sa.Boolean(), server_default="false", nullable=False)),
    ):
        op.add_column(table, column)
    for table in ("drafts", "overrides", "rejudges"):
        op.alter_column(table, "author_id", nullable=True)
    for statement in (_SHOWN, _PUBLIC, _BASES, _WITHDRAWN):
        op.execute(statement)
    # Another migration may follow in this transaction, and alter these tables.
    op.execute("SET CONSTRAINTS ALL IMMEDIATE")
