"""Add languages and each case's time to boards"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    for table in ("board_results", "board_entries"):
        op.add_column(table, sa.Column("languages", sa.ARRAY(sa.Text()), server_default="{}", nullable=False))
    for table in ("board_results", "board_entries", "remeasurements"):
        op.add_column(table, sa.Column("cases", sa.ARRAY(sa.Double()), server_default="{}", nullable=False))
    op.create_index("board_entries_languages_idx", "board_entries", ["board_id", "languages"])

    op.execute(
        r"""
        CREATE TEMPORARY TABLE runs ON COMMIT DROP AS
        SELECT evaluations.id, submission_id, series_id, score, submissions.user_id, team_id,
            submissions.hardware, coalesce(fingerprint, bundle_digest) AS code,
            ARRAY(SELECT json_array_elements_text(fields.languages)) AS languages,
            ARRAY(
                SELECT CAST(one -> 'timing' ->> 'median' AS float8)
                FROM json_array_elements(fields.cases) WITH ORDINALITY AS listed(one, place)
                WHERE one -> 'timing' ->> 'median' IS NOT NULL ORDER BY place
            ) AS cases
        FROM evaluations
            JOIN jobs ON jobs.id = job_id
            JOIN submissions ON submissions.id = submission_id
            LEFT JOIN team_members USING (competition_id, user_id)
            -- Postgres cannot look into JSON that holds a NUL.
            CROSS JOIN json_to_record(CAST(replace(CAST(report AS text), '\u0000', '\u0020') AS json))
                AS fields(languages json, cases json)
        WHERE mode = 'ranked' AND score IS NOT NULL
        """
    )
    op.execute("CREATE INDEX ON runs (submission_id); CREATE INDEX ON runs (code); ANALYZE runs")
    for table in ("board_results", "board_entries"):
        op.execute(
            f"UPDATE {table} SET languages = runs.languages, cases = runs.cases "
            "FROM runs WHERE runs.id = evaluation_id"
        )
    # A pooled score is that of the middle run, or the mean of the two middle ones.
    for table, needed in (("board_entries", "runs > 1 OR tier = 0"), ("remeasurements", "score > 0")):
        op.execute(
            f"""
            UPDATE {table} AS pooled SET cases = coalesce((
                SELECT ARRAY(
                    SELECT (x + y) / 2 FROM unnest(one.cases, other.cases) WITH ORDINALITY AS t(x, y, place)
                    ORDER BY place
                )
                FROM runs AS first
                    JOIN runs AS one ON (one.code, one.hardware) = (first.code, first.hardware)
                        AND (one.user_id = first.user_id OR one.team_id = first.team_id)
                    JOIN runs AS other ON (other.code, other.hardware) = (first.code, first.hardware)
                        AND (other.user_id = first.user_id OR other.team_id = first.team_id)
                WHERE first.submission_id = pooled.submission_id
                    AND (one.score + other.score) / 2 = pooled.score
                    AND cardinality(one.cases) = cardinality(other.cases)
                ORDER BY abs(one.score - other.score) LIMIT 1
            ), '{{}}')
            WHERE {needed}
            """
        )
