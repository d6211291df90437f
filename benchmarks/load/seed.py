"""Filling a database. The history is written in SQL, and the site's own code makes the boards from it."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from psycopg import sql
from sqlalchemy import Engine, text
from sqlalchemy.orm import Session

from hotlap_app import admin
from hotlap_app.boards import entries
from hotlap_app.core.database import connect
from hotlap_app.jobs.workers import registration as workers
from hotlap_app.models.accounts import Role, User
from hotlap_app.models.jobs import Check, Status
from hotlap_app.models.problems import ProblemVersion
from hotlap_app.problems import hardware, versions
from hotlap_app.problems.figures import ReferenceFigures
from hotlap_app.workflows.competitions import setup
from hotlap_evaluator.problems import reference_problems
from hotlap_protocol.competition import CompetitionSpec
from hotlap_protocol.hardware import CPU
from hotlap_protocol.inspection import Inspection, Peak
from hotlap_protocol.report import TIMING_METHODS, Environment

PROBLEM, HARDWARE, METHOD = "vectoradd", "H100", TIMING_METHODS["cuda"]
"""The main board, on which every user has an entry."""
CUP, TEAM_CUP = "cup", "team-cup"
ORGANIZER = 0
_TOKEN_PREFIX = "hl_load_"
_USERS_AT_ONCE = 500


class Size(NamedTuple):
    submissions: int
    users: int
    workers: int = 100


def token(user: int) -> str:
    """An API token, and a browser's cookie too. Users count from 1."""
    return f"{_TOKEN_PREFIX}{user}"


def fill(database_url: str, size: Size) -> None:
    admin.migrate(database_url)
    engine = connect(database_url)
    with Session(engine, expire_on_commit=False) as db:
        problems = sorted(reference_problems(), key=lambda problem: problem.manifest.slug != PROBLEM)
        published = [versions.publish(db, problem, reference=True) for problem in problems]
        slugs = [version.manifest.slug for version in published]
        hardware.register(db, HARDWARE)
        for number in range(size.workers):
            workers.issue_token(db, f"gpu{number}")
        db.add(organizer := User(id=ORGANIZER, name="organizer", role=Role.ORGANIZER))
        db.flush()
        _open(db, organizer, CUP, slugs[:3])
        team_cup = _open(db, organizer, TEAM_CUP, slugs[3:5], team_size=2)
        _write_history(db, size, published, team_cup)
        db.add_all(measured(version, name) for version in published for name in (HARDWARE, CPU))
        db.commit()
        vacuum(engine)
        for slug in slugs:
            for first in range(1, size.users + 1, _USERS_AT_ONCE):
                entries.recompute(db, slug, range(first, first + _USERS_AT_ONCE))
                db.commit()
    vacuum(engine)
    engine.dispose()


def vacuum(engine: Engine) -> None:
    """What Postgres would have done by itself over the month."""
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(text("VACUUM ANALYZE"))


def _open(db: Session, organizer: User, slug: str, problems: Sequence[str], **settings: object) -> int:
    """Its freeze lies ahead, so each result enters a live board and a frozen one."""
    deadline = datetime.now(UTC) + timedelta(days=365)
    times = {"freeze": deadline - timedelta(hours=1), "deadline": deadline}
    spec = CompetitionSpec.model_validate(
        {"slug": slug, "title": slug, "problems": problems, "hardware": [HARDWARE, CPU]} | times | settings
    )
    return setup.create(db, organizer, spec).id


def _write_history(db: Session, size: Size, published: Sequence[ProblemVersion], team_cup: int) -> None:
    values = size._asdict() | {
        "token_prefix": _TOKEN_PREFIX,
        "team_cup": team_cup,
        "versions": [version.id for version in published],
        "cases": [
            len(ReferenceFigures.given(one.manifest, HARDWARE, Inspection()).cases) for one in published
        ],
        "hardware": HARDWARE,
        "method": METHOD,
    }
    script = sql.SQL(Path(__file__).with_suffix(".sql").read_text())
    db.connection().connection.driver_connection.execute(script.format(**values))


def measured(version: ProblemVersion, name: str) -> Check:
    """With a reference's time, a board shows all its columns, and no worker is asked for one."""
    cases = ReferenceFigures.given(version.manifest, name, Inspection()).cases
    inspection = Inspection(
        reference_times=(1e-3,) * len(cases),
        reference_score=1e-3,
        peak=Peak(bytes_per_second=3e12, flops=7e14),
        environment=Environment(method=TIMING_METHODS["cpu" if name == CPU else "cuda"]),
    )
    return Check(
        hardware=name,
        status=Status.DONE,
        subject=version.subject,
        measures_only=True,
        checked_version=version,
        inspection=inspection,
        method=inspection.environment.method,
    )
