"""What a stream can wait for. Postgres carries a topic to every site process when its transaction commits."""

from sqlalchemy import ARRAY, Text, func, literal, select
from sqlalchemy.orm import Session

CHANNEL = "hotlap_events"


def submission(submission_id: int) -> str:
    return f"submission {submission_id}"


def queue(hardware: str) -> str:
    return f"queue {hardware}"


def problem(slug: str) -> str:
    """Another of its boards may be the one to show."""
    return f"problem {slug}"


def boards(boards_id: int, hardware: str, *, organizers: bool) -> str:
    """Organizers have their own, since the moment of a change would tell what a freeze hides."""
    return f"boards {boards_id} {hardware} {'organizers' if organizers else 'all'}"


def announce(db: Session, *topics: str) -> None:
    if topics:
        db.execute(select(func.pg_notify(CHANNEL, func.unnest(literal(list(topics), ARRAY(Text))))))
