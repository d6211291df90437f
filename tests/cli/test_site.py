"""`hotlap site`, as the real command on the tests' own database and broker."""

import signal
import socket
from contextlib import ExitStack

import httpx
import pytest

from hotlap_app import admin
from tests.app.support import Browser, Client
from tests.stack.harness import HOTLAP, Running, assert_all_end, eventually, hotlap


class Site(Running):
    def __init__(self, log, database_url, broker_url, *arguments, **settings):
        urls = {"HOTLAP_DATABASE_URL": database_url, "HOTLAP_BROKER_URL": broker_url}
        super().__init__([*HOTLAP, "site", "--port", "0", *arguments], log, **urls | settings)

    @property
    def url(self):
        return self.wait_for(r"Serving at (http://[\d.:]+)")[1]


def test_a_fresh_database_becomes_a_site_that_stops_gracefully(tmp_path, database_url, broker_url):
    public = {"HOTLAP_PUBLIC_URL": "https://hotlap.invalid"}
    with Site(tmp_path / "log", database_url, broker_url, **public) as site, Browser(site.url) as browser:
        assert browser.get("/readyz").json()["ready"]
        assert "Secure" in browser.get("/signin").headers["Set-Cookie"]
        name = site.wait_for(r"hotlap admin reset-password (\S+)")[1]
        login = {"name": name, "password": admin.reset_password(database_url, name)}
        assert browser.post("/api/v1/login", json=login).status_code == 201
        with browser.stream("GET", "/problems/vectoradd/board/events?hardware=cpu") as live:
            lines = live.iter_lines()
            assert next(lines) == "event: ready"
            site.process.send_signal(signal.SIGTERM)
            assert site.process.wait(30) == 0
    assert "Traceback" not in site.output
    assert "ERROR" not in site.output


@pytest.mark.extras
def test_several_start_at_once_and_replace_their_processes(tmp_path, database_url, broker_url):
    with ExitStack() as stack:
        one, many = (
            stack.enter_context(Site(tmp_path / count, database_url, broker_url, "--processes", count))
            for count in "12"
        )
        for site in (one, many):
            assert stack.enter_context(Client(site.url)).get("/readyz").status_code == 200
        assert (one.output + many.output).count("Made the first organizer") == 1
        many.descendants()[0].kill()
        many.wait_for(r"restarting site process \d")
        eventually(lambda: len(many.descendants()) == 2, "the new process")
        children = many.descendants()
        many.process.kill()
        assert_all_end(children)
        with pytest.raises(httpx.ConnectError):
            httpx.get(many.url, trust_env=False)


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
