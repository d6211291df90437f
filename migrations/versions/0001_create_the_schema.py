"""Create the schema"""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "bundles",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="bundles_pkey"),
    )
    op.create_table(
        "hardware_types",
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="hardware_types_pkey"),
    )
    op.create_index(
        "hardware_types_lower_name_key", "hardware_types", [sa.literal_column("lower(name)")], unique=True
    )
    op.create_table(
        "problems",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("slug", sa.Text(), nullable=False),
        sa.Column("current_version", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name="problems_pkey"),
        sa.UniqueConstraint("slug", name="problems_slug_key"),
    )
    op.create_table(
        "users",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.String(32), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name="users_pkey"),
    )
    op.create_index("users_lower_name_key", "users", [sa.literal_column("lower(name)")], unique=True)
    op.create_table(
        "api_tokens",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("token_hash", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="api_tokens_user_id_fkey"),
        sa.PrimaryKeyConstraint("id", name="api_tokens_pkey"),
        sa.UniqueConstraint("token_hash", name="api_tokens_token_hash_key"),
    )
    op.create_index("api_tokens_user_id_idx", "api_tokens", ["user_id"])
    op.create_table(
        "browser_sessions",
        sa.Column("token_hash", sa.LargeBinary(), nullable=False),
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="browser_sessions_user_id_fkey"),
        sa.PrimaryKeyConstraint("token_hash", name="browser_sessions_pkey"),
    )
    op.create_index("browser_sessions_expires_at_idx", "browser_sessions", ["expires_at"])
    op.create_index("browser_sessions_user_id_idx", "browser_sessions", ["user_id"])
    op.create_table(
        "bundle_files",
        sa.Column("bundle_digest", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["bundle_digest"], ["bundles.digest"], name="bundle_files_bundle_digest_fkey"
        ),
        sa.PrimaryKeyConstraint("bundle_digest", "path", name="bundle_files_pkey"),
    )
    op.create_table(
        "problem_versions",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("problem_id", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("manifest", sa.JSON(), nullable=False),
        sa.Column("statement", sa.Text(), nullable=False),
        sa.Column("code_digest", sa.Text(), nullable=False),
        sa.Column("starters_digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(
            ["code_digest"], ["bundles.digest"], name="problem_versions_code_digest_fkey"
        ),
        sa.ForeignKeyConstraint(["problem_id"], ["problems.id"], name="problem_versions_problem_id_fkey"),
        sa.ForeignKeyConstraint(
            ["starters_digest"], ["bundles.digest"], name="problem_versions_starters_digest_fkey"
        ),
        sa.PrimaryKeyConstraint("id", name="problem_versions_pkey"),
        sa.UniqueConstraint("problem_id", "number", name="problem_versions_problem_id_number_key"),
    )
    op.create_table(
        "submissions",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.Column("problem_id", sa.BigInteger(), nullable=False),
        sa.Column("hardware", sa.Text(), nullable=False),
        sa.Column("mode", sa.String(32), nullable=False),
        sa.Column("bundle_digest", sa.Text(), nullable=False),
        sa.Column("idempotency_key", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["bundle_digest"], ["bundles.digest"], name="submissions_bundle_digest_fkey"),
        sa.ForeignKeyConstraint(["hardware"], ["hardware_types.name"], name="submissions_hardware_fkey"),
        sa.ForeignKeyConstraint(["problem_id"], ["problems.id"], name="submissions_problem_id_fkey"),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="submissions_user_id_fkey"),
        sa.PrimaryKeyConstraint("id", name="submissions_pkey"),
    )
    op.create_index("submissions_user_id_id_idx", "submissions", ["user_id", "id"])
    op.create_index(
        "submissions_user_id_idempotency_key_idx",
        "submissions",
        ["user_id", "idempotency_key"],
        unique=True,
        postgresql_where=sa.text("idempotency_key IS NOT NULL"),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("token_hash", sa.LargeBinary(), nullable=True),
        sa.Column("hardware", sa.Text(), nullable=True),
        sa.Column("queue", sa.Text(), nullable=True),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("last_seen_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["hardware"], ["hardware_types.name"], name="workers_hardware_fkey"),
        sa.PrimaryKeyConstraint("id", name="workers_pkey"),
        sa.UniqueConstraint("name", name="workers_name_key"),
        sa.UniqueConstraint("token_hash", name="workers_token_hash_key"),
    )
    op.create_table(
        "boards",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("problem_version_id", sa.BigInteger(), nullable=False),
        sa.Column("hardware", sa.Text(), nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["hardware"], ["hardware_types.name"], name="boards_hardware_fkey"),
        sa.ForeignKeyConstraint(
            ["problem_version_id"], ["problem_versions.id"], name="boards_problem_version_id_fkey"
        ),
        sa.PrimaryKeyConstraint("id", name="boards_pkey"),
        sa.UniqueConstraint(
            "problem_version_id", "hardware", "method", name="boards_problem_version_id_hardware_method_key"
        ),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("submission_id", sa.BigInteger(), nullable=False),
        sa.Column("problem_version_id", sa.BigInteger(), nullable=False),
        sa.Column("hardware", sa.Text(), nullable=False),
        sa.Column("status", sa.String(32), nullable=False),
        sa.Column("attempt", sa.BigInteger(), nullable=False),
        sa.Column("failures", sa.BigInteger(), nullable=False),
        sa.Column("worker_id", sa.BigInteger(), nullable=True),
        sa.Column("lease_expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("progress", sa.JSON(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["hardware"], ["hardware_types.name"], name="jobs_hardware_fkey"),
        sa.ForeignKeyConstraint(
            ["problem_version_id"], ["problem_versions.id"], name="jobs_problem_version_id_fkey"
        ),
        sa.ForeignKeyConstraint(["submission_id"], ["submissions.id"], name="jobs_submission_id_fkey"),
        sa.ForeignKeyConstraint(["worker_id"], ["workers.id"], name="jobs_worker_id_fkey"),
        sa.PrimaryKeyConstraint("id", name="jobs_pkey"),
    )
    op.create_index(
        "jobs_leased_idx", "jobs", ["worker_id"], postgresql_where=sa.text("worker_id IS NOT NULL")
    )
    op.create_index(
        "jobs_queued_idx", "jobs", ["hardware", "id"], postgresql_where=sa.text("status = 'queued'")
    )
    op.create_index("jobs_submission_id_idx", "jobs", ["submission_id"])
    op.create_table(
        "evaluations",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("verdict", sa.String(32), nullable=False),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("report", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="evaluations_job_id_fkey"),
        sa.PrimaryKeyConstraint("id", name="evaluations_pkey"),
        sa.UniqueConstraint("job_id", name="evaluations_job_id_key"),
    )
    op.create_table(
        "job_attempts",
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("worker_id", sa.BigInteger(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("outcome", sa.String(32), nullable=True),
        sa.Column("detail", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="job_attempts_job_id_fkey"),
        sa.ForeignKeyConstraint(["worker_id"], ["workers.id"], name="job_attempts_worker_id_fkey"),
        sa.PrimaryKeyConstraint("job_id", "number", name="job_attempts_pkey"),
    )
    op.create_table(
        "board_entries",
        sa.Column("board_id", sa.BigInteger(), nullable=False),
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("submission_id", sa.BigInteger(), nullable=False),
        sa.Column("evaluation_id", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["board_id"], ["boards.id"], name="board_entries_board_id_fkey"),
        sa.ForeignKeyConstraint(
            ["evaluation_id"], ["evaluations.id"], name="board_entries_evaluation_id_fkey"
        ),
        sa.ForeignKeyConstraint(
            ["submission_id"], ["submissions.id"], name="board_entries_submission_id_fkey"
        ),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="board_entries_user_id_fkey"),
        sa.PrimaryKeyConstraint("board_id", "user_id", name="board_entries_pkey"),
    )
    op.create_index(
        "board_entries_board_id_score_submission_id_idx",
        "board_entries",
        ["board_id", "score", "submission_id"],
    )

    op.execute("INSERT INTO hardware_types (name) VALUES ('cpu')")
    op.execute(
        """
        CREATE FUNCTION refuse_update() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            RAISE EXCEPTION 'rows of % are immutable', TG_TABLE_NAME USING ERRCODE = 'restrict_violation';
        END $$
        """
    )
    for table in ("bundle_files", "problem_versions", "evaluations"):
        op.execute(f"CREATE TRIGGER immutable BEFORE UPDATE ON {table} EXECUTE FUNCTION refuse_update()")
