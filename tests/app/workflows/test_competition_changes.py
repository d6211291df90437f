"""Changes that need a confirmation, and the hardware of a competition that names none."""

import html
import re

from hotlap_protocol.report import TIMING_METHODS
from tests.app.competing import CUP, Cup, hours
from tests.app.support import passed, refusal
from tests.app.web.test_competition_pages import filled

MANAGE = "/organize/competitions/cup"


def asked(reply):
    status, code, message = refusal(reply)
    assert (status, code) == (409, "confirmation_needed")
    return message


def key_in(page):
    assert page.status_code == 409
    return html.unescape(re.search(r'name="confirm" value="([^"]*)"', page.text)[1])


def hardware(cup):
    return {one["slug"]: one["hardware"] for one in cup.organizer.get(CUP).json()["problems"]}


def test_what_would_be_lost_is_said_first(site):
    site.publish(slug="used")
    cup, ada = Cup(site), site.competitor()
    cup.enter(ada, 1.0)
    cup.enter(ada, 1.0, slug="used")
    for settings, words in (
        ({"deadline": hours(-1)}, "closes add at once"),
        ({"deadline": hours(-1)}, "takes out 1 ranked submission."),
        ({"problems": ["other"]}, "add has 1 ranked submission. Taking it out"),
        ({"problems": ["add", "used"]}, "used has 1 ranked submission already"),
        ({"hardware": ["H100"]}, "on cpu. That board no longer earns points."),
        ({"opens": hours(1)}, "hides add from competitors"),
    ):
        assert words in asked(cup.propose(**settings))
    assert cup.points() == [("ada", 100)]
    cup.propose(title="Other", deadline=hours(1), problems=["add", "later"]).raise_for_status()
    cup.propose({"confirm": True}, deadline=hours(-1)).raise_for_status()
    assert cup.points() == []
    cup.propose(title="Again").raise_for_status()
    spec = {"slug": "old", "title": "Old", "deadline": hours(-1), "problems": ["x"]}
    assert "has passed" in asked(cup.organizer.post("/api/v1/competitions", json=spec))


def test_a_form_keeps_what_was_typed_and_confirms_only_what_it_showed(site):
    cup, oscar = Cup(site), site.organizer_browser()
    cup.enter(site.competitor(), 1.0)
    typed = filled(oscar.get(f"{MANAGE}/edit").text) | {"title": "<b>", "deadline": "2020-01-01T00:00"}
    page = oscar.form(f"{MANAGE}/edit", **typed)
    assert filled(page.text) == typed
    more = oscar.form(f"{MANAGE}/edit", **typed | {"hardware": "H100"}, confirm=key_in(page))
    assert key_in(more) != key_in(page)
    assert oscar.form(f"{MANAGE}/edit", **typed, confirm=key_in(page)).status_code == 303

    text = 'slug: old\ntitle: "Café <b>"\nproblems: x\ndeadline: 2020-01-01 12:00Z\n'
    page = oscar.form("/organize/competitions", files={"files": ("old.yaml", text.encode("utf-16"))})
    kept = html.unescape(re.search(r'name="text" value="([^"]*)"', page.text)[1])
    oscar.form("/organize/competitions", text=kept, confirm=key_in(page))
    assert cup.stranger.get("/api/v1/competitions/old").json()["title"] == "Café <b>"


def test_a_new_time_zone_keeps_the_moments(site):
    times = {"opens": "2999-01-01 09:00:30", "deadline": "2999-02-01 09:00", "timezone": "UTC"}
    cup = Cup(site, **times, problems=[{"slug": "add", "freeze": "2999-01-20 09:00"}])
    oscar, before = site.organizer_browser(), cup.managed()["spec"]
    moved = asked(cup.propose(**times | {"timezone": "Asia/Tokyo"}))
    assert "'deadline' from 2999-02-01 18:00 JST to 2999-02-01 09:00 JST" in moved
    assert "opens add to everyone at once" in asked(cup.propose(opens=hours(-1)))

    typed = filled(oscar.get(f"{MANAGE}/edit").text) | {"timezone": "Asia/Tokyo"}
    assert oscar.form(f"{MANAGE}/edit", **typed).status_code == 303
    assert cup.managed()["spec"] == before | {"timezone": "Asia/Tokyo"}


def test_code_is_open_while_a_competition_runs_only_if_that_is_confirmed(site):
    cup, bob, oscar = Cup(site, finalists=0), site.competitor("bob"), site.organizer_browser()
    source = f"/api/v1/submissions/{cup.enter(site.competitor(), 1.0)}/source.zip"
    assert "still takes entries for add" in asked(cup.organizer.put(f"{CUP}/code", json={"open": True}))
    page = oscar.form(MANAGE, f"{MANAGE}/code", is_open="true")
    assert bob.get(source).status_code == 404
    oscar.form(MANAGE, f"{MANAGE}/code", is_open="true", confirm=key_in(page))
    assert bob.get(source).status_code == 200

    for running_again in ({"deadline": hours(2)}, {"problems": ["add", {"slug": "x", "deadline": hours(9)}]}):
        cup.travel(3)
        cup.close({})
        cup.organizer.put(f"{CUP}/code", json={"open": True}).raise_for_status()
        assert cup.change(title="Renamed").json()["code_is_open"]
        cup.change(reopen=True, **running_again).raise_for_status()
        assert bob.get(source).status_code == 404


def test_the_cpu_is_left_out_beside_a_gpu_unless_it_is_named_or_the_only_way(site):
    gpu, ada = site.worker("gpu-0", "H100"), site.competitor()
    site.publish(slug="named")
    cup = Cup(site, hardware=[], problems=["add", "small", {"slug": "named", "hardware": ["cpu", "gpu"]}])
    site.publish(slug="small", hardware=("cpu",))
    assert hardware(cup) == {"add": ["H100"], "small": ["cpu"], "named": ["H100", "cpu"]}
    assert "Choose one of: any GPU." in refusal(ada.upload())[2]
    ada.submit(hardware="H100")
    gpu.judge(passed(1.0, method=TIMING_METHODS["cuda"]))
    assert (cup.points(), cup.managed()["spec"]["hardware"]) == ([("ada", 100)], [])


def test_the_first_gpu_takes_over_only_where_nobody_has_entered(site):
    site.publish(slug="fresh")
    cup = Cup(site, hardware=[], problems=["add", "fresh"])
    assert hardware(cup) == {"add": ["cpu"], "fresh": ["cpu"]}
    cup.enter(site.competitor(), 1.0)
    site.worker("gpu-0", "H100")
    cup.propose(title="Renamed").raise_for_status()
    assert (hardware(cup), cup.points()) == ({"add": ["cpu"], "fresh": ["H100"]}, [("ada", 100)])
    assert "To use H100, name the competition's hardware" in cup.managed()["warnings"][0]
