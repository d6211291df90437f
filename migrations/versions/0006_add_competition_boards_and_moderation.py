"""Add competition boards and moderation"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "disqualifications",
        sa.Column("submission_id", sa.BigInteger(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(
            ["submission_id"], ["submissions.id"], name="disqualifications_submission_id_fkey"
        ),
        sa.PrimaryKeyConstraint("submission_id", name="disqualifications_pkey"),
    )
    op.create_table(
        "remeasurements",
        sa.Column("board_id", sa.BigInteger(), nullable=False),
        sa.Column("series_id", sa.BigInteger(), nullable=False),
        sa.Column("submission_id", sa.BigInteger(), nullable=False),
        sa.Column("verdict", sa.String(32), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("has_slowed", sa.Boolean(), nullable=False),
        sa.Column("runs", sa.BigInteger(), nullable=False),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("low", sa.Double(), nullable=True),
        sa.Column("high", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["board_id"], ["boards.id"], name="remeasurements_board_id_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["series_id"], ["series.id"], name="remeasurements_series_id_fkey"),
        sa.ForeignKeyConstraint(
            ["submission_id"], ["submissions.id"], name="remeasurements_submission_id_fkey"
        ),
        sa.PrimaryKeyConstraint("board_id", "series_id", "submission_id", name="remeasurements_pkey"),
    )
    op.create_table(
        "board_results",
        sa.Column("evaluation_id", sa.BigInteger(), nullable=False),
        sa.Column("submission_id", sa.BigInteger(), nullable=False),
        sa.Column("problem_version_id", sa.BigInteger(), nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("low", sa.Double(), nullable=False),
        sa.Column("high", sa.Double(), nullable=False),
        sa.Column(
            "entered_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.ForeignKeyConstraint(
            ["evaluation_id"], ["evaluations.id"], name="board_results_evaluation_id_fkey"
        ),
        sa.ForeignKeyConstraint(
            ["problem_version_id"],
            ["problem_versions.id"],
            name="board_results_problem_version_id_fkey",
        ),
        sa.ForeignKeyConstraint(
            ["submission_id"], ["submissions.id"], name="board_results_submission_id_fkey"
        ),
        sa.PrimaryKeyConstraint("evaluation_id", name="board_results_pkey"),
    )
    op.create_index("board_results_problem_version_id_idx", "board_results", ["problem_version_id"])
    op.create_index("board_results_submission_id_idx", "board_results", ["submission_id"])
    op.create_table(
        "reviews",
        sa.Column("evaluation_id", sa.BigInteger(), nullable=False),
        sa.Column("decision", sa.String(32), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["evaluation_id"], ["evaluations.id"], name="reviews_evaluation_id_fkey"),
        sa.PrimaryKeyConstraint("evaluation_id", name="reviews_pkey"),
    )
    op.add_column("board_entries", sa.Column("team_id", sa.BigInteger(), nullable=True))
    op.add_column("board_entries", sa.Column("tier", sa.BigInteger(), server_default="1", nullable=False))
    op.add_column("board_entries", sa.Column("runs", sa.BigInteger(), server_default="1", nullable=False))
    op.add_column("board_entries", sa.Column("low", sa.Double(), nullable=True))
    op.add_column("board_entries", sa.Column("high", sa.Double(), nullable=True))
    op.drop_index("board_entries_board_id_score_submission_id_idx", table_name="board_entries")
    op.create_index(
        "board_entries_order_idx", "board_entries", ["board_id", "tier", "score", "submission_id"]
    )
    op.drop_constraint("board_entries_board_id_fkey", "board_entries", type_="foreignkey")
    op.create_foreign_key(
        "board_entries_team_id_fkey", "board_entries", "teams", ["team_id"], ["id"], ondelete="SET NULL"
    )
    op.create_foreign_key(
        "board_entries_board_id_fkey",
        "board_entries",
        "boards",
        ["board_id"],
        ["id"],
        ondelete="CASCADE",
    )
    op.add_column("boards", sa.Column("competition_id", sa.BigInteger(), nullable=True))
    op.add_column("boards", sa.Column("kind", sa.String(32), server_default="open", nullable=False))
    op.add_column("boards", sa.Column("series_id", sa.BigInteger(), nullable=True))
    op.add_column("boards", sa.Column("is_decided", sa.Boolean(), server_default="false", nullable=False))
    op.drop_constraint("boards_problem_version_id_hardware_method_key", "boards", type_="unique")
    op.create_unique_constraint(
        "boards_key", "boards", ["problem_version_id", "hardware", "method", "competition_id", "kind"]
    )
    op.create_index(
        "boards_open_key",
        "boards",
        ["problem_version_id", "hardware", "method"],
        unique=True,
        postgresql_where=sa.text("competition_id IS NULL"),
    )
    op.create_foreign_key("boards_competition_id_fkey", "boards", "competitions", ["competition_id"], ["id"])
    op.create_foreign_key("boards_series_id_fkey", "boards", "series", ["series_id"], ["id"])
    op.add_column("competition_problems", sa.Column("final_version_id", sa.BigInteger(), nullable=True))
    op.create_foreign_key(
        "competition_problems_final_version_id_fkey",
        "competition_problems",
        "problem_versions",
        ["final_version_id"],
        ["id"],
    )
    op.create_index(
        "evaluations_suspect_idx", "evaluations", ["id"], postgresql_where=sa.text("verdict = 'suspect'")
    )
    op.add_column("submissions", sa.Column("competition_id", sa.BigInteger(), nullable=True))
    op.add_column(
        "submissions", sa.Column("by_organizer", sa.Boolean(), server_default="false", nullable=False)
    )
    op.add_column("submissions", sa.Column("fingerprint", sa.Text(), nullable=True))
    op.create_index("submissions_competition_id_idx", "submissions", ["competition_id"])
    op.create_foreign_key(
        "submissions_competition_id_fkey", "submissions", "competitions", ["competition_id"], ["id"]
    )
    op.add_column("users", sa.Column("ban_reason", sa.Text(), nullable=True))

    # Every entry stays as it is. The results behind it are listed, so that the next can take its place.
    op.execute(
        r"""
        INSERT INTO board_results (evaluation_id, submission_id, problem_version_id, method, score, low, high)
        SELECT evaluations.id, submission_id, coalesce(continues_id, problem_versions.id), method, score,
            coalesce(bounds.low, score), coalesce(bounds.high, score)
        FROM evaluations
            JOIN jobs ON jobs.id = job_id
            JOIN submissions ON submissions.id = submission_id
            JOIN problem_versions ON problem_versions.id = problem_version_id
            -- Postgres cannot look into JSON that holds a NUL.
            CROSS JOIN json_to_record(CAST(replace(CAST(report AS text), '\u0000', '\u0020') AS json))
                AS fields(score_interval json)
            CROSS JOIN json_to_record(score_interval) AS bounds(low float8, high float8)
        WHERE mode = 'ranked' AND score IS NOT NULL AND purpose != 'final'
        """
    )
    op.execute(
        "UPDATE board_entries SET low = board_results.low, high = board_results.high "
        "FROM board_results WHERE board_results.evaluation_id = board_entries.evaluation_id"
    )
