"""What keeping the database within its bounds costs a sweep: `python -m benchmarks.retention`."""

import statistics
import tempfile
import time
from pathlib import Path

import click
from sqlalchemy import text
from sqlalchemy.orm import Session

from hotlap_app import admin
from hotlap_app.core.database import connect
from hotlap_app.core.settings import Settings
from hotlap_app.ops.retention import tidy
from hotlap_cli.services.data_folder import DataFolder
from hotlap_cli.services.postgres import Postgres
from hotlap_evaluator.problems import load_problem

# Every submission has a job, one in five an artifact, and one in five a download.
_FILL = """
SET session_replication_role = replica;
INSERT INTO users (name, role) VALUES ('ada', 'competitor');
INSERT INTO bundles SELECT md5(n::text) FROM generate_series(-{count} / 5, {count}) n;
INSERT INTO bundle_files SELECT md5(n::text), 'file', 'text' FROM generate_series(-{count} / 5, {count}) n;
INSERT INTO submissions (user_id, problem_id, hardware, mode, bundle_digest)
    SELECT 1, 1, 'cpu', 'test', md5(n::text) FROM generate_series(1, {count}) n;
INSERT INTO builds
    (submission_digest, problem_version_id, target, toolchain, artifact_digest, seconds, log, size)
    SELECT md5(n::text), 1, '{{"device": "cpu"}}', 't', md5((-n)::text), 1, '', 4
    FROM generate_series(1, {count} / 5) n;
INSERT INTO jobs (submission_id, problem_version_id, hardware, status, attempt, failures, build_id)
    SELECT n, 1, 'cpu', 'done', 1, 0, CASE WHEN n <= {count} / 5 THEN n END
    FROM generate_series(1, {count}) n;
INSERT INTO downloads (job_id, name, content, size)
    SELECT n, 'trace.json', 'text', 4 FROM generate_series(1, {count} / 5) n;
RESET session_replication_role;
VACUUM ANALYZE
"""
_CASES = {
    "Within the bounds": {},
    "Too old": {"build_days": 1e-9, "download_days": 1e-9},
    "Too large": {"build_gib": 1e-9, "download_gib": 1e-9},
}
_ROUNDS = 5


@click.command()
@click.option("--submissions", default=1_000_000, show_default=True)
def main(submissions: int) -> None:
    with tempfile.TemporaryDirectory() as folder, Postgres(DataFolder(Path(folder))) as server:
        admin.migrate(server.url())
        admin.publish_problem(server.url(), load_problem("vectoradd"))
        engine = connect(server.url())
        with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            for statement in _FILL.format(count=submissions).split(";"):
                connection.execute(text(statement))
        for name, limits in _CASES.items():
            settings = Settings(database_url=server.url(), broker_url="redis://127.0.0.1", **limits)
            seconds = []
            for _ in range(_ROUNDS):
                started = time.perf_counter()
                with Session(engine) as db, db.begin():
                    tidy(db, settings)
                seconds.append(time.perf_counter() - started)
            click.echo(f"{name}: {statistics.median(seconds) * 1000:.0f} ms")
        engine.dispose()


if __name__ == "__main__":
    main()
