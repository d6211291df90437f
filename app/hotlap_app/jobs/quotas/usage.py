"""Writing down what was used. A day is a day in UTC, by the database's clock."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import text
from sqlalchemy.orm import Session

from hotlap_app.models.jobs import Job, Outcome, Task
from hotlap_protocol.report import Mode, Report, Verdict

TODAY = "(now() AT TIME ZONE 'UTC')::date"
MIDNIGHT = f"({TODAY} + 1)::timestamp AT TIME ZONE 'UTC'"

FORGIVEN_SECONDS = 7200
"""For each user and day. Without a bound, one who can make runs fail could spend the whole budget."""
_OUTSIDE_PHASES_SECONDS = 10
_RUNS = """
    FROM jobs JOIN job_attempts ON job_id = jobs.id AND number = attempt
    WHERE jobs.id = ANY(:jobs) AND reserved_seconds IS NOT NULL
"""
_SECONDS = "least(greatest(extract(epoch FROM now() - started_at), 0), reserved_seconds)"
_COUNT = text(f"""
    INSERT INTO quota_use (day, user_id, competition_id, submissions) VALUES ({TODAY}, :user, :competition, 1)
""")
_REFUND = text("""
    INSERT INTO quota_use (day, user_id, competition_id, submissions)
    SELECT (created_at AT TIME ZONE 'UTC')::date, user_id, competition_id, -1 FROM jobs WHERE id = :job
""")
_CHARGE_SITE = text(f"""
    WITH runs AS (SELECT user_id, competition_id, {_SECONDS} AS seconds {_RUNS}),
    freed AS (
        DELETE FROM quota_holds WHERE id IN (
            SELECT holds.id FROM quota_holds holds JOIN runs ON holds.user_id = runs.user_id OR EXISTS (
                SELECT FROM team_members mine JOIN team_members theirs USING (team_id)
                WHERE (mine.competition_id, mine.user_id) = (runs.competition_id, runs.user_id)
                    AND theirs.user_id = holds.user_id
            )
            FOR UPDATE OF holds SKIP LOCKED
        )
    )
    INSERT INTO quota_use (day, gpu_seconds) SELECT {TODAY}, seconds FROM runs
""")
_CHARGE_USERS = text(f"""
    INSERT INTO quota_use (day, user_id, competition_id, gpu_seconds)
    SELECT {TODAY}, user_id, competition_id, least({_SECONDS}, CAST(:at_most AS float))
    {_RUNS} AND user_id IS NOT NULL
""")
_FORGIVE = text(f"""
    INSERT INTO quota_use (day, user_id, competition_id, forgiven_seconds, gpu_seconds)
    SELECT {TODAY}, user_id, competition_id, least(seconds, room), greatest(seconds - room, 0)
    FROM (SELECT user_id, competition_id, {_SECONDS} AS seconds {_RUNS} AND user_id IS NOT NULL) AS runs,
    LATERAL (
        SELECT greatest({FORGIVEN_SECONDS} - coalesce(sum(forgiven_seconds), 0), 0) AS room
        FROM quota_use WHERE day = {TODAY} AND user_id = runs.user_id
    ) AS so_far
""")
_FOLD = text(f"""
    WITH several AS (
        SELECT unnest(array_agg(id)) AS id FROM quota_use WHERE day = {TODAY}
        GROUP BY user_id, competition_id HAVING count(*) > 1
    ),
    folded AS (DELETE FROM quota_use WHERE id = ANY(ARRAY(SELECT id FROM several)) RETURNING *)
    INSERT INTO quota_use (day, user_id, competition_id, submissions, gpu_seconds, forgiven_seconds)
    SELECT day, user_id, competition_id, sum(submissions), sum(gpu_seconds), sum(forgiven_seconds)
    FROM folded GROUP BY 1, 2, 3
""")


def count_submission(db: Session, user_id: int, competition_id: int | None) -> None:
    db.execute(_COUNT, {"user": user_id, "competition": competition_id})


def charge_attempt(db: Session, task: Task, outcome: Outcome) -> None:
    """The site pays for every claim of a GPU, however it has ended."""
    if task.reserved_seconds is not None:
        db.execute(_CHARGE_SITE, {"jobs": [task.id]})
        if outcome is not Outcome.JUDGED:
            db.execute(_FORGIVE, {"jobs": [task.id]})


def charge_cancelled(db: Session, job_ids: Sequence[int]) -> None:
    """For jobs that were leased until now."""
    if job_ids:
        db.execute(_CHARGE_SITE, {"jobs": list(job_ids)})
        db.execute(_CHARGE_USERS, {"jobs": list(job_ids), "at_most": None})


def charge_result(db: Session, job: Job, report: Report) -> None:
    """A user pays for the attempt that gave a verdict."""
    if job.user_id is None:
        return
    if report.verdict is Verdict.SYSTEM_ERROR:
        db.execute(_REFUND, {"job": job.id})
    elif job.reserved_seconds is not None:
        # The rest went on a disturbed run, or on waiting for the site. Tuning's phases leave time out.
        is_itemized = report.phases and job.submission.mode is not Mode.TUNE
        in_phases = sum(phase.seconds for phase in report.phases) + _OUTSIDE_PHASES_SECONDS
        db.execute(_CHARGE_USERS, {"jobs": [job.id], "at_most": in_phases if is_itemized else None})


def midnight(db: Session) -> tuple[datetime, float]:
    """When the day ends, and in how many seconds."""
    moment, now = db.execute(text(f"SELECT {MIDNIGHT}, now()")).one()
    return moment, (moment - now).total_seconds()


def tidy(db: Session) -> None:
    if db.scalar(text("SELECT pg_try_advisory_xact_lock(hashtext('hotlap.ledger'))")):
        db.execute(_FOLD)
        db.execute(text(f"DELETE FROM quota_use WHERE day < {TODAY} - 1"))
        expired = "SELECT id FROM quota_holds WHERE until <= now() FOR UPDATE SKIP LOCKED"
        db.execute(text(f"DELETE FROM quota_holds WHERE id IN ({expired})"))
