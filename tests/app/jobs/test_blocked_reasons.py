"""What competitors and organizers are told while jobs cannot start."""

import pytest
import redis

from hotlap_app import admin
from hotlap_protocol.job import queue_name
from tests.app import publishing
from tests.app.competing import Cup
from tests.app.popcorn import Popcorn
from tests.app.support import CODE, eventually, passed


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("live_until = now()", "No cpu worker is live: 1 is offline."),
        (
            "live_until = NULL, set_aside = '/private'",
            "No cpu worker is live: 1 is set aside after a failed check.",
        ),
        (None, "No cpu worker has joined this site."),
    ],
)
def test_with_no_live_worker_every_channel_says_so(site, change, words):
    browser, ada, worker = site.browser("ada"), site.competitor(), site.worker()
    ada.submit()
    worker.judge(passed())
    assert "data-stalled" not in browser.get("/problems/add").text
    site.sql(f"UPDATE workers SET {change}") if change else admin.revoke_worker(site.database_url, "cpu-0")

    popcorn = Popcorn(site, ada)
    accepted = popcorn.call("POST", "/submission/add/cpu/test", files={"file": ("a.py", CODE)})
    state = ada.state(submission := accepted["details"]["id"])
    assert state["stall"] == {"cause": "no_worker", "message": words}
    assert (state["queue"]["workers"], state["queue"]["wait_seconds"]) == (0, None)
    assert ada.get("/api/v1/problems").json()[0]["stalls"] == {"cpu": state["stall"]}
    told = [
        state["waiting"],
        accepted["runner_queue"]["runner"],
        popcorn.call("GET", f"/user/submissions/{submission}")["runner_queue"]["runner"],
        site.browser().get("/problems/add").text,
        *(browser.get(page).text for page in ("/problems/add", "/problems/add/submit", "/submissions/2")),
    ]
    assert [(words in text, "/private" in text) for text in told] == [(True, False)] * len(told)


def test_paused_dispatch_starts_nothing_and_loses_nothing(start_site, broker_url):
    site, other = start_site(), start_site()
    ada, cup, checker = site.competitor(), Cup(other), publishing.checker(site)
    ada.submit()
    running = cup.worker.claim()
    olga = publishing.Organizer(site)
    olga.api.put("/api/v1/pauses/dispatch", json={"reason": "New drivers"}).raise_for_status()
    waiting = ada.submit()
    draft = olga.get(olga.upload(slug="drafted"))
    rejudge = olga.do("/problems/add/rejudges", reason="A bad card.")
    assert (cup.worker.claim(), checker.claim()) == (None, None)
    assert cup.worker.tell("report", running, report=passed()) == 204

    notice = "An organizer has paused judging. The reason: New drivers."
    assert ada.state(waiting)["stall"] == {"cause": "paused", "message": notice}
    assert (draft["checks"][0]["note"], rejudge["progress"][0]["waiting"]) == (notice, notice)
    assert cup.managed()["warnings"] == [f"Jobs of add cannot start. {notice}"]

    popcorn = Popcorn(site, olga.api, admin=True)
    with redis.Redis.from_url(broker_url) as broker:
        broker.flushall()
        assert popcorn.call("POST", "/dispatch/admin/start")["starts_jobs"]
        eventually(lambda: broker.llen(queue_name("cpu")))
    assert publishing.claim_check(checker)
    assert cup.worker.claim().submission_id == waiting
    popcorn.call("POST", "/dispatch/admin/stop")
    assert cup.worker.claim() is None
    site.organizer_browser().form("/organize/pauses", "/organize/pauses/dispatch/resume")
    assert cup.worker.claim() is not None
