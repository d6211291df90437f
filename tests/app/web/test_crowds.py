"""What still works while reads pile up, and while the database is paused."""

import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

import psutil
import pytest
from sqlalchemy import text

from hotlap_app.core import database_watchdog
from hotlap_app.jobs import backlog
from hotlap_app.problems import access
from hotlap_app.web.common import read_queue
from hotlap_app.web.common.capacity import Capacity
from hotlap_protocol.job import WORKER_API
from tests.app.popcorn import Popcorn
from tests.app.support import CODE, eventually, passed, refusal

READS = Capacity(10).reads
WAITING = "SELECT 1 FROM pg_locks WHERE NOT granted"


@contextmanager
def stuck_reads(site, monkeypatch):
    """As many as may run at once."""
    begun, ended = threading.Semaphore(0), threading.Event()

    def competitions(db, viewer):
        db.execute(text("SELECT 1"))
        begun.release()
        ended.wait()
        return []

    monkeypatch.setattr(access, "competitions", competitions)
    with ThreadPoolExecutor(READS) as pool:
        replies = [pool.submit(site.api().get, "/api/v1/competitions") for _ in range(READS)]
        try:
            assert all(begun.acquire(timeout=20) for _ in replies)
            yield
        finally:
            ended.set()
    assert [reply.result().status_code for reply in replies] == [200] * READS


def test_a_read_that_has_waited_too_long_is_refused_and_nothing_else_is(site, monkeypatch):
    ada, worker, olga = site.competitor(), site.worker(), site.organizer_api()
    monkeypatch.setattr(read_queue, "_PATIENCE_SECONDS", 0.05)
    with stuck_reads(site, monkeypatch):
        reply, page = ada.get("/api/v1/problems"), ada.get("/")
        assert (*refusal(reply)[:2], reply.headers["Retry-After"]) == (503, "busy", "5")
        assert (page.status_code, page.headers["Retry-After"], "is busy" in page.text) == (503, "5", True)
        assert "Content-Security-Policy" in page.headers
        ada.submit()
        worker.judge(passed())
        assert olga.post("/api/v1/users/ada/ban", json={"reason": "As the rules say."}).is_success
        for path in ("/healthz", "/readyz", "/metrics", "/static/base.css"):
            assert olga.get(path).status_code == 200, path
    assert [olga.get("/api/v1/problems").status_code for _ in range(2 * READS)] == [200] * 2 * READS


def test_workers_and_every_kind_of_upload_have_connections_of_their_own(start_site):
    site = start_site(database_connections=3)
    ada, worker, browser = site.competitor(), site.worker(), site.browser("bob")
    olga = site.organizer_api()
    popcorn, form = Popcorn(site, ada), browser.get("/problems/add/submit")
    browser.get = lambda _: form
    with ThreadPoolExecutor() as pool, site.transaction() as db:
        db.execute(text("LOCK TABLE audit_events"))
        pool.submit(olga.get, "/api/v1/audit")
        eventually(lambda: site.sql(WAITING))
        ada.submit()
        fields = {"hardware": "cpu", "mode": "test"}
        assert (
            browser.form("/problems/add/submit", files={"files": ("a.py", CODE)}, **fields).status_code == 303
        )
        assert popcorn.post("/submission/add/cpu/test", files={"file": ("a.py", CODE)}).status_code == 202
        job = worker.claim()
        assert (worker.tell("heartbeat", job), worker.tell("report", job, report=passed())) == (204, 204)


def test_a_backlog_is_the_time_for_which_some_call_has_waited_unusually_long():
    now = [0]
    behind = backlog.Backlog(lambda: now[0])

    def after(seconds):
        now[0] += seconds
        return behind.take()

    with behind.call():
        assert after(0.5) == 0
    assert after(100) == 0
    with behind.call(), behind.call():
        assert [after(5), after(5)] == [4, 5]
        now[0] += 2
    assert [after(100), after(1)] == [2, 0]


def test_a_lease_outlasts_a_backlog_in_another_process(start_site, monkeypatch):
    monkeypatch.setattr(backlog, "_USUAL_SECONDS", 0.05)
    site = start_site(database_connections=1, lease_seconds=0.8, sweep_seconds=0.05)
    start_site(lease_seconds=0.8, sweep_seconds=0.05)
    worker, ahead = site.worker(), site.worker("ahead")
    site.competitor().submit()
    with ThreadPoolExecutor() as pool:
        with site.transaction() as db:
            db.execute(text("SELECT FROM workers WHERE name = 'ahead' FOR UPDATE"))
            job = worker.claim()
            pool.submit(ahead.hello)
            [(due,)] = site.sql("SELECT lease_expires_at + interval '0.3 s' FROM jobs")
            eventually(lambda: site.sql(WAITING))
            heartbeat = pool.submit(worker.tell, "heartbeat", job)
            eventually(lambda: site.sql(f"SELECT 1 FROM sweeps WHERE last_at > '{due}'"))
        assert heartbeat.result() == 204
    eventually(
        lambda: site.sql("SELECT attempt, failures FROM jobs") == [(1, 1)]
    )  # it is silent from here on


def test_a_lease_runs_from_its_renewal_however_long_that_waited(site):
    worker, _ = site.worker(), site.competitor().submit()
    job = worker.claim()
    with ThreadPoolExecutor() as pool:
        with site.transaction() as db:
            db.execute(text("SELECT FROM jobs FOR UPDATE"))
            heartbeat = pool.submit(worker.tell, "heartbeat", job)
            eventually(lambda: site.sql(WAITING))
            freed = db.scalar(text("SELECT clock_timestamp()"))
        assert heartbeat.result() == 204
    assert site.sql(f"SELECT lease_expires_at - interval '30 s' > '{freed}' FROM jobs") == [(True,)]


@pytest.fixture
def watched_site(start_site, database_url, monkeypatch):
    monkeypatch.setattr(database_watchdog, "_CHECK_SECONDS", 0.02)
    return start_site(database_url=f"{database_url}&connect_timeout=2")


def test_a_paused_database_gives_503(watched_site, postgres_server):
    ada, worker = watched_site.competitor(), watched_site.worker()
    calls = [ada.upload, worker.hello, *(lambda path=path: ada.get(path) for path in ("/healthz", "/"))] * 3
    server = psutil.Process(postgres_server._process.pid)
    with ThreadPoolExecutor(len(calls)) as pool, ExitStack() as paused:
        for process in (
            server.children(recursive=True) if server.name() != "postgres" else [server, *server.children()]
        ):
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGSTOP)
                paused.callback(process.send_signal, signal.SIGCONT)
        replies = list(pool.map(lambda call: call(), calls))
    assert {(reply.status_code, reply.headers["Retry-After"]) for reply in replies} == {(503, "2")}
    eventually(lambda: ada.get("/healthz").is_success)
    assert [(ada.submit(),)] == watched_site.sql("SELECT id FROM submissions")


def test_a_statement_that_is_only_slow_goes_on(watched_site, monkeypatch):
    probes, probe = [], database_watchdog.DatabaseWatchdog._times_out
    monkeypatch.setattr(
        database_watchdog.DatabaseWatchdog, "_times_out", lambda self: probes.append(1) or probe(self)
    )
    with ThreadPoolExecutor() as pool:
        with watched_site.transaction() as db:
            db.execute(text("LOCK TABLE pauses"))
            reply = pool.submit(watched_site.api().get, "/api/v1/pauses")
            eventually(lambda: len(probes) > 2)
        assert reply.result().status_code == 200


@pytest.mark.parametrize("path", [f"{WORKER_API}/jobs/1/report", f"{WORKER_API}/jobs/1/heartbeat"])
def test_a_caller_who_hangs_up_is_no_failure_of_ours(site, caplog, path):
    caplog.set_level("DEBUG", "hotlap_app.web.common.request_log")
    token = site.worker().headers["Authorization"]
    with socket.create_connection(("127.0.0.1", urlsplit(site.url).port)) as caller:
        caller.sendall(
            f"POST {path} HTTP/1.1\r\nAuthorization: {token}\r\nContent-Length: 99\r\n\r\n{{".encode()
        )
    answered = eventually(lambda: [line for line in caplog.messages if path.rpartition("/")[2] in line])
    assert "answered 400" in answered[0]
    assert not [record for record in caplog.records if record.levelname in ("WARNING", "ERROR")]
