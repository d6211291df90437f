"""A database as an earlier release left it, opened by this one."""

import io
import json
import zipfile
from pathlib import Path

import pytest
from alembic import command
from sqlalchemy import text

from hotlap_app import admin
from hotlap_app.core.database import connect
from hotlap_app.core.settings import Settings
from hotlap_app.core.tokens import token_hash
from hotlap_app.ops import schema
from hotlap_evaluator.problems import load_problem
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.job import PROTOCOL, WORKER_API
from hotlap_protocol.problem import Problem
from hotlap_protocol.replies.quotas import Quota
from hotlap_protocol.report import TIMING_METHODS
from tests.app.publishing import Organizer, checker, inspect
from tests.app.support import CODE, Site, Worker, eventually, passed, serve

VECTORADD = (Path(__file__).parents[1] / "first_vectoradd.json").read_text()
REPORT = (Path(__file__).parents[2] / "protocol" / "format_1" / "passed_report.json").read_text()
SCORE = json.loads(REPORT)["score"]
NEW_METHOD = TIMING_METHODS["cpu"]
ROWS = """
INSERT INTO problems (slug, current_version) VALUES ('vectoradd', 1);
INSERT INTO problem_versions (problem_id, number, digest, manifest, statement, code_digest, starters_digest)
    VALUES (1, 1, :digest, CAST(:manifest AS json), :statement, :code, :starters);
INSERT INTO users (name, role) VALUES ('ada', 'competitor');
INSERT INTO api_tokens (user_id, label, token_hash) VALUES (1, 'laptop', :ada);
INSERT INTO browser_sessions VALUES (:ada, 1, now() + interval '1 day');
INSERT INTO workers (name, token_hash, hardware, queue, model)
    VALUES ('w', :worker, 'cpu', 'hotlap.run.cpu', 'm');
INSERT INTO submissions (user_id, problem_id, hardware, mode, bundle_digest)
    SELECT 1, 1, 'cpu', 'ranked', :source FROM generate_series(1, 3);
INSERT INTO jobs (submission_id, problem_version_id, hardware, status, attempt, failures)
    VALUES (1, 1, 'cpu', 'done', 1, 0), (2, 1, 'cpu', 'running', 1, 0), (3, 1, 'cpu', 'queued', 0, 0);
UPDATE jobs SET worker_id = 1, lease_expires_at = now() + interval '1 hour' WHERE id = 2;
INSERT INTO job_attempts (job_id, number, worker_id, outcome) VALUES (1, 1, 1, 'judged'), (2, 1, 1, NULL);
INSERT INTO evaluations (job_id, verdict, score, method, report)
    VALUES (1, 'passed', :score, 'monotonic-1', CAST(:report AS json));
INSERT INTO boards (problem_version_id, hardware, method) VALUES (1, 'cpu', 'monotonic-1');
INSERT INTO board_entries VALUES (1, 1, :score, 1, 1)
"""


def fill(database_url, problem):
    """Return every row, by table."""
    bundles = {"code": problem.code, "starters": problem.starters, "source": Bundle.of({"a.py": CODE})}
    values = {name: bundle.digest for name, bundle in bundles.items()} | {
        "digest": problem.digest,
        "manifest": json.dumps(json.loads(VECTORADD)["manifest"]),
        "statement": problem.statement,
        "ada": token_hash("ada"),
        "worker": token_hash("worker"),
        "score": SCORE,
        "report": REPORT,
    }
    engine = connect(database_url)
    with engine.begin() as connection:
        command.upgrade(schema.alembic_config(connection), "0001")
        for bundle in bundles.values():
            connection.execute(text("INSERT INTO bundles VALUES (:digest)"), {"digest": bundle.digest})
            files = [{"digest": bundle.digest} | file.model_dump() for file in bundle.files]
            connection.execute(text("INSERT INTO bundle_files VALUES (:digest, :path, :content)"), files)
        for statement in ROWS.split(";"):
            connection.execute(text(statement), values)
        tables = connection.scalars(text("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")).all()
        rows = {table: connection.execute(text(f"SELECT * FROM {table}")).all() for table in tables}
    engine.dispose()
    del rows["alembic_version"]
    return rows


@pytest.fixture
def settings(database_url, broker_url):
    return Settings(database_url=database_url, broker_url=broker_url)


def board(site, **query):
    board = (
        site.api().get("/api/v1/problems/vectoradd/leaderboard", params={"hardware": "cpu"} | query).json()
    )
    return board["version"], [(entry["submission_id"], entry["score"]) for entry in board["entries"]]


def test_it_opens_whole_and_the_new_vectoradd_keeps_its_boards(database_url, settings):
    before = fill(database_url, Problem.model_validate_json(VECTORADD))
    admin.migrate(database_url)
    with serve(settings) as site, Worker(site.url, "worker") as worker:
        for table, rows in before.items():
            assert rows
            assert site.sql(f"SELECT {', '.join(rows[0]._fields)} FROM {table}") == rows

        assert admin.offer_reference_problem(database_url, load_problem("vectoradd"))
        ada, browser = site.api("ada"), site.browser()
        browser.cookies["hotlap_session"] = "ada"
        assert board(site) == (2, [(1, SCORE)])
        assert ada.state(1)["standing"] == {"rank": 1, "reason": "Ranked #1 on the cpu board."}
        for page in ("/", "/problems/vectoradd", "/problems/vectoradd?version=1"):
            assert 'href="/users/ada">ada</a>' in browser.get(page).text
        for page in ("/submissions", "/submissions/1", "/submissions/2", "/submissions/3"):
            assert browser.get(page).status_code == 200

        version = worker.headers.pop(PROTOCOL)
        assert worker.post(f"{WORKER_API}/jobs/2/heartbeat", json={"attempt": 1}).status_code == 409
        worker.headers[PROTOCOL] = version
        worker.hello()
        assert site.sql("SELECT status, failures FROM jobs WHERE id > 1") == [("queued", 0)] * 2
        worker.judge(passed(SCORE / 2))
        worker.judge(passed(SCORE))
        assert board(site, method=NEW_METHOD) == (
            2,
            [(2, pytest.approx(0.75 * SCORE))],
        )  # the same code twice
        newest = ada.submit({"a.py": CODE + b"faster = 1"}, slug="vectoradd")
        worker.judge(passed(SCORE / 4))
        assert board(site, method=NEW_METHOD) == (2, [(newest, SCORE / 4)])

        other_answers = load_problem("vectoradd").model_copy(
            update={"code": Bundle.of({"reference.py": b""})}
        )
        admin.offer_reference_problem(database_url, other_answers)
        assert board(site, method=NEW_METHOD) == (2, [(newest, SCORE / 4)])
        (rejudge,) = Organizer(site).get("/problems/vectoradd/history")["rejudges"]
        assert (rejudge["state"], rejudge["version"], rejudge["author"]) == ("open", 3, "the operator")


def test_an_upgrade_costs_no_lease_and_sets_no_quota(database_url, settings):
    fill(database_url, Problem.model_validate_json(VECTORADD))
    Site(None, database_url).sql(
        "UPDATE workers SET last_seen_at = now() - interval '1 hour'; "
        "UPDATE jobs SET lease_expires_at = now() - interval '3570 s' WHERE id = 2"
    )
    admin.migrate(database_url)
    with serve(settings) as site:
        eventually(lambda: site.sql("SELECT 1 FROM jobs WHERE id = 2 AND lease_expires_at > now()"))
        assert site.sql("SELECT status, failures FROM jobs WHERE id = 2") == [("running", 0)]
        assert site.sql("SELECT array_agg(quota), count(amount) FROM quota_settings") == [(list(Quota), 0)]


def test_an_organizers_problem_keeps_a_reference_problems_slug(database_url, settings):
    fill(database_url, Problem.model_validate_json(VECTORADD).model_copy(update={"statement": "Mine."}))
    admin.migrate(database_url)
    reference = load_problem("vectoradd")
    with serve(settings) as site:
        assert not admin.offer_reference_problem(database_url, reference)
        assert board(site) == (1, [(1, SCORE)])
        assert admin.publish_problem(database_url, reference, reference=True) == 2
        assert admin.offer_reference_problem(database_url, reference)
        assert admin.publish_problem(database_url, reference.model_copy(update={"statement": "Mine."})) == 3
        assert not admin.offer_reference_problem(database_url, reference)
        assert board(site) == (3, [])


SECOND_RELEASE = """
INSERT INTO problem_versions
    (problem_id, number, digest, manifest, statement, code_digest, starters_digest, continues_id)
    SELECT 1, 2, 'other', manifest, 'Reworded.', code_digest, starters_digest, 1 FROM problem_versions;
UPDATE problems SET current_version = 2;
INSERT INTO builds (submission_digest, problem_version_id, target, toolchain, artifact_digest, seconds, log)
    SELECT bundle_digest, 1, '{"device": "cpu"}', 't', bundle_digest, 1, '' FROM submissions LIMIT 1;
UPDATE jobs SET build_id = 1, needs = '{"build": true, "built_for": {"device": "cpu"}}' WHERE id = 1;
UPDATE jobs SET problem_version_id = 2 WHERE id = 3;
UPDATE workers SET runner = '{"hardware": "cpu", "model": "m", "target": {"device": "cpu"}}'
"""


def test_what_the_second_release_stored_can_be_edited_and_rejudged(database_url, settings):
    tables = [*fill(database_url, Problem.model_validate_json(VECTORADD)), "builds"]
    engine = connect(database_url)
    with engine.begin() as connection:
        command.upgrade(schema.alembic_config(connection), "0002")
        for statement in SECOND_RELEASE.split(";"):
            connection.execute(text(statement))
        before = {
            table: connection.execute(text(f"SELECT * FROM {table} ORDER BY 1")).all() for table in tables
        }
    engine.dispose()
    admin.migrate(database_url)
    with serve(settings) as site, Worker(site.url, "worker") as worker:
        for table, rows in before.items():
            assert site.sql(f"SELECT {', '.join(rows[0]._fields)} FROM {table} ORDER BY 1") == rows
        olga, ada, newer = Organizer(site), site.api("ada"), checker(site)
        folder = zipfile.ZipFile(io.BytesIO(olga.api.get("/api/v1/problems/vectoradd/folder.zip").content))
        edited = folder.read("vectoradd/problem.yaml").decode() + "score: mean\n"
        own = worker.claim()
        draft = f"/drafts/{olga.do('/problems/vectoradd/edits', files={'problem.yaml': edited})['id']}"
        inspect(newer)
        assert olga.do(f"{draft}/publish")["rejudge"] == 1
        for score in (3, 2, 1):
            worker.judge(passed(score))
        assert board(site) == (2, [(1, SCORE)])
        olga.do("/rejudges/1/apply")
        assert worker.tell("report", own, report=passed()) == 409
        assert board(site) == (3, [(1, 2)])  # the median of the same code
        assert [(result["version"], result["score"]) for result in ada.state(1)["results"]] == [
            (1, SCORE),
            (3, 3),
        ]


STORED_BOARDS = """
INSERT INTO users (name, role) VALUES ('bob', 'competitor');
INSERT INTO problem_versions
    (problem_id, number, digest, manifest, statement, code_digest, starters_digest, continues_id)
    SELECT 1, 2, 'newer', manifest, statement, code_digest, starters_digest, 1 FROM problem_versions;
UPDATE problems SET current_version = 2;
INSERT INTO submissions (user_id, problem_id, hardware, mode, bundle_digest)
    SELECT user_id, 1, 'cpu', mode, code_digest FROM problem_versions,
        (VALUES (1, 'ranked'), (2, 'ranked'), (2, 'benchmark'), (2, 'ranked')) AS uploads(user_id, mode)
    WHERE id = 1;
INSERT INTO jobs (submission_id, problem_version_id, hardware, status, attempt, failures)
    SELECT id, 2, 'cpu', 'done', 1, 0 FROM submissions WHERE id > 3 ORDER BY id;
INSERT INTO evaluations (job_id, verdict, score, method, report) VALUES
    (4, 'passed', 3, 'monotonic-1', '{"verdict": "passed", "message": "\\u0000", "score": 3}'),
    (5, 'passed', 2, 'monotonic-1', '{"verdict": "passed", "message": "", "score_interval": null}'),
    (6, 'passed', 1, 'monotonic-1', '{"verdict": "passed", "message": ""}'),
    (7, 'passed', 4, 'sundial', '{"verdict": "passed", "message": ""}');
INSERT INTO boards (problem_version_id, hardware, method) VALUES (1, 'cpu', 'sundial');
INSERT INTO board_entries VALUES (1, 2, 2, 5, 3), (2, 2, 4, 7, 5)
"""


def test_boards_from_before_competitions_open_whole_and_can_be_moderated(database_url, settings):
    fill(database_url, Problem.model_validate_json(VECTORADD))
    engine = connect(database_url)
    with engine.begin() as connection:
        command.upgrade(schema.alembic_config(connection), "0002")
        connection.exec_driver_sql(STORED_BOARDS)
    engine.dispose()
    admin.migrate(database_url)
    with serve(settings) as site:
        entries = "SELECT * FROM board_entries ORDER BY board_id, user_id"
        migrated, organizer, why = site.sql(entries), site.organizer_api(), {"reason": "To see."}
        assert board(site) == (2, [(1, SCORE), (5, 2)])
        leader = organizer.get("/api/v1/problems/vectoradd/leaderboard?hardware=cpu").json()["entries"][0]
        assert leader["interval"] == json.loads(REPORT)["score_interval"]

        organizer.post("/api/v1/submissions/1/disqualify", json=why).raise_for_status()
        assert board(site) == (2, [(5, 2), (4, 3)])
        for action in ("submissions/1/restore", "users/bob/ban", "users/bob/unban"):
            organizer.post(f"/api/v1/{action}", json=why).raise_for_status()
        assert site.sql(entries) == migrated
