"""The order of the queue: by priority, then by turn, then by age.

Submissions are served in rounds, and each competitor or team has one turn in each. An upload gets the next
round in which its owner has none yet, and keeps that turn through its build and its retries.

Jobs with equal needs are a kind. A claim reads only the front of each kind.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache

from sqlalchemy import bindparam, select, text
from sqlalchemy.orm import Session, joinedload

from hotlap_app.jobs.quotas.gpu_admission import IS_NOT_HELD
from hotlap_app.jobs.quotas.headroom import QuotaAccount
from hotlap_app.models.job_requirements import Needs
from hotlap_app.models.jobs import Job, Priority, Task

_PATIENCE = timedelta(minutes=10)
"""How long a rejudge gives way to all submissions."""
_UNFINISHED = "status IN ('queued', 'building', 'running')"
_IS_FIRST_TRY = "failures = 0 AND attempt <= (build_id IS NOT NULL)::int"
_WAITS = f"status = 'queued' AND {IS_NOT_HELD}"
_KINDS = """
    unnest(
        CAST(:hardware AS text[]), CAST(:needs AS jsonb[]),
        CAST(:priorities AS bigint[]), CAST(:turns AS bigint[]), CAST(:rounds AS bigint[])
    ) AS kind (hardware_name, wanted, first_priority, first_turn, round)
"""
_OF_KIND = "hardware = kind.hardware_name AND needs = kind.wanted"
_FROM_ITS_HEAD = f"{_OF_KIND} AND {_WAITS} AND (priority, turn) >= (kind.first_priority, kind.first_turn)"
_ROUND = "coalesce((SELECT turn FROM rounds WHERE rounds.hardware = :hardware), 0)"
# Each hardware type counts its own rounds, and a builder serves them all.
_ORDER = f"""
    front.priority, front.turn - CASE front.priority WHEN {Priority.NORMAL:d} THEN round ELSE 0 END, front.id
"""
_DEPTH = 8
"""How many kinds, and jobs of each, a claim looks at, unless others have locked them all."""

_NEXT_TURN = text(f"""
    SELECT 1 + greatest({_ROUND}, max(last.turn))
    FROM unnest(CAST(:users AS bigint[])) AS member, LATERAL (
        SELECT turn FROM jobs
        WHERE user_id = member AND hardware = :hardware AND {_UNFINISHED}
            AND (member = :user OR competition_id = :competition)
        ORDER BY turn DESC LIMIT 1
    ) AS last
""")
_HEADS = text(f"""
    WITH RECURSIVE kind (hardware_name, wanted) AS (
        (SELECT hardware, needs FROM jobs WHERE status = 'queued' ORDER BY hardware, needs LIMIT 1)
        UNION ALL
        SELECT next.* FROM kind, LATERAL (
            SELECT hardware, needs FROM jobs
            WHERE status = 'queued' AND (hardware, needs) > (kind.hardware_name, kind.wanted)
            ORDER BY hardware, needs LIMIT 1
        ) AS next
    )
    SELECT hardware_name, wanted::text, front.priority, front.turn, round
    FROM kind, LATERAL (
        SELECT priority, turn, id FROM jobs WHERE {_OF_KIND} AND {_WAITS} ORDER BY priority, turn, id LIMIT 1
    ) AS front, LATERAL (
        SELECT coalesce(max(turn), 0) AS round FROM rounds WHERE hardware = kind.hardware_name
    ) AS reached
    WHERE hardware_name = coalesce(:hardware, hardware_name)
    ORDER BY {_ORDER}
""")
_FIRST = f"""
    SELECT job.id FROM {_KINDS}, LATERAL (
        SELECT id, priority, turn FROM jobs WHERE {_FROM_ITS_HEAD} ORDER BY priority, turn, id LIMIT {{depth}}
    ) AS front JOIN jobs job USING (id)
    WHERE job.worker_id IS NULL AND job.status NOT IN ('done', 'cancelled') AND job.needs = kind.wanted
    ORDER BY {_ORDER} LIMIT 1 FOR NO KEY UPDATE OF job SKIP LOCKED
"""
_FIRST_AT_THE_FRONT, _FIRST_ANYWHERE = (text(_FIRST.format(depth=depth)) for depth in (_DEPTH, "ALL"))
_TASK = (
    select(Task)
    .where(Task.id == bindparam("id"))
    .options(joinedload(Job.submission), joinedload(Job.version))
    .execution_options(populate_existing=True)
)
_ADVANCE = text("""
    INSERT INTO rounds VALUES (:hardware, :turn)
    ON CONFLICT (hardware) DO UPDATE SET turn = greatest(rounds.turn, excluded.turn)
""")
_AHEAD = text(f"""
    SELECT coalesce(sum(ahead), 0) FROM {_KINDS}, LATERAL (
        SELECT count(*) AS ahead FROM jobs
        WHERE {_FROM_ITS_HEAD} AND (priority, turn, id) < (:priority, :turn, :id)
    ) AS counted
""")
_MOVE_UP = text(f"""
    UPDATE jobs SET turn = turn - 1 WHERE id IN (
        SELECT id FROM jobs
        WHERE user_id = ANY(:users) AND (user_id = :user OR competition_id = :competition)
            AND hardware = :hardware AND {_UNFINISHED}
            AND turn > :turn AND :turn > {_ROUND}
        FOR NO KEY UPDATE SKIP LOCKED
    )
""")
_SPREAD = text(f"""
    WITH lines AS (
        SELECT id, turn, round, row_number() OVER (
            PARTITION BY hardware_name, coalesce(-team_id, user_id) ORDER BY turn, id
        ) AS place
        FROM {_KINDS}, LATERAL (
            SELECT id, turn, user_id, competition_id FROM jobs
            WHERE {_FROM_ITS_HEAD} AND priority = {Priority.NORMAL:d} AND {_IS_FIRST_TRY} ORDER BY turn, id
        ) AS waiting LEFT JOIN team_members USING (competition_id, user_id)
    ),
    crowded AS (
        SELECT id, round + place - 1 AS turn FROM lines JOIN jobs USING (id)
        WHERE place > 1 AND lines.turn < round + place - 1
        FOR NO KEY UPDATE OF jobs SKIP LOCKED
    )
    UPDATE jobs SET turn = crowded.turn FROM crowded WHERE jobs.id = crowded.id
""")
_PROMOTE = text(f"""
    UPDATE jobs SET priority = {Priority.NORMAL:d}, turn = kind.round + 1
    FROM {_KINDS}, LATERAL (
        SELECT id, created_at FROM jobs WHERE {_OF_KIND} AND status = 'queued' AND priority = {Priority.LOW:d}
        ORDER BY turn, id LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
    ) AS oldest
    WHERE jobs.id = oldest.id AND oldest.created_at < now() - :patience AND NOT EXISTS (
        SELECT FROM jobs
        WHERE {_OF_KIND} AND status = 'queued' AND priority = {Priority.NORMAL:d} AND user_id IS NULL
    )
""")


@dataclass(frozen=True)
class QueueHead:
    """The first job of a kind."""

    hardware: str
    key: str
    """The needs, as they are stored."""
    priority: int
    turn: int
    round: int
    """The hardware's current one."""

    @property
    def needs(self) -> Needs:
        return _needs(self.key)


def next_turn(db: Session, hardware: str, account: QuotaAccount | None = None) -> int:
    """The caller holds the account's lock. With none, the turn is the site's own."""
    return int(db.scalar(_NEXT_TURN, {"hardware": hardware, **_line(account)}))


def heads(db: Session, hardware: str | None = None) -> list[QueueHead]:
    """One for each kind that waits, in order, less what a quota holds back."""
    return [QueueHead(*row) for row in db.execute(_HEADS, {"hardware": hardware})]


def lock_first(db: Session, kinds: Sequence[QueueHead]) -> Task | None:
    """The first job of these kinds that nobody else is changing."""
    for query, among in ((_FIRST_AT_THE_FRONT, kinds[:_DEPTH]), (_FIRST_ANYWHERE, kinds)):
        if among and (found := db.scalar(query, _kinds(among))):
            return db.scalars(_TASK, {"id": found}).one()
    return None


def start(db: Session, task: Task, able: Sequence[QueueHead]) -> None:
    """Move the round on as a run starts, but never past a job that a live worker is about to take.

    Builds move nothing, so a builder that has raced through someone's jobs puts no newcomer behind them.
    """
    waiting = [head for head in able if head.hardware == task.hardware and head.priority == Priority.NORMAL]
    if task.priority == Priority.NORMAL and waiting:
        lowest = min(head.turn for head in waiting)
        if (reached := task.turn if task.turn <= lowest else lowest - 1) > waiting[0].round:
            db.execute(_ADVANCE, {"hardware": task.hardware, "turn": reached})


def ahead_of(db: Session, task: Task, kinds: Sequence[QueueHead]) -> int:
    place = {"priority": task.priority, "turn": task.turn, "id": task.id}
    return int(db.scalar(_AHEAD, _kinds(kinds) | place))


def release_turn(db: Session, task: Task) -> None:
    """Its owner's later jobs move up, if its round has not come yet."""
    if task.user_id is not None:
        line = _line(QuotaAccount.read(db, task.user_id, task.competition_id))
        db.execute(_MOVE_UP, {"hardware": task.hardware, "turn": task.turn, **line})


def rebalance(db: Session, able: Sequence[QueueHead]) -> None:
    """Give a turn to rejudges that have waited long, and take away the turns that have piled up.

    They pile up while jobs cannot start and the rounds go on, and when people with waiting jobs form a team.
    """
    if able and db.scalar(text("SELECT pg_try_advisory_xact_lock(hashtext('hotlap.turns'))")):
        db.execute(_PROMOTE, _kinds(able) | {"patience": _PATIENCE})
        db.execute(_SPREAD, _kinds(able))


def _line(account: QuotaAccount | None) -> dict[str, object]:
    if account is None:
        return {"users": [], "user": None, "competition": None}
    users = list(account.members or [account.user_id])
    return {"users": users, "user": account.user_id, "competition": account.competition_id}


def _kinds(kinds: Sequence[QueueHead]) -> dict[str, object]:
    return {
        "hardware": [kind.hardware for kind in kinds],
        "needs": [kind.key for kind in kinds],
        "priorities": [kind.priority for kind in kinds],
        "turns": [kind.turn for kind in kinds],
        "rounds": [kind.round for kind in kinds],
    }


@lru_cache(1024)
def _needs(key: str) -> Needs:
    return Needs.model_validate_json(key)
