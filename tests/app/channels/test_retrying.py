"""What the client and the worker make of a site that is busy or away."""

import time
from contextlib import closing

import httpx
import pytest

from hotlap_cli.services.service import free_port
from hotlap_client.errors import UnreachableError
from hotlap_client.json_client import JsonClient
from hotlap_worker.site import Site, until_answered

BUSY = httpx.Response(503, headers={"Retry-After": "5"}, json={"error": {"code": "busy", "message": "Busy."}})


def answering(*replies):
    left = list(replies)

    def answer(request):
        if isinstance(reply := left.pop(0) if len(left) > 1 else left[0], Exception):
            raise reply
        return reply

    return httpx.Client(base_url="http://127.0.0.1", transport=httpx.MockTransport(answer))


def test_the_client_waits_as_long_as_it_is_asked_to(monkeypatch):
    monkeypatch.setattr(time, "sleep", (slept := []).append)
    with JsonClient("http://127.0.0.1", "", patience=60) as client:
        client.http = answering(BUSY, BUSY, httpx.Response(200, json=["add"]))
        assert client.problems() == ["add"]
    assert [5 < seconds < 6 for seconds in slept] == [True, True]


def test_the_worker_waits_as_long_as_it_is_asked_to():
    with closing(Site("http://127.0.0.1", "token")) as site:
        site._client = answering(BUSY, httpx.Response(502), httpx.Response(200, json={"url": "redis://"}))
        assert until_answered(site.broker_url, 0.5, sleep=(slept := []).append) == "redis://"
    assert slept == [5, 0.5]


def test_an_upload_may_have_arrived_only_if_some_try_got_a_connection():
    def failure(client):
        with client, pytest.raises(UnreachableError) as raised:
            client.submit({"a.py": "x = 1"}, "add", "cpu", "test", "mine")
        assert raised.value.key == "mine"
        return str(raised.value), client.unanswered

    message, unanswered = failure(JsonClient(f"http://127.0.0.1:{free_port()}", "", patience=0))
    assert (message.endswith("Connection refused. Nothing was sent."), unanswered) == (True, set())
    client = JsonClient("http://127.0.0.1", "", patience=0.2)
    client.http = answering(httpx.ReadError("Reset"), httpx.ConnectError("Refused"))
    message, unanswered = failure(client)
    assert ("Refused. The upload may have arrived." in message, unanswered) == (True, {"mine"})
