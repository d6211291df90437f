"""What the site does when its database, another of its processes or a worker fails."""

import base64
import json
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pytest
import redis
from sqlalchemy import create_engine, text
from sqlalchemy.exc import DBAPIError

from hotlap_app.core import database
from hotlap_app.jobs import outages, results, series, wakeups
from hotlap_client import Client
from hotlap_protocol.job import WAKE_TASK, Job, queue_name
from hotlap_protocol.report import Verdict
from hotlap_worker import claims
from hotlap_worker.site import Site, SiteError, SiteUnavailableError
from tests.app.jobs.test_hosts import join
from tests.app.relay import relay
from tests.app.support import CODE, Worker, eventually, failed, passed, refusal

CPU_QUEUE = queue_name("cpu")
SYSTEM_ERROR = failed(Verdict.SYSTEM_ERROR)


def sweep_after(site, seconds):
    """The first sweep in so many seconds, with the default settings."""
    back = f"interval '{seconds} s'"
    site.sql(
        f"UPDATE sweeps SET last_at = last_at - {back}; UPDATE workers SET live_until = live_until - {back}; "
        f"UPDATE jobs SET lease_expires_at = lease_expires_at - {back}; "
        f"UPDATE job_attempts SET started_at = started_at - {back}"
    )
    with site.transaction() as db:
        outages.extend_leases(db, sweep_seconds=5, lease_seconds=30)
        results.recover_expired(db, max_attempts=3)
        results.stop_overruns(db, max_attempts=3)


def test_an_outage_uses_no_try_and_a_dead_worker_still_loses_its_job(site):
    ada, alive, dead = site.competitor(), site.worker("alive", "H100"), site.worker("dead")
    site.worker("long-gone")
    site.sql("UPDATE workers SET live_until = now() - interval '1 min' WHERE name = 'long-gone'")
    ada.submit(hardware="H100"), ada.submit()
    job, _ = alive.claim(), dead.claim()
    sweep_after(site, 0)
    sweep_after(site, 3600)
    assert site.sql("SELECT status, failures FROM jobs") == [("running", 0)] * 2
    assert site.sql("SELECT name FROM workers WHERE live_until < now()") == [("long-gone",)]
    assert alive.tell("report", job, report=passed()) == 204

    for _ in range(3):  # however slow the sweeps are
        sweep_after(site, 20)
    assert site.sql("SELECT status, failures FROM jobs ORDER BY id") == [("done", 0), ("queued", 1)]


def test_a_failed_try_goes_to_another_worker_while_one_is_live(start_site):
    site = start_site(max_attempts=4)
    ada, broken, other = site.competitor(), site.worker("broken"), site.worker("other")
    unlucky = ada.submit()
    broken.judge(SYSTEM_ERROR)
    later = ada.submit()
    assert (broken.claim().submission_id, broken.claim()) == (later, None)
    other.post("/api/v1/worker/leave")
    broken.judge(SYSTEM_ERROR)
    other.judge(SYSTEM_ERROR)
    broken.judge(passed())  # it has failed on all
    assert ada.state(unlucky)["report"]["verdict"] == "passed"
    assert site.sql("SELECT count(*) FROM jobs WHERE needs ? 'avoid'") == [(0,)]


def test_a_job_that_kills_whole_hosts_takes_no_other_with_it(site):
    ada, slots = site.competitor(), join(site, site.worker("rack", hardware=None), "a", "b", "c")
    poison, *_ = (ada.submit() for _ in range(7))
    with ThreadPoolExecutor() as pool:
        while site.sql("SELECT 1 FROM jobs WHERE status <> 'done'"):
            for slot in slots:
                slot.hello()
            jobs = {slot: job for slot, job in zip(slots, pool.map(Worker.claim, slots), strict=True) if job}
            if poison not in [job.submission_id for job in jobs.values()]:
                for slot, job in jobs.items():
                    slot.tell("report", job, report=passed())
    rows = site.sql(
        "SELECT verdict, failures FROM jobs JOIN evaluations ON job_id = jobs.id ORDER BY jobs.id"
    )
    assert rows[0] == ("system_error", 3)
    assert set(rows[1:]) <= {("passed", 0), ("passed", 1)}


def test_a_claim_whose_reply_was_lost_is_answered_again_or_handed_back(site):
    ada, token = site.competitor(), site.worker().headers["Authorization"].split()[1]
    first, second, _ = (ada.submit() for _ in range(3))
    with relay(site.url) as network, closing(Site(network.url, token)) as worker:

        def lose_a_claim():
            network.faults.append("drop")
            with pytest.raises(SiteUnavailableError):
                worker.claim()

        lose_a_claim()
        given_up = worker.claim()
        job = worker.claim()
        assert [(one.submission_id, one.attempt) for one in (given_up, job)] == [(first, 1), (second, 1)]
        worker.report(job, passed())
        lose_a_claim()
        worker.leave()
    with closing(Site(site.url, token)) as its_host:
        its_host.leave()
    rows = site.sql("SELECT status, attempt, failures FROM jobs ORDER BY id")
    assert rows == [("running", 1, 0), ("done", 1, 0), ("queued", 1, 0)]


def test_a_job_that_a_worker_cannot_read_uses_up_a_try(site, monkeypatch):
    site.competitor().submit()
    token = site.worker().headers["Authorization"].split()[1]
    monkeypatch.setattr(Job, "model_dump_json", lambda job: "{}")
    with closing(Site(site.url, token)) as worker:
        with pytest.raises(SiteError, match="cannot read the site's job"):
            worker.claim()
        worker.leave()
    with Worker(site.url, token) as restarted:
        restarted.hello()
    assert site.sql("SELECT status, failures FROM jobs") == [("queued", 1)]


class Passing(claims.ClaimLoop):
    doing = "judging"

    def _prepare(self):
        pass

    def _work(self, job, on_progress):
        return passed()


@pytest.mark.parametrize(
    ("error", "tables", "ending"),
    [
        ("disk_full", ["evaluations"], "done"),
        ("cannot_connect_now", ["evaluations", "jobs"], "done"),
        ("data_exception", ["evaluations"], "running"),
    ],
)
def test_a_report_is_given_up_only_on_a_site_that_works(start_site, monkeypatch, error, tables, ending):
    monkeypatch.setattr(claims, "_RETRY_SECONDS", 0.05)
    monkeypatch.setattr("hotlap_worker.site._LONGEST_WAIT_SECONDS", 0.05)
    monkeypatch.setattr(claims, "_REPORT_PATIENCE_SECONDS", 0.4)
    site = start_site(lease_seconds=0.2)
    site.competitor().submit()
    site.sql(f"CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE {error}; END $$")
    site.sql("CREATE TRIGGER fail BEFORE INSERT ON evaluations EXECUTE FUNCTION fail()")
    if "jobs" in tables:
        heartbeats = "BEFORE UPDATE ON jobs FOR EACH ROW WHEN (OLD.status = 'running')"
        site.sql(f"CREATE TRIGGER fail {heartbeats} EXECUTE FUNCTION fail()")
    token = site.worker().headers["Authorization"].split()[1]
    with closing(Site(site.url, token)) as connection, ThreadPoolExecutor() as pool:
        draining = pool.submit(Passing(connection).drain)
        wait([draining], timeout=20 if ending == "running" else 0.8)
        site.sql("DROP FUNCTION fail CASCADE")
        draining.result()
    assert site.sql("SELECT status, attempt FROM jobs") == [(ending, 1)]


def test_a_step_that_keeps_failing_holds_up_no_other(start_site, broker_url, monkeypatch):
    monkeypatch.setattr(series, "move_stranded", lambda db: 1 / 0)
    start_site(sweep_seconds=0.05).competitor().submit()
    with redis.Redis.from_url(broker_url) as broker:
        for _ in range(2):
            assert broker.brpop(CPU_QUEUE, 20)


def test_the_client_and_the_sweep_outlast_the_database(start_site, postgres_server):
    site, cramped = start_site(sweep_seconds=0.05), start_site(database_folder="/", reserve_mb=2**40)
    ada, name = site.competitor(), site.sql("SELECT current_database()")[0][0]
    token = ada.headers["Authorization"].removeprefix("Bearer ")
    with postgres_server.connect() as server, Client(site.url, token) as client, ThreadPoolExecutor() as pool:
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        server.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name])
        reply = ada.upload()
        assert (*refusal(reply)[:2], reply.headers["Retry-After"]) == (503, "unavailable", "2")
        assert site.browser().get("/").status_code == 503
        assert "its disk is full" in refusal(cramped.api().get("/healthz"))[2]
        refused = threading.Event()
        client._site.on_outage = lambda *_: refused.set()
        sent = pool.submit(client.submit, {"submission.py": CODE}, problem="add", hardware="cpu")
        assert refused.wait(20)
        back = server.execute("SELECT now()").fetchone()[0]
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        assert [(sent.result(),)] == site.sql("SELECT id FROM submissions")
    eventually(lambda: site.sql(f"SELECT 1 FROM sweeps WHERE last_at > '{back}'"))


def test_a_connection_that_was_ended_a_moment_ago_is_replaced(site):
    engine = database.connect(site.database_url)
    with engine.connect() as connection:
        ended = connection.scalar(text("SELECT pg_backend_pid()"))
    site.sql(f"SELECT pg_terminate_backend({ended}, 5000)")
    with engine.connect() as connection:
        assert connection.scalar(text("SELECT pg_backend_pid()")) != ended
    engine.dispose()


def test_a_frozen_process_loses_its_locks(database_url, monkeypatch):
    monkeypatch.setattr(database, "_FROZEN_SECONDS", 0.1)
    engine, lock = create_engine(database_url), text("SELECT pg_advisory_xact_lock(1)")
    database.unlock_if_frozen(engine)
    with engine.connect() as frozen, engine.connect() as other:
        frozen.execute(lock)
        other.execute(lock)
        other.commit()
        with pytest.raises(DBAPIError) as thawed:
            frozen.execute(lock)
    engine.dispose()
    assert database.is_away(thawed.value)


def test_a_broker_holds_nothing_of_anyones(start_site, broker_url):
    site = start_site()
    worker, builder, ada = site.runner(), site.builder(), site.competitor()
    for files in ({"submission.py": CODE}, {"submission.py": CODE, "k.cu": b"__global__ void k() {}"}):
        ada.submit(files, hardware="H100", key=f"a-private-key-{len(files)}")
    with redis.Redis.from_url(broker_url) as broker:
        queues = eventually(lambda: len(found := broker.keys("hotlap.*")) == 2 and found)
        messages = [message for queue in queues for message in broker.lrange(queue, 0, -1)]
        others = [member for key in set(broker.keys()) - set(queues) for member in broker.smembers(key)]
    for message in map(json.loads, messages):
        arguments, keywords, workflow = json.loads(base64.b64decode(message["body"]))
        assert (message["headers"]["task"], arguments, keywords) == (WAKE_TASK, [], {})
        assert not any(workflow.values())
    tokens = [client.headers["Authorization"].split()[1] for client in (worker, builder, ada)]
    passwords = [url.partition("@")[0].rpartition(":")[2] for url in (site.database_url, broker_url)]
    stored = b"".join([*messages, *others]).decode()
    assert not [one for one in (*tokens, *passwords, "custom_kernel", "a-private-key") if one in stored]


def test_wake_ups_that_nobody_reads_are_bounded(start_site, broker_url, monkeypatch):
    monkeypatch.setattr(wakeups, "_MAX_WAITING", 2)
    site = start_site()
    ada, _ = site.competitor(), site.worker("gpu", "H100")
    for hardware in ("cpu", "cpu", "cpu", "cpu", "H100"):
        ada.submit(hardware=hardware)
    with redis.Redis.from_url(broker_url) as broker:
        eventually(lambda: broker.llen(queue_name("H100")) and broker.llen(CPU_QUEUE) >= 2)
        assert broker.llen(CPU_QUEUE) == 2
