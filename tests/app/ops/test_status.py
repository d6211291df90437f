import pytest

from hotlap_app import admin
from hotlap_app.ops import status
from hotlap_protocol.job import WORKER_API


@pytest.fixture
def night(site):
    """A worker in each state, a builder, a host, and two queues."""
    ada = site.competitor()
    busy = site.worker("rack-busy")
    for name in ("rack-idle", "rack-offline", "rack-revoked"):
        site.worker(name)
    site.builder("rack-builder")
    host = site.worker("rack", hardware=None)
    host.post(f"{WORKER_API}/join", json={"slots": ["cuda-0"]}).raise_for_status()
    site.runner("rack-aside")
    submissions = [ada.submit(), ada.submit(), ada.submit(), ada.submit(hardware="H100")]
    busy.claim()
    admin.revoke_worker(site.database_url, "rack-revoked")
    site.sql("UPDATE workers SET live_until = now() WHERE name = 'rack-offline'")
    site.sql("UPDATE workers SET live_until = NULL, set_aside = '<b>private_fault' WHERE name = 'rack-aside'")
    site.sql(f"UPDATE jobs SET created_at = now() - interval '1 hour' WHERE submission_id = {submissions[1]}")
    return submissions


def test_anyone_sees_queues_and_counts_and_organizers_see_each_worker(site, night):
    olga = site.organizer_api()
    olga.put("/api/v1/pauses/intake", json={"reason": "<i>A repair"}).raise_for_status()
    public = site.competitor("eve").get("/api/v1/status").json()
    gpu, cpu = public["hardware"]
    assert (cpu["queued"], cpu["running"], cpu["stall"]) == (2, 1, None)
    assert 3600 <= cpu["oldest_wait"] < 3700
    assert cpu["workers"] == {"idle": 1, "busy": 1, "offline": 1, "set_aside": 0}
    assert (gpu["queued"], gpu["workers"]["set_aside"], gpu["stall"]["cause"]) == (1, 1, "no_worker")
    assert public["builders"]["idle"] == 1
    assert [pause["activity"] for pause in public["pauses"]] == ["intake"]
    assert public["workers"] is public["budget"] is None

    whole = olga.get("/api/v1/status").json()
    assert {one["name"]: (one["state"], one["reason"], one["submission_id"]) for one in whole["workers"]} == {
        "rack-aside": ("set_aside", "<b>private_fault", None),
        "rack-builder": ("idle", None, None),
        "rack-busy": ("busy", None, night[0]),
        "rack-idle": ("idle", None, None),
        "rack-revoked": ("revoked", None, None),
        "rack-offline": ("offline", None, None),
        "rack/cuda-0": ("offline", None, None),
    }
    assert whole["budget"]["used"] == 0

    stranger = site.browser()
    assert 'href="/status"' in stranger.get("/").text
    page = stranger.get("/status").text
    assert all(text in page for text in ("No job starts on H100", "1 h", "&lt;i&gt;A repair", "1 set aside"))
    assert not any(text in page for text in ("rack", "private_fault", "GPU time"))
    part = site.organizer_browser().get("/status/part").text
    assert all(text in part for text in ("&lt;b&gt;private_fault", f"/submissions/{night[0]}", "Revoked: 1"))


def test_the_public_share_one_reading_for_a_while(site, monkeypatch):
    monkeypatch.setattr(status, "PUBLIC_SECONDS", 3600)
    assert "No worker has joined" in site.browser().get("/status").text
    site.worker()
    assert site.api().get("/api/v1/status").json()["hardware"] == []
    monkeypatch.setattr(status, "PUBLIC_SECONDS", 0)
    assert "Jobs start on every kind of hardware" in site.browser().get("/status").text
