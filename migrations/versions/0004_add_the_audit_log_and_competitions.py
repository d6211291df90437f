"""Add the audit log and competitions"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "competitions",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("slug", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("timezone", sa.Text(), nullable=True),
        sa.Column("opens", sa.DateTime(timezone=True), nullable=True),
        sa.Column("freeze", sa.DateTime(timezone=True), nullable=True),
        sa.Column("deadline", sa.DateTime(timezone=True), nullable=True),
        sa.Column("hardware", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("access", sa.String(32), nullable=False),
        sa.Column("invitation_code", sa.Text(), nullable=False),
        sa.Column("team_size", sa.BigInteger(), nullable=False),
        sa.Column("finalists", sa.BigInteger(), nullable=False),
        sa.Column("code_is_open", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name="competitions_pkey"),
        sa.UniqueConstraint("invitation_code", name="competitions_invitation_code_key"),
        sa.UniqueConstraint("slug", name="competitions_slug_key"),
    )
    op.create_table(
        "audit_events",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("actor_id", sa.BigInteger(), nullable=True),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["actor_id"], ["users.id"], name="audit_events_actor_id_fkey"),
        sa.PrimaryKeyConstraint("id", name="audit_events_pkey"),
    )
    op.create_index("audit_events_subject_idx", "audit_events", ["subject"])
    op.create_table(
        "competition_problems",
        sa.Column("slug", sa.Text(), nullable=False),
        sa.Column("competition_id", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("own_opens", sa.DateTime(timezone=True), nullable=True),
        sa.Column("own_freeze", sa.DateTime(timezone=True), nullable=True),
        sa.Column("own_deadline", sa.DateTime(timezone=True), nullable=True),
        sa.Column("own_hardware", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("settled_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["competition_id"], ["competitions.id"], name="competition_problems_competition_id_fkey"
        ),
        sa.PrimaryKeyConstraint("slug", name="competition_problems_pkey"),
    )
    op.create_index("competition_problems_competition_id_idx", "competition_problems", ["competition_id"])
    op.create_table(
        "invitations",
        sa.Column("competition_id", sa.BigInteger(), nullable=False),
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["competition_id"],
            ["competitions.id"],
            name="invitations_competition_id_fkey",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="invitations_user_id_fkey"),
        sa.PrimaryKeyConstraint("competition_id", "user_id", name="invitations_pkey"),
    )
    op.create_table(
        "teams",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("competition_id", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("code", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["competition_id"], ["competitions.id"], name="teams_competition_id_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="teams_pkey"),
        sa.UniqueConstraint("code", name="teams_code_key"),
    )
    op.create_index(
        "teams_lower_name_key", "teams", ["competition_id", sa.literal_column("lower(name)")], unique=True
    )
    op.create_table(
        "team_members",
        sa.Column("competition_id", sa.BigInteger(), nullable=False),
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.Column("team_id", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["competition_id"],
            ["competitions.id"],
            name="team_members_competition_id_fkey",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["team_id"], ["teams.id"], name="team_members_team_id_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="team_members_user_id_fkey"),
        sa.PrimaryKeyConstraint("competition_id", "user_id", name="team_members_pkey"),
    )
    op.create_index("team_members_team_id_idx", "team_members", ["team_id"])
    op.execute(
        "CREATE TRIGGER immutable BEFORE UPDATE OR DELETE ON audit_events EXECUTE FUNCTION refuse_update()"
    )
