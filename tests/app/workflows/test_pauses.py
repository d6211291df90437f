from concurrent.futures import ThreadPoolExecutor

import pytest

from hotlap_app.accounts import identities
from hotlap_app.core.errors import ForbiddenError
from tests.app.support import CODE, PASSWORD, passed, refusal


def first_use(site, external_id, name):
    with site.transaction() as db:
        return identities.user_for(db, "discord", external_id, name).name


def test_paused_intake_refuses_only_competitors_new_uploads(start_site):
    site, other = start_site(), start_site()
    ada, bob, olga, worker = other.competitor(), site.browser("bob"), site.organizer_api(), site.worker()
    accepted = ada.submit(key="first")
    assert ada.put("/api/v1/pauses/intake").status_code == 403
    olga.put("/api/v1/pauses/intake", json={"reason": "New <drivers>."}).raise_for_status()

    notice = "An organizer has paused submissions. The reason: New <drivers>."
    assert refusal(ada.upload()) == (409, "paused", notice)
    files = {"files": ("submission.py", CODE)}
    page = bob.form("/problems/add", "/problems/add/submit", files=files, hardware="cpu", mode="test")
    assert (page.status_code, "New &lt;drivers&gt;." in page.text) == (409, True)
    assert ada.submit(key="first") == accepted
    assert site.sql("SELECT count(*) FROM submissions") == [(1,)]
    worker.judge(passed())
    olga.submit()
    states = site.api().get("/api/v1/pauses").json()["pauses"]
    assert {one["activity"]: one["paused"] for one in states} == {
        "intake": True,
        "dispatch": False,
        "signup": False,
    }

    site.organizer_browser().form("/organize/pauses", "/organize/pauses/intake/resume")
    assert not olga.delete("/api/v1/pauses/intake").json()["paused"]
    ada.submit()
    events = olga.get("/api/v1/audit?subject=site").json()["events"]
    assert [(one["actor"], one["action"]) for one in events] == [
        ("oscar", "intake.resume"),
        ("olga", "intake.pause"),
    ]


def test_closed_sign_up_keeps_out_only_newcomers(site):
    oscar = site.organizer_browser()
    first_use(site, "1", "ada")
    oscar.form("/organize/pauses", "/organize/pauses/signup/pause")
    reply = site.browser().form("/signin", "/signup", name="bob", password=PASSWORD)
    assert (reply.status_code, "Sign-up is closed" in reply.text) == (403, True)
    with pytest.raises(ForbiddenError, match="Sign-up is closed"):
        first_use(site, "2", "bob")
    assert first_use(site, "1", "renamed") == "ada"
    assert site.browser().form("/signin", name="oscar", password=PASSWORD).status_code == 303
    oscar.form("/organize/pauses", "/organize/pauses/signup/resume")
    site.browser("bob")


def test_a_first_use_gets_the_nearest_free_name(site):
    site.competitor("ada")
    wishes = {
        "ADA": "ADA-2",
        "ada": "ada-3",
        "Zoë Müller": "Zoe-Muller",
        "._dot_": "dot_",
        "李雷": "discord-user",
        "\0\ud800": "discord-user-2",
        "x" * 99: "x" * 32,
    }
    assert {wish: first_use(site, str(n), wish) for n, wish in enumerate(wishes)} == wishes


def test_parallel_first_uses_make_one_account(site):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: first_use(site, "7", "ada"), range(4))) == {"ada"}
