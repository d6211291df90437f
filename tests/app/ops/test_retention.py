"""What the site deletes to stay within its bounds, and what it never does."""

import importlib
import inspect
import pkgutil

import pytest
from alembic import command

import hotlap_app
import hotlap_protocol
from hotlap_app import admin
from hotlap_app.core import retention_bounds
from hotlap_app.core.database import connect
from hotlap_app.core.settings import Settings
from hotlap_app.models.bundles import delete_unused, store_bundle
from hotlap_app.ops import schema
from hotlap_app.ops.retention import tidy
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.problem import Problem
from hotlap_protocol.report import Download
from tests.app import publishing
from tests.app.jobs.test_builds import built, submit
from tests.app.ops.test_upgrade import VECTORADD, fill
from tests.app.support import SOLVE, Site, eventually, passed, problem, refusal

BYTE = 2**-30
INSTANT = 1e-9


def tidy_up(site, **limits):
    with site.transaction() as db:
        return tidy(db, Settings(database_url=site.database_url, broker_url="redis://127.0.0.1", **limits))


def artifacts(site):
    files = site.sql("SELECT content FROM bundle_files WHERE path = 'solve.so' ORDER BY 1")
    return "".join(chr(content[0]) for (content,) in files)


def test_the_oldest_artifacts_make_room_unless_a_job_needs_them(site):
    site.publish(solve=SOLVE)
    ada, gpu, builder = site.competitor(), site.runner(), site.builder()
    submissions = [submit(ada, {f"{name}.cu": b"// solve"}) for name in "abcd"]
    for name in (b"a", b"b", b"c", b"d"):
        builder.tell("build", builder.claim(), build=built(name * 1000))
    running = gpu.claim()
    other = site.runner("other")
    for _ in range(3):
        other.judge(passed())
    tidy_up(site)
    assert artifacts(site) == "abcd"
    tidy_up(site, build_gib=2500 * BYTE)
    assert artifacts(site) == "ad"

    gpu.tell("report", running, report=passed())
    tidy_up(site, build_days=INSTANT)
    assert artifacts(site) == ""
    for submission in submissions:
        assert ada.state(submission)["report"]["verdict"] == "passed"
        assert ada.get(f"/api/v1/submissions/{submission}/source.zip").status_code == 200


def test_an_artifact_that_comes_second_is_not_left_behind(site):
    site.publish(solve=SOLVE)
    ada, _, builders = site.competitor(), site.runner(), [site.builder(name) for name in ("one", "two")]
    submit(ada)
    submit(ada)
    jobs = [builder.claim() for builder in builders]
    for builder, job, content in zip(builders, jobs, (b"a", b"b"), strict=True):
        assert builder.tell("build", job, build=built(content)) == 204
    assert artifacts(site) == "a"


def test_files_that_are_stored_again_are_not_deleted_meanwhile(site):
    files = Bundle.of({"solve.so": b"a"})
    with site.transaction() as db:
        store_bundle(db, files)
    with site.transaction() as storing, site.transaction() as tidying:
        delete_unused(tidying, [store_bundle(storing, files)])
    assert artifacts(site) == "a"


def test_a_runs_downloads_go_together_and_its_report_stays(site, monkeypatch):
    browser, ada, gpu = site.browser("ada"), site.competitor(), site.runner()
    for _ in range(4):
        ada.submit(hardware="H100", mode="profile")
        gpu.judge(passed(None, downloads=[Download.of(name, "x" * 1000) for name in ("a.ptx", "b.ptx")]))
    report = ada.state(1)["report"]

    def expired():
        return [submission for submission in range(1, 5) if ada.state(submission)["downloads_expired"]]

    assert (tidy_up(site), expired()) == (False, [])
    assert (tidy_up(site, download_gib=7500 * BYTE), expired()) == (False, [1])
    assert ada.state(1)["report"] == report
    for name in ("a.ptx", "b.ptx"):
        assert refusal(ada.get(f"/api/v1/submissions/1/downloads/{name}"))[:2] == (404, "downloads_expired")
    gone, kept = (browser.get(f"/submissions/{submission}").text for submission in (1, 2))
    assert ("no longer keeps" in gone, "/downloads/" in gone) == (True, False)
    assert ("no longer keeps" in kept, "/downloads/" in kept) == (False, True)

    monkeypatch.setattr(retention_bounds, "BATCH", 4)
    assert (tidy_up(site, download_days=INSTANT), expired()) == (True, [1, 2, 3])
    assert (tidy_up(site, download_days=INSTANT), expired()) == (False, [1, 2, 3, 4])


def test_dropped_drafts_go_with_their_files_and_their_checks_stay(site):
    olga, worker = publishing.Organizer(site), publishing.checker(site)
    own = problem(slug="other").model_copy(update={"code": Bundle.of({"reference.py": b"discarded = 1"})})
    discarded = olga.upload(own)
    olga.api.delete(f"/api/v1{discarded}").raise_for_status()
    replaced, kept = (olga.upload(problem(words, slug="new")) for words in ("First.", "Second."))

    def left():
        return [draft for draft in (discarded, replaced, kept) if olga.api.get(f"/api/v1{draft}").is_success]

    tidy_up(site)
    assert left() == [discarded, replaced, kept]
    tidy_up(site, draft_days=INSTANT)
    assert left() == [replaced, kept]  # the check of both runs on the files of the first
    assert not site.sql("SELECT 1 FROM bundle_files WHERE content = 'discarded = 1'")

    publishing.inspect(worker)
    tidy_up(site, draft_days=INSTANT)
    assert left() == [kept]
    assert olga.do(f"{kept}/publish")["version"] == 1
    tidy_up(site, draft_days=INSTANT)
    assert olga.api.get(f"/api/v1{kept}/folder.zip").status_code == 200


def test_the_sweep_deletes_what_has_run_out(start_site):
    site = start_site(sweep_seconds=0.02)
    site.browser("ada")
    site.sql("UPDATE browser_sessions SET expires_at = now()")
    site.sql("UPDATE rate_buckets SET full_at = now()")
    eventually(lambda: not site.sql("SELECT 1 FROM browser_sessions UNION SELECT 1 FROM rate_buckets"))


def test_what_was_stored_before_there_were_bounds_is_weighed_and_kept(database_url):
    fill(database_url, Problem.model_validate_json(VECTORADD))
    engine, site = connect(database_url), Site(None, database_url)
    with engine.begin() as connection:
        command.upgrade(schema.alembic_config(connection), "0002")
    engine.dispose()
    site.sql("INSERT INTO downloads VALUES (1, 'a.ptx', 'four')")
    site.sql(
        "INSERT INTO builds (submission_digest, problem_version_id, target, toolchain, artifact_digest, "
        "seconds, log) SELECT bundle_digest, 1, '{}', 't', bundle_digest, 1, 'µ' FROM submissions LIMIT 1"
    )
    admin.migrate(database_url)
    tidy_up(site, download_days=INSTANT, download_gib=BYTE)
    ((source,),) = site.sql("SELECT content FROM bundle_files WHERE path = 'a.py'")
    assert site.sql("SELECT builds.size, content FROM builds, downloads") == [(len(source) + 2, b"four")]
    with pytest.raises(Exception, match="immutable"):
        site.sql("UPDATE builds SET size = 0")

    tidy_up(site, build_days=INSTANT)
    assert site.sql("SELECT id FROM builds") == []
    assert site.sql("SELECT content FROM bundle_files WHERE path = 'a.py'") == [(source,)]

    # Deleting a row looks for others that name it, which without an index reads their whole table.
    unindexed = site.sql("""
        SELECT DISTINCT conrelid::regclass::text FROM pg_constraint
        WHERE confrelid::regclass::text IN ('bundles', 'builds', 'drafts')
        AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = conrelid AND indkey[0] = conkey[1]) ORDER BY 1
    """)
    assert unindexed == [("drafts",), ("problem_versions",)]  # which only organizers add to


def test_no_function_remembers_its_results_without_a_bound():
    remembering = [
        value
        for package in (hotlap_app, hotlap_protocol)
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        for value in vars(importlib.import_module(module.name)).values()
        if inspect.getattr_static(value, "cache_parameters", None) and inspect.signature(value).parameters
    ]
    assert remembering
    assert [one for one in remembering if one.cache_parameters()["maxsize"] is None] == []
