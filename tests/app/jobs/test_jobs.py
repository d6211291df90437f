import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from hotlap_app import admin
from hotlap_protocol.job import WAKE_TASK, WORKER_API, queue_name
from hotlap_protocol.report import HOST_BUSY, Verdict
from tests.app.support import JUDGE_CODE, eventually, failed, passed, refusal

EXPIRE_LEASES = "UPDATE jobs SET lease_expires_at = now() WHERE worker_id IS NOT NULL"
CPU_QUEUE = queue_name("cpu")


@pytest.fixture
def broker(broker_url):
    with redis.Redis.from_url(broker_url) as client:
        yield client


def test_workers_at_two_sites_claim_each_job_once_oldest_first(start_site):
    sites = [start_site(), start_site()]
    ada = sites[0].competitor()
    submissions = [ada.submit() for _ in range(12)]
    workers = [sites[number % 2].worker(f"w{number}") for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        claims = list(
            pool.map(lambda worker: [job.submission_id for job in iter(worker.claim, None)], workers)
        )
    assert sorted(submission for own in claims for submission in own) == submissions
    assert all(own == sorted(own) for own in claims)


def test_hardware_is_known_from_hello_in_any_spelling(site, broker):
    ada = site.competitor()
    assert refusal(ada.upload(hardware="H100"))[1] == "unknown_hardware"
    newcomer = site.worker("new", hardware=None)
    assert refusal(newcomer.post(f"{WORKER_API}/claim"))[:2] == (409, "hello_needed")
    assert newcomer.hello("GPU").status_code == 422

    site.worker("first", "H100")
    second = site.worker("second", "h100")
    ada.submit(hardware="h100")
    eventually(lambda: broker.llen(queue_name("H100")) == broker.llen(queue_name("h100")) == 1)
    assert site.worker().claim() is None
    assert second.claim().hardware == "H100"


def test_a_late_worker_changes_nothing(start_site):
    site = start_site(sweep_seconds=0.05)
    start_site(sweep_seconds=0.05)
    ada, late, other = site.competitor(), site.worker("late"), site.worker("other")
    submission = ada.submit()
    first = late.claim()
    assert other.tell("report", first, report=passed(1e-9)) == 409
    site.sql(EXPIRE_LEASES)
    second = eventually(other.claim)
    assert (second.attempt, site.sql("SELECT failures FROM jobs")) == (2, [(1,)])
    assert (late.tell("heartbeat", first), late.tell("release", first)) == (409, 409)
    assert late.tell("report", first, report=passed(1e-9)) == 409
    assert other.tell("report", first, report=passed(1e-9)) == 409

    assert other.tell("report", second, report=passed(2e-3)) == 204
    assert other.tell("report", second, report=passed(1e-9)) == 204
    assert other.tell("heartbeat", second) == 409
    assert ada.state(submission)["report"]["score"] == site.board()["entries"][0]["score"] == 2e-3


def test_a_heartbeat_renews_the_lease(site):
    site.competitor().submit()
    worker = site.worker()
    job = worker.claim()
    site.sql(EXPIRE_LEASES)
    assert worker.tell("heartbeat", job) == 204
    assert site.sql("SELECT lease_expires_at > now() + interval '20 s' FROM jobs") == [(True,)]


def test_our_own_fault_is_retried(site):
    ada, worker = site.competitor(), site.worker()
    submission = ada.submit()
    job = worker.claim()
    assert [worker.tell("report", job, report=failed(Verdict.SYSTEM_ERROR)) for _ in range(4)] == [204] * 4
    assert (ada.state(submission)["status"], ada.state(submission)["report"]) == ("queued", None)
    worker.judge(passed())
    assert ada.state(submission)["standing"]["rank"] == 1


def test_faults_restarts_and_lost_leases_share_a_bound(start_site):
    site = start_site(sweep_seconds=0.05, max_attempts=3)
    browser, ada, worker = site.browser("ada"), site.competitor(), site.worker()
    submission = ada.submit()
    worker.judge(failed(Verdict.SYSTEM_ERROR, JUDGE_CODE, log=JUDGE_CODE))
    worker.claim()
    worker.hello()
    assert worker.claim().attempt == 3
    site.sql(EXPIRE_LEASES)

    report = eventually(lambda: ada.state(submission)["report"])
    assert (report["verdict"], worker.claim()) == ("system_error", None)
    assert "3 attempts" in report["message"]
    assert JUDGE_CODE not in json.dumps(report) + browser.get(f"/submissions/{submission}").text
    assert JUDGE_CODE in site.organizer().get(f"/submissions/{submission}").text


def test_release_and_revocation_use_no_try(start_site):
    site = start_site(max_attempts=1)
    site.competitor().submit()
    worker = site.worker()
    assert worker.tell("release", worker.claim()) == 204
    job = worker.claim()
    admin.revoke_worker(site.database_url, "cpu-0")
    assert worker.tell("report", job, report=passed()) == 401
    assert site.worker("other").claim().attempt == 3


def test_worker_routes_take_only_the_current_worker_token(site):
    replaced = site.worker()
    assert site.worker().claim() is None
    for client in (replaced, site.competitor(), site.api()):
        assert refusal(client.post(f"{WORKER_API}/claim"))[:2] == (401, "unauthenticated")


def test_a_malformed_report_keeps_the_lease(site):
    site.competitor().submit()
    worker = site.worker()
    job = worker.claim()
    mismatch = {
        "output": "o",
        "index": [0],
        "expected": "1",
        "actual": "2",
        "rtol": 0,
        "wrong": 1,
        "total": 1,
    }
    case = {
        "name": "n",
        "kind": "test",
        "verdict": "wrong_answer",
        "mismatch": mismatch | {"atol": float("nan")},
    }
    for report in ({"score": 0}, {"score": -1}, {"verdict": "timeout", "score": 1}, {"cases": [case]}):
        body = json.dumps({"attempt": 1, "report": {"verdict": "passed", "message": ""} | report})
        reply = worker.post(
            f"{WORKER_API}/jobs/{job.id}/report", content=body, headers={"Content-Type": "application/json"}
        )
        assert refusal(reply)[0] == 422
    for wrong in ({"id": 10**30}, {"attempt": 10**30}):
        assert worker.tell("report", job.model_copy(update=wrong), report=passed()) == 409
    assert worker.tell("report", job, report=passed()) == 204


def test_an_accepted_upload_sends_one_empty_wake_up(site, broker):
    ada = site.competitor()
    ada.upload(mode="fast")
    ada.submit(key="k")
    ada.submit(key="k")
    headers = json.loads(broker.brpop(CPU_QUEUE, 20)[1])["headers"]
    assert (headers["task"], headers["argsrepr"], headers["kwargsrepr"]) == (WAKE_TASK, "()", "{}")
    assert broker.brpop(CPU_QUEUE, 0.2) is None


def test_no_wake_up_and_no_202_without_a_commit(site, broker):
    site.sql(
        "CREATE CONSTRAINT TRIGGER fails_at_commit AFTER INSERT ON jobs DEFERRABLE INITIALLY DEFERRED "
        "FOR EACH ROW EXECUTE FUNCTION refuse_update()"
    )
    assert refusal(site.competitor().upload())[:2] == (500, "internal_error")
    assert broker.brpop(CPU_QUEUE, 0.2) is None


def test_the_sweep_replaces_lost_wake_ups_without_piling_them_up(start_site, broker):
    ada = start_site().competitor()
    for _ in range(3):
        ada.submit()
    eventually(lambda: broker.llen(CPU_QUEUE) == 3)
    broker.flushall()
    start_site(sweep_seconds=0.05)
    eventually(lambda: broker.llen(CPU_QUEUE) == 3)
    time.sleep(0.4)
    assert broker.llen(CPU_QUEUE) == 3


@pytest.mark.parametrize("frozen", [False, True])
def test_a_dead_broker_neither_loses_nor_delays_an_upload(start_site, frozen):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if frozen:
            dead.listen()
        site = start_site(broker_url=f"redis://127.0.0.1:{dead.getsockname()[1]}/0")
        ada = site.competitor()
        replies = [ada.upload() for _ in range(3)]
        assert max(reply.elapsed.total_seconds() for reply in replies) < 1.9
        assert [job.submission_id for job in iter(site.worker().claim, None)] == [
            r.json()["id"] for r in replies
        ]


def test_only_a_disturbed_timed_run_is_tried_again(site):
    ada, organizer, worker = site.competitor(), site.organizer_api(), site.worker()
    intruder = "Another process used the GPU."
    for mode, disturbance in (("test", intruder), ("ranked", HOST_BUSY)):
        submission = ada.submit(mode=mode)
        worker.judge(passed(disturbance=disturbance))
        assert ada.state(submission)["report"]["disturbance"] == disturbance
    for mode in ("benchmark", "ranked"):
        submission = ada.submit(mode=mode)
        worker.judge(passed(1e-9, disturbance=intruder))
        state = organizer.state(submission)
        assert (state["status"], state["report"]) == ("queued", None)
        assert state["faults"][0]["detail"] == f"The times cannot be relied on: {intruder}"
        worker.judge(passed())
    assert [entry["score"] for entry in site.board()["entries"]] == [1e-3]
