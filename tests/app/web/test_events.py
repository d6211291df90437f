"""Streams, read from another site process than the one that made the change."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from hotlap_app.web.common import event_listeners
from hotlap_app.web.events import streams
from hotlap_protocol.report import PhaseName, Progress
from tests.app.competing import Cup, hours
from tests.app.support import Client, eventually, passed, refusal

BOARD = "/api/v1/problems/add/leaderboard/events?hardware=cpu"
LISTENERS = "FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%'"


@pytest.fixture(autouse=True)
def only_when_told(monkeypatch):
    monkeypatch.setattr(streams, "_STATE_REREAD_SECONDS", 3600)
    monkeypatch.setattr(streams, "_BOARD_GAP_SECONDS", 0)


@contextmanager
def following(client, url):
    def events(lines):
        for line in lines:
            if line.startswith("event: "):
                yield line.removeprefix("event: "), json.loads(next(lines).removeprefix("data: "))

    with client.stream("GET", url) as reply:
        assert reply.headers["Content-Type"].startswith("text/event-stream"), reply.read()
        yield events(reply.iter_lines())


def test_a_submission_is_followed_from_the_queue_to_its_end(start_site):
    site, other = start_site(), start_site()
    ada, worker = site.competitor(), site.worker()
    ada.submit()
    url = f"{other.url}/api/v1/submissions/{ada.submit()}/events"
    assert site.competitor("eve").get(url).status_code == 404
    with following(ada, url) as events:
        assert next(events)[1]["queue"]["position"] == 2
        first = worker.claim()
        assert next(events)[1]["queue"]["position"] == 1
        worker.tell("report", first, report=passed())
        job = worker.claim()
        assert next(state for _, state in events if state["status"] != "queued")["status"] == "running"

        site.sql(f"SELECT pg_terminate_backend(pid) {LISTENERS}")
        worker.tell("heartbeat", job, progress=Progress(phase=PhaseName.TEST))
        assert next(events)[1]["progress"]["phase"] == "test"
        worker.tell("report", job, report=passed(1e-4))
        assert list(events) == [("state", ada.state(2)), ("end", {})]
    with following(ada, url) as events:
        assert [name for name, _ in events] == ["state", "end"]

    with following(ada, f"/api/v1/submissions/{ada.submit()}/events") as events:
        next(events)
        ada.post("/api/v1/submissions/3/cancel").raise_for_status()
        assert [state.get("status") for _, state in events] == ["cancelled", None]


def test_a_board_tells_of_no_change_that_the_viewer_cannot_see(site):
    ada, cup = site.competitor(), Cup(site, freeze=hours(1), access="invitation", invited=["ada"])
    assert cup.stranger.get(BOARD).status_code == 404
    with following(ada, BOARD) as public, following(cup.organizer, BOARD) as organizers:
        assert next(public)[0] == next(organizers)[0] == "ready"
        cup.enter(ada, 2.0)
        assert next(public)[0] == next(organizers)[0] == "changed"
        cup.travel(1.5)
        cup.enter(ada, 1.0, "better")
        assert next(organizers)[0] == "changed"

        cup.organizer.delete("/api/v1/competitions/cup/invitations/ada").raise_for_status()
        site.publish(statement="Other words.")
        assert next(organizers)[0] == "changed"
        assert list(public) == []


def test_open_streams_hold_no_thread_and_no_connection(start_site):
    site = start_site(database_connections=1)
    ada, worker = site.competitor(), site.worker()
    ada.submit()
    with ExitStack() as stack:  # more than the 40 threads of a process
        opened = [stack.enter_context(following(ada, BOARD)) for _ in range(45)]
        assert {next(events)[0] for events in opened} == {"ready"}
        worker.judge(passed())
        assert {next(events)[0] for events in opened} == {"changed"}
        assert site.sql(f"SELECT count(*) {LISTENERS}") == [(1,)]


@pytest.mark.extras
def test_open_streams_do_not_hold_up_a_stop(site, broker_url):
    """uvicorn by itself waits for ever for a reply to end."""
    settings = {"HOTLAP_DATABASE_URL": site.database_url, "HOTLAP_BROKER_URL": broker_url}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = ["-m", "uvicorn", "--factory", "hotlap_app.main:create_app", "--fd", str(listener.fileno())]
        server = subprocess.Popen(
            [sys.executable, *command], env=os.environ | settings, pass_fds=[listener.fileno()]
        )
        try:
            client = Client(f"http://127.0.0.1:{listener.getsockname()[1]}")
            with client, following(client, BOARD) as events:
                assert next(events)[0] == "ready"
                server.send_signal(signal.SIGTERM)
                assert list(events) == []
                eventually(lambda: server.poll() is not None)
        finally:
            server.kill()
            server.wait()


def test_no_client_takes_all_the_streams(start_site):
    site = start_site(max_streams=4)
    ada, bob, eve = (site.competitor(name) for name in ("ada", "bob", "eve"))

    def status(client):
        with client.stream("GET", BOARD) as reply:
            return reply.status_code

    with following(ada, BOARD), following(ada, BOARD):
        assert refusal(ada.get(BOARD))[:2] == (429, "too_many_streams")
        with following(bob, BOARD), following(site.api(), BOARD):
            assert refusal(eve.get(BOARD))[2].startswith("The site has too many live streams open.")
        eventually(lambda: status(eve) == 200)
    eventually(lambda: status(ada) == 200)


def test_a_crowd_on_a_board_takes_turns_and_delays_no_result(monkeypatch):
    monkeypatch.setattr(event_listeners, "_BOARDS_PER_SECOND", 1e-6)

    async def woken():
        pace = event_listeners.Throttle()
        first, second, owner = (event_listeners.Listener(pace) for _ in range(3))
        for listener, topic in ((first, "boards 1"), (second, "boards 2"), (owner, "submission 1")):
            listener.wake(topic)
        waits = [asyncio.create_task(one.wait(3600, "time")) for one in (first, second, owner)]
        await asyncio.sleep(0.01)
        return [wait.result() if wait.done() else None for wait in waits]

    with ThreadPoolExecutor() as thread:  # a browser's test may have left its loop in this one
        assert thread.submit(asyncio.run, woken()).result() == [{"boards 1"}, None, {"submission 1"}]


def test_boards_give_way_to_requests_and_results_do_not():
    async def gaps(requests):
        asked, pace = [], event_listeners.Throttle(lambda: requests)
        asyncio.get_running_loop().call_later = lambda gap, _: asked.append(gap)
        for topic in ("boards 1", "queue cpu", "submission 1"):
            event_listeners.Listener(pace).wake(topic)
        return asked

    with ThreadPoolExecutor() as thread:
        found = [thread.submit(asyncio.run, gaps(requests)).result() for requests in (0, 1, 50)]
    assert found == [[0.02, 0.2, 0.05], [0.04, 0.4, 0.05], [0.08, 0.8, 0.05]]
