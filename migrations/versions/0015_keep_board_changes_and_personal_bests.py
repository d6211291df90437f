"""Keep the boards' latest changes and the personal bests, so that no read or result scans a board"""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

_BESTS = """
WITH counted AS (
    SELECT boards.id AS board_id, boards.kind, upload.id, upload.user_id, upload.deleted_at, result.score,
           coalesce(upload.fingerprint, upload.bundle_digest) AS code, member.team_id
    FROM board_results result
    JOIN submissions upload ON upload.id = result.submission_id
    JOIN users ON users.id = upload.user_id AND users.ban_reason IS NULL
    JOIN problems ON problems.id = upload.problem_id
    JOIN boards ON boards.problem_version_id = result.problem_version_id AND boards.method = result.method
        AND boards.hardware = upload.hardware
        AND coalesce(boards.competition_id, 0) = coalesce(upload.competition_id, 0)
    LEFT JOIN team_members member
        ON member.competition_id = upload.competition_id AND member.user_id = upload.user_id
    LEFT JOIN competition_problems contest
        ON contest.slug = problems.slug AND contest.competition_id = upload.competition_id
    LEFT JOIN competitions ON competitions.id = contest.competition_id
    CROSS JOIN LATERAL (
        SELECT upload.created_at < coalesce(contest.own_deadline, competitions.deadline)
            AND NOT upload.by_organizer AS competes
    ) AS timing
    WHERE CASE boards.kind
        WHEN 'open' THEN true
        WHEN 'practice' THEN NOT competes
        WHEN 'live' THEN competes
        WHEN 'frozen' THEN competes
            AND upload.created_at < coalesce(contest.own_freeze, competitions."freeze")
        ELSE competes AND result.entered_at <= coalesce(contest.settled_at, 'infinity')
    END AND NOT EXISTS (
        SELECT FROM disqualifications
        JOIN submissions named ON named.id = disqualifications.submission_id
        LEFT JOIN team_members theirs
            ON theirs.competition_id = named.competition_id AND theirs.user_id = named.user_id
        LEFT JOIN team_members mine ON mine.team_id = theirs.team_id
        WHERE coalesce(mine.user_id, named.user_id) = upload.user_id AND named.problem_id = upload.problem_id
            AND (named.fingerprint = upload.fingerprint OR named.bundle_digest = upload.bundle_digest)
    )
), pools AS (
    SELECT board_id, team_id, min(id) AS submission_id,
           percentile_cont(0.5) WITHIN GROUP (ORDER BY score) AS score
    FROM counted
    GROUP BY board_id, team_id, coalesce(-team_id, user_id), CASE kind WHEN 'open' THEN id::text ELSE code END
    HAVING bool_or(deleted_at IS NULL)
), compared AS (
    SELECT pools.*, user_id,
           min(score) OVER (PARTITION BY board_id, coalesce(-team_id, user_id) ORDER BY created_at, id
                            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS own_before,
           min(score) OVER (PARTITION BY board_id ORDER BY created_at, id
                            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS record_before
    FROM pools JOIN submissions ON id = submission_id
)
INSERT INTO personal_bests (board_id, user_id, submission_id, team_id, score, is_record)
SELECT board_id, user_id, submission_id, team_id, score, coalesce(score < record_before, true)
FROM compared WHERE coalesce(score < own_before, true)
"""


def upgrade() -> None:
    def board() -> sa.Column[int]:
        key = sa.ForeignKey("boards.id", ondelete="CASCADE")
        return sa.Column("board_id", sa.BigInteger(), key, nullable=False)

    op.create_table(
        "board_changes",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        board(),
        sa.Column("stamp", sa.Uuid(), nullable=False, unique=True),
        sa.Column("user_ids", sa.ARRAY(sa.BigInteger()), nullable=False),
    )
    op.create_index("board_changes_board_id_id_idx", "board_changes", ["board_id", "id"])
    op.create_table(
        "personal_bests",
        board(),
        sa.Column("user_id", sa.BigInteger(), sa.ForeignKey("users.id"), nullable=False),
        sa.Column("submission_id", sa.BigInteger(), sa.ForeignKey("submissions.id"), nullable=False),
        sa.Column("team_id", sa.BigInteger(), nullable=True),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("is_record", sa.Boolean(), server_default="false", nullable=False),
        sa.PrimaryKeyConstraint("board_id", "user_id", "submission_id"),
    )
    op.execute(_BESTS)
    op.create_index("personal_bests_board_id_score_idx", "personal_bests", ["board_id", "score"])
    op.create_index(
        "personal_bests_records_idx", "personal_bests", ["board_id"], postgresql_where=sa.text("is_record")
    )
    op.drop_index("board_entries_languages_idx")
