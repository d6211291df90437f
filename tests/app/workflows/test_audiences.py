"""Who sees a problem and its versions, and what organizers are told about that."""

import html
import re

import pytest

from hotlap_protocol.problem import Tolerance
from tests.app.competing import CUP, Cup, hours
from tests.app.publishing import Organizer, checker, inspect
from tests.app.support import passed, refusal, timed

MANAGE = "/organize/competitions/cup"


def sees(client, slug="add", **query):
    paths = (f"/api/v1/problems/{slug}", f"/problems/{slug}", f"/problems/{slug}/starters/départ 1.py")
    (status,) = {client.get(path, params=query).status_code for path in paths}
    return {200: True, 404: False}[status]


def text_of(reply):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", reply.text)).split())


@pytest.mark.parametrize(
    ("settings", "viewers", "words"),
    [
        ({}, "everyone", "Everyone sees add, since the competition The Cup (cup) has opened it."),
        ({"access": "invitation"}, "invited", "those invited to the competition The Cup (cup) see add."),
        ({"opens": hours(1)}, "organizers", "until the competition The Cup (cup) opens it to everyone at"),
    ],
)
def test_the_words_agree_with_the_rule_and_name_the_competition(site, settings, viewers, words):
    cup, oscar = Cup(site, **settings), site.organizer_browser()
    for hidden in (True, False):
        cup.organizer.put("/api/v1/problems/add/hidden", json={"hidden": hidden}).raise_for_status()
        told = cup.organizer.get("/api/v1/problems/add/audience").json()
        assert (told["viewers"], told["competition"], words in told["text"]) == (viewers, "cup", True)
        assert sees(cup.stranger) == (viewers == "everyone")
        assert ("only organizers" in told["on_leaving"]) == hidden
    for page in ("/organize/problems/add", MANAGE, f"{MANAGE}/edit"):
        assert words in text_of(oscar.get(page))
    assert ("Hidden" in text_of(oscar.get("/organize/problems"))) == (viewers == "organizers")


def test_a_problem_that_leaves_is_as_it_was(site):
    for slug in ("edited", "hidden"):
        site.publish(slug=slug)
    cup = Cup(site, opens=hours(1), problems=["add", "edited", "hidden", "secret", "last"])
    cup.organizer.put("/api/v1/problems/hidden/hidden", json={"hidden": True}).raise_for_status()
    site.publish(slug="secret")
    site.publish("For the competition.", slug="edited")
    assert not sees(cup.stranger)
    cup.propose(problems=["last"]).raise_for_status()
    assert [one["slug"] for one in cup.stranger.get("/api/v1/problems").json()] == ["add"]

    cup.propose(problems=["add", "secret"], access="invitation").raise_for_status()
    oscar = site.organizer_browser()
    assert "add : If it leaves the competition, everyone sees it." in text_of(oscar.get(MANAGE))
    after = text_of(oscar.get(oscar.form(MANAGE, f"{MANAGE}/delete").headers["Location"]))
    assert "Everyone sees add. Only organizers see secret, since it is hidden." in after
    assert (sees(cup.stranger), sees(cup.stranger, "secret")) == (True, False)


def test_versions_from_while_it_was_hidden_stay_unreadable(site):
    olga, worker, ada = Organizer(site), checker(site), site.competitor()
    draft = olga.upload(statement="The answer is 42.")
    inspect(worker)
    olga.do(f"{draft}/publish", hidden=True)
    olga.do(f"{olga.upload(statement='No hint.')}/publish", hidden=False)
    cup = Cup(site, opens=hours(1))
    for statement in ("The answer is 43.", "Find it."):
        site.publish(statement)
    cup.travel(1.5)
    site.publish("Find it fast.")
    assert ada.get("/api/v1/problems/add").json()["versions"] == [1, 3, 5, 6]
    assert [number for number in range(1, 7) if sees(ada, version=number)] == [1, 3, 5, 6]
    assert ada.get("/api/v1/problems/add/leaderboard?hardware=cpu&version=2").status_code == 404
    assert '?version=3">Previous version' in ada.get("/problems/add?version=5").text
    assert olga.get("/problems/add?version=2")["statement"] == "The answer is 42."


def test_a_slug_like_an_awaited_one_is_asked_about(site):
    Cup(site, opens=hours(1), problems=["row_norm"])
    olga, worker, oscar = Organizer(site), checker(site), site.organizer_browser()
    draft = olga.upload(slug="row-norm")
    inspect(worker)
    status, code, message = refusal(olga.ask(f"{draft}/publish"))
    assert (status, code, "(cup) awaits row_norm" in message) == (409, "confirmation_needed", True)
    page = f"/organize{draft}"
    assert "unless you hide it: Everyone sees row-norm." in text_of(oscar.get(page))
    assert 'name="confirm" value="similar:row_norm"' in oscar.form(page, f"{page}/publish").text
    assert not sees(site.api(), "row-norm")
    assert oscar.form(page, f"{page}/publish", confirm="similar:row_norm").status_code == 303
    assert sees(site.api(), "row-norm")

    for slug, choice, viewers in (("sort", {}, "everyone"), ("rownorm", {"hidden": True}, "organizers")):
        draft = olga.upload(slug=slug)
        inspect(worker)
        assert olga.do(f"{draft}/publish", **choice)["audience"]["viewers"] == viewers


def test_showing_a_problem_through_a_rejudge_is_asked_about(site):
    olga, worker = Organizer(site), checker(site)
    site.competitor().submit()
    worker.judge(passed())
    olga.api.put("/api/v1/problems/add/hidden", json={"hidden": True}).raise_for_status()
    draft = olga.upload(tolerance=Tolerance(atol=1e-7))
    inspect(worker)
    assert "Everyone sees version 1 of add until" in refusal(olga.ask(f"{draft}/publish", hidden=False))[2]


def test_imported_problems_stay_hidden_and_take_nothing_of_the_sites(site):
    olga, worker = Organizer(site), checker(site)

    def publish(slug):
        draft = olga.upload(slug=slug, imported_from="beta")
        inspect(worker)
        olga.do(f"{draft}/publish")

    publish("early")
    assert not sees(site.api(), "early")
    spec = {"slug": "cup", "title": "Cup", "opens": hours(1), "deadline": hours(2), "imported_from": "beta"}
    clash = refusal(olga.ask("/competitions?confirm=true", **spec, problems=["early", "add"]))
    assert (clash[1], "under these slugs: add." in clash[2]) == ("problem_taken", True)
    manifest = "slug: add\nimported_from: beta\nbenchmarks: [{n: 1}]"
    clash = refusal(olga.ask("/problems/add/edits", files={"problem.yaml": manifest}))
    assert (clash[1], "under the slug add," in clash[2]) == ("problem_taken", True)

    spec = olga.do("/competitions", **spec, problems=["early", "late"])["management"]["spec"]
    publish("late")
    assert [sees(site.api(), slug) for slug in ("add", "early", "late")] == [True, False, False]
    olga.api.put(CUP, json=spec | {"opens": None}, params={"confirm": True}).raise_for_status()
    assert [sees(site.api(), slug) for slug in ("early", "late")] == [True, True]
    assert "imported_from" not in site.api().get("/api/v1/problems/late").text


def test_a_withdrawn_invitation_holds_against_the_link_and_the_file(site):
    ada = site.competitor()
    cup = Cup(site, access="invitation", invited=["ada"])
    link = {"code": cup.managed()["invitation_code"]}
    cup.organizer.delete(f"{CUP}/invitations/ada").raise_for_status()
    assert refusal(ada.post("/api/v1/invitations/accept", json=link))[:2] == (403, "invitation_withdrawn")
    assert "ada's invitation was withdrawn" in refusal(cup.propose(invited=["ADA"]))[2]
    assert (sees(ada), cup.managed()["invited"]) == (False, [])
    site.competitor("bob").post("/api/v1/invitations/accept", json=link).raise_for_status()
    cup.organizer.post(f"{CUP}/invitations", json={"users": ["ada"]}).raise_for_status()
    assert (ada.get("/api/v1/problems/add").status_code, cup.managed()["invited"]) == (200, ["ada", "bob"])


def test_a_rejudge_against_a_hidden_version_tells_its_competitors_nothing_of_it(site):
    olga, ada, worker = Organizer(site), site.competitor(), checker(site)
    submission = ada.submit()
    worker.judge(timed(1.0, names=["n=4096"]))
    cup = Cup(site, opens=hours(1))
    rejudge = olga.do("/problems/add/rejudges", reason="New shapes")["id"]
    worker.judge(timed(2.0, names=["n=31337"]))
    olga.do(f"/rejudges/{rejudge}/apply")

    def leaks():
        paths = (f"/submissions/{submission}", f"/submissions/{submission}?version=2")
        return ["31337" in ada.get(f"/api/v1{path}").text for path in paths]

    assert (leaks(), [one["version"] for one in ada.state(submission)["results"]]) == ([False, False], [1])
    cup.travel(1.5)
    assert leaks() == [True, True]
