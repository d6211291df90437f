"""Metrics, and the lines that follow a job. Counters belong to the process, so tests look at their rise."""

import json
import logging
import re
from collections import Counter
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from hotlap_app.jobs import job_log
from hotlap_app.models.jobs import Job
from hotlap_app.web.problems import api as problems_api
from hotlap_cli.system.logs import JsonFormat
from hotlap_protocol.report import Verdict
from tests.app.jobs.test_quotas import run_for
from tests.app.support import eventually, failed, refusal

TOKEN = "a-token-for-the-tests-metrics"


def scrape(client):
    """Each sample by its name without the prefix, and its labels' values in the order of their names."""
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    return {
        (one.name.removeprefix("hotlap_"), *(value for _, value in sorted(one.labels.items()))): one.value
        for family in families
        for one in family.samples
    }


def rise(before, after):
    return Counter(after) - Counter(before)


@pytest.fixture
def site(start_site):
    return start_site(metrics_token=TOKEN, sweep_seconds=0.05)


@pytest.fixture
def lines(caplog, monkeypatch):
    caplog.set_level(logging.INFO, "hotlap_app")
    monkeypatch.setattr(caplog.handler, "formatter", JsonFormat("site"))  # all tests share the handler
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


def test_only_the_token_and_organizers_read_metrics(site, start_site, database_url):
    assert [refusal(site.api(token).get("/metrics"))[0] for token in (None, "wrong", TOKEN + "x")] == [
        401
    ] * 3
    assert refusal(site.competitor().get("/metrics"))[0] == 403
    assert scrape(site.organizer_api())["check_ok", "database"] == 1
    assert refusal(start_site().api(TOKEN).get("/metrics"))[0] == 401

    cut_off = start_site(metrics_token=TOKEN, database_url=database_url.replace("/test_", "/missing_"))
    without = scrape(cut_off.api(TOKEN))
    assert (without["check_ok", "database"], without["check_ok", "broker"]) == (0, 1)
    assert ("database_bytes",) not in without


def test_jobs_are_counted_and_logged_from_intake_to_result(site, lines):
    prometheus, ada, worker = site.api(TOKEN), site.competitor(), site.runner()
    site.organizer_api().patch(
        "/api/v1/quotas", json={"values": {"site_gpu_seconds": 5000}}
    ).raise_for_status()
    before = scrape(prometheus)
    assert ("verdicts_total", "H100", "system_error") in before
    upload = ada.upload(hardware="H100", key="once")
    first, second, third = upload.json()["id"], ada.submit(hardware="H100"), ada.submit(hardware="H100")
    assert ada.submit(hardware="H100", key="once") == first
    assert ada.upload(hardware="H100", mode="nonsense").status_code == 422
    worker.judge(failed(Verdict.SYSTEM_ERROR, "It broke."))
    run_for(site, worker, 100)
    ada.post(f"/api/v1/submissions/{second}/cancel").raise_for_status()

    after = scrape(prometheus)
    assert rise(before, after) >= Counter({("tries_total", "H100", "fault"): 1})
    assert {
        key: count
        for key, count in rise(before, after).items()
        if key[0].endswith(("ns_total", "ts_total")) and "http" not in key[0]
    } == {
        ("submissions_total", "H100", "ranked"): 3,
        ("verdicts_total", "H100", "passed"): 1,
    }
    assert rise(before, after)["job_wait_seconds_count", "H100"] == 1
    assert rise(before, after)["try_seconds_count", "H100", "run"] == 2
    assert (after["jobs", "H100", "queued"], after["workers", "H100", "run", "idle"]) == (1, 1)
    assert after["queue_oldest_wait_seconds", "H100"] > 0
    assert after["gpu_budget_seconds",] == 5000
    ((spent,),) = site.sql("SELECT sum(extract(epoch FROM ended_at - started_at))::float FROM job_attempts")
    assert spent >= 100
    assert after["gpu_seconds_today",] == pytest.approx(spent, abs=0.051)  # rounded to tenths
    swept = ("sweep_last_success_timestamp_seconds",)
    eventually(lambda: scrape(prometheus)[swept] > before[swept])

    story = {
        one: [line for line in lines() if line.get("submission_id") == one] for one in (first, second, third)
    }
    assert [[line["event"] for line in told] for told in story.values()] == [
        ["accepted", "claimed", "fault", "claimed", "result"],
        ["accepted", "cancelled"],
        ["accepted"],
    ]
    assert story[first][0]["request_id"] == upload.headers["X-Request-Id"]
    assert (story[first][1]["worker"], story[first][-1]["verdict"]) == ("gpu-0", "passed")


def test_what_is_rolled_back_is_not_told(site, lines):
    site.competitor().submit()
    with site.transaction() as db:
        job = db.get_one(Job, 1)
        job_log.claimed(db, job, "kept")
        with db.begin_nested() as outer:
            with db.begin_nested():
                job_log.claimed(db, job, "undone with its savepoint's")
            outer.rollback()
        with db.begin_nested():
            job_log.claimed(db, job, "released")
        assert not any("worker" in line for line in lines())
    with site.transaction() as db:
        job_log.claimed(db, db.get_one(Job, 1), "undone")
        db.rollback()
    assert [line["worker"] for line in lines() if "worker" in line] == ["kept", "released"]


def test_requests_are_counted_by_their_routes_templates(site, lines, monkeypatch):
    prometheus, visitor = site.api(TOKEN), site.api()
    before = scrape(prometheus)
    for word in ("copy", "move"):
        for path in (f"/problems/{word}", f"/{word}", f"/static/{word}.css"):
            visitor.get(path)
        visitor.request(word.upper(), "/")
    monkeypatch.setattr(problems_api, "_summary", lambda *_: 1 / 0)
    crash = visitor.get("/api/v1/problems", headers={"X-Request-Id": "from-the-proxy"})
    assert {
        key[1:]: count
        for key, count in rise(before, scrape(prometheus)).items()
        if key[0] == "http_requests_total"
    } == {
        ("GET", "/problems/{slug}", "404"): 2,
        ("GET", "other", "404"): 2,
        ("GET", "/static", "404"): 2,
        ("other", "/", "405"): 2,
        ("GET", "/api/v1/problems", "500"): 1,
        ("GET", "/metrics", "200"): 1,
    }
    assert crash.headers["X-Request-Id"] == "from-the-proxy"
    (logged,) = eventually(lambda: [line for line in lines() if "traceback" in line])
    assert logged["request_id"] == "from-the-proxy"
    odd = visitor.get("/healthz", headers={"X-Request-Id": "a] submission_id=1 [b"})
    assert re.fullmatch("[0-9a-f]{16}", odd.headers["X-Request-Id"])


def test_open_streams_are_counted(site):
    prometheus = site.api(TOKEN)
    with site.api().stream("GET", "/api/v1/problems/add/leaderboard/events?hardware=cpu"):
        assert scrape(prometheus)["open_streams",] == 1
    eventually(lambda: scrape(prometheus)["open_streams",] == 0)


def test_the_docs_name_every_metric_and_no_other(start_site, tmp_path):
    site = start_site(metrics_token=TOKEN, database_folder=tmp_path)
    site.organizer_api().patch(
        "/api/v1/quotas", json={"values": {"site_gpu_seconds": 5000}}
    ).raise_for_status()
    served = set(re.findall(r"# TYPE (\w+)", site.api(TOKEN).get("/metrics").text))
    page = (Path(__file__).parents[3] / "docs" / "operating.md").read_text()
    page += (Path(__file__).parents[3] / "docs" / "examples" / "alerts.yml").read_text()
    assert {name.removesuffix("_bucket") for name in re.findall(r"\bhotlap_(?!app)\w+", page)} == served
