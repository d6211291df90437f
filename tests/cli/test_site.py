"""`hotlap site`, as the real command on the tests' own database and broker."""

import json
import re
import secrets
import signal
import socket
from contextlib import ExitStack

import httpx
import psycopg
import pytest

from hotlap_app import admin
from tests.app.competing import hours
from tests.app.support import Browser, Client
from tests.app.web.test_metrics import TOKEN, scrape
from tests.stack.harness import CPP, HOTLAP, Competitor, Running, assert_all_end, eventually, hotlap

JSON = {"HOTLAP_LOG_FORMAT": "json"}


class Site(Running):
    def __init__(self, log, database_url, broker_url, *arguments, **settings):
        urls = {"HOTLAP_DATABASE_URL": database_url, "HOTLAP_BROKER_URL": broker_url}
        super().__init__([*HOTLAP, "site", "--port", "0", *arguments], log, **urls | settings)

    @property
    def url(self):
        return self.wait_for(r"Serving at (http://[\d.:]+)")[1]


def json_lines(command):
    return [json.loads(line) for line in command.output.splitlines()]


def test_a_fresh_database_becomes_a_site_that_logs_no_secret_and_stops_gracefully(
    tmp_path, database_url, broker_url
):
    settings = {"HOTLAP_PUBLIC_URL": "https://hotlap.invalid", "HOTLAP_LOG_LEVEL": "debug", **JSON}
    with Site(tmp_path / "log", database_url, broker_url, **settings) as site, Browser(site.url) as browser:
        assert browser.get("/readyz").json()["ready"]
        assert "Secure" in browser.get("/signin").headers["Set-Cookie"]
        name = site.wait_for(r"hotlap admin reset-password (\w+)")[1]
        password = admin.reset_password(database_url, name)
        token = browser.post("/api/v1/login", json={"name": name, "password": password}).json()["token"]
        code = secrets.token_hex(12)
        for path in (f"/invitations/{code}", f"/oauth/github/callback?code={code}", f"/{token}%0Aforged"):
            browser.get(path)
        with psycopg.connect(database_url.replace("+psycopg", "")) as db:  # an error that quotes a secret
            db.execute("ALTER TABLE competitions ADD CHECK (false)")
        with Client(site.url, token) as organizer:
            crash = organizer.post(
                "/api/v1/competitions",
                json={"slug": "cup", "title": "Cup", "deadline": hours(1), "problems": ["vectoradd"]},
            )
        assert crash.status_code == 500, crash.text

        with browser.stream("GET", "/problems/vectoradd/board/events?hardware=cpu") as live:
            events = live.iter_lines()
            assert next(events) == "event: ready"
            site.process.send_signal(signal.SIGTERM)
            assert site.process.wait(30) == 0
            events.close()
    (error,) = [line for line in json_lines(site) if line["level"] == "error"]
    assert error["request_id"] == crash.headers["X-Request-Id"]
    assert "Failing row contains HIDDEN" in error["traceback"]
    assert "GET /invitations/{code} answered" in site.output
    for secret in (
        password,
        token,
        code,
        "forged",
        httpx.URL(database_url).password,
        httpx.URL(broker_url).password,
    ):
        assert secret not in site.output
    assert not re.search("[0-9a-f]{24}", site.output)


@pytest.mark.extras
def test_json_logs_follow_a_submission_through_a_site_and_a_host(tmp_path, database_url, broker_url):
    settings = {"HOTLAP_REST_SECONDS": 3600, "HOTLAP_WORKER_BROKER_URL": broker_url, **JSON}
    with Site(tmp_path / "site", database_url, broker_url, "--processes", "2", **settings) as site:
        command = [*HOTLAP, "worker", "--site", site.url, "--device", "cpu", "--build-slots", "1"]
        token = admin.create_worker_token(database_url, "rack")
        settings = {"HOTLAP_WORKER_TOKEN": token, "HOTLAP_CACHE_DIR": tmp_path / "cache", **JSON}
        with Running(command, tmp_path / "host", **settings) as host:
            host.wait_for("ready for cpu jobs")
            host.wait_for("ready to build")
            ada = Competitor(site.url, admin.create_api_token(database_url, "ada"))
            submission = ada.submit({"add.cpp": CPP}, mode="test")
            assert ada.report(submission)["verdict"] == "passed"
    told = [line for line in json_lines(site) + json_lines(host) if line.get("submission_id") == submission]
    assert [line["event"] for line in told if "event" in line] == [
        "accepted",
        "claimed",
        "built",
        "claimed",
        "result",
    ]
    assert {line["source"] for line in told} == {"site", "builder", "worker cpu"}
    for secret in (token, ada.token, httpx.URL(broker_url).password, "hlw_"):
        assert secret not in site.output + host.output


@pytest.mark.extras
def test_several_start_at_once_and_processes_are_counted_together_and_replaced(
    tmp_path, database_url, broker_url
):
    with ExitStack() as stack:
        one, many = (
            stack.enter_context(
                Site(
                    tmp_path / count,
                    database_url,
                    broker_url,
                    "--processes",
                    count,
                    HOTLAP_METRICS_TOKEN=TOKEN,
                )
            )
            for count in "12"
        )
        for site in (one, many):
            assert stack.enter_context(Client(site.url)).get("/readyz").status_code == 200
        assert (one.output + many.output).count("Made the first organizer") == 1
        first, second = many.descendants()
        for asleep in (first, second):  # so that each serves one stream
            asleep.suspend()
            live = stack.enter_context(Client(many.url))
            stack.enter_context(live.stream("GET", "/problems/vectoradd/board/events?hardware=cpu"))
            asleep.resume()

        def counted():
            with Client(many.url, TOKEN) as prometheus:
                now = scrape(prometheus)
            return now["http_requests_total", "GET", "/problems/{slug}/board/events", "200"], now[
                "open_streams",
            ]

        assert counted() == (2, 2)
        first.kill()
        many.wait_for(r"restarting site process \d")
        eventually(lambda: counted() == (2, 1), "the dead process's stream to go")
        eventually(lambda: len(many.descendants()) == 2, "the new process")
        children = many.descendants()
        many.process.kill()
        assert_all_end(children)
        with pytest.raises(httpx.ConnectError):
            httpx.get(many.url, trust_env=False)


@pytest.mark.extras
def test_only_a_trusted_proxy_is_believed(tmp_path, database_url, broker_url):
    def is_believed(address):
        with httpx.Client(
            transport=httpx.HTTPTransport(local_address=address), timeout=60, trust_env=False
        ) as proxy:
            return (
                "Secure"
                in proxy.get(f"{site.url}/signin", headers={"X-Forwarded-Proto": "https"}).headers[
                    "Set-Cookie"
                ]
            )

    with Site(tmp_path / "log", database_url, broker_url, HOTLAP_TRUSTED_PROXIES="127.0.0.2/31") as site:
        assert [is_believed(f"127.0.0.{last}") for last in (1, 3, 4)] == [True, True, False]


@pytest.mark.extras
def test_a_start_that_cannot_work_says_why(database_url, broker_url):
    def refusal(*arguments, database=database_url):
        result = hotlap("site", *arguments, HOTLAP_DATABASE_URL=database, HOTLAP_BROKER_URL=broker_url)
        assert (result.returncode, "Traceback" in result.stderr) == (1, False)
        return result.stderr

    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Address already in use" in refusal("--port", taken.getsockname()[1])
    wrong = refusal("--port", "0", database=database_url.replace("@", "wrong@"))
    assert "password authentication failed" in wrong
    assert "Waiting" not in wrong
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        away = f"postgresql://hotlap@127.0.0.1:{closed.getsockname()[1]}/hotlap"
        assert "Waiting up to 1 s" in refusal("--port", "0", "--wait-seconds", "1", database=away)
