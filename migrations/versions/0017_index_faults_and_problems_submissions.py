"""Index the results that are our own faults, and each problem's submissions"""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.create_index(
        "evaluations_fault_idx",
        "evaluations",
        ["job_id"],
        postgresql_where=sa.text("verdict = 'system_error'"),
    )
    op.create_index("submissions_problem_id_id_idx", "submissions", ["problem_id", "id"])
