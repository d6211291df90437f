"""An organizer's and a competitor's way through the forms."""

import html
import re

import pytest

from hotlap_protocol.problem import Case
from hotlap_protocol.report import Verdict
from tests.app.competing import CUP, Cup, code
from tests.app.publishing import Organizer, checker, inspect
from tests.app.support import failed, passed

MANAGE = "/organize/competitions/cup"
FORM = {
    "slug": "cup",
    "title": "<i>Cup</i>",
    "timezone": "Asia/Tokyo",
    "deadline": "2999-01-01T09:00",
    "access": "invitation",
    "team_size": "2",
    "finalists": "0",
    "problem:add": "on",
    "hardware:add": "cpu",
    "unpublished": "later",
}


def filled(page):
    """What a browser would send of the settings' form, untouched."""
    fields = dict(re.findall(r'<input id="[^"]+" name="([^"]+)" type="[\w-]+" value="([^"]*)"', page))
    fields |= dict.fromkeys(re.findall(r'name="(problem:\w+)" checked', page), "on")
    fields["access"] = re.search(r'<option value="(\w+)" selected', page)[1]
    return {name: html.unescape(value) for name, value in fields.items()}


@pytest.mark.extras
def test_a_competition_is_set_up_run_and_closed_with_forms(site):
    olga, ada, api, worker = (
        site.organizer_browser(),
        site.browser("ada"),
        site.organizer_api(),
        site.worker(),
    )

    def act(action, page=MANAGE, **fields):
        reply = olga.form(page, action if action.startswith("/") else f"{MANAGE}/{action}", **fields)
        assert reply.status_code == 303, reply.text
        return olga.get(reply.headers["Location"]).text

    refused = olga.form("/organize/new-competition", **FORM | {"timezone": "Tokio"})
    assert (refused.status_code, filled(refused.text)["title"]) == (422, "<i>Cup</i>")
    assert "is not a time zone" in refused.text
    page = act("/organize/new-competition", "/organize/new-competition", **FORM)
    assert "<i>" not in page
    assert '<time datetime="2999-01-01T00:00:00+00:00">2999-01-01 09:00 JST' in page

    link = re.search(r'id="invitation-link"[^>]*>([^<]+)', page)[1]
    assert ada.get("/competitions/cup").status_code == 404
    assert ada.form(link, "/invitations").headers["Location"] == "/competitions/cup"
    assert (
        "No team has this code" in ada.form("/competitions/cup", "/competitions/cup/team/join", code="1").text
    )
    ada.form("/competitions/cup", "/competitions/cup/team", name="<i>Team</i>")
    for report in (passed(1.0), failed(Verdict.SUSPECT)):
        site.competitor("ada").submit(code(report.verdict))
        worker.judge(report)
    for path in ("/competitions", "/competitions/cup", "/problems/add", "/"):
        assert "&lt;i&gt;" in ada.get(path).text
        assert "<i>" not in ada.get(path).text

    assert "Nothing awaits" in act("/organize/submissions/2/review", decision="dismiss", reason="<i>No</i>")
    assert ">Restore<" in act("/organize/submissions/1/disqualify", reason="Hm.")
    assert "Ranked #1" in act("/organize/submissions/1/restore", reason="Fine.")
    assert "Lift the ban" in act("/organize/users/ada/ban", reason="Hm.")
    assert "Make an organizer" in act("/organize/users/ada/unban", reason="Fine.")
    assert "2 admitted" in act("invite", names="ADA, olga")
    assert "1 admitted" in act("uninvite", name="olga")
    assert link not in act("invitation-code")
    assert 'id="teams"' not in act("remove-member", name="ada", reason="Asked.")
    assert "Make the code private" in act("code", is_open="true", confirm="code")
    assert "takes its next step" in act("end")
    assert "Its standings are final" in act("problems/add/settle", reason="Now.")

    before, settings = api.get(CUP).json(), filled(olga.get(f"{MANAGE}/edit").text)
    act("edit", **settings)
    assert api.get(CUP).json() == before
    extended = settings | {"deadline": "2999-01-01T09:00"}
    assert "would discard them" in olga.form(f"{MANAGE}/edit", **extended).text
    assert "End it early" in act("edit", **extended, confirm="final:add")
    assert "<i>" not in olga.get("/organize/audit").text


def test_a_file_makes_a_competition_and_deleting_it_frees_its_problems(site):
    olga, listing = site.organizer_browser(), "/organize/competitions"
    text = "slug: cup\r\ntitle: Café\r\nproblems: add\r\ndeadline: 2999-01-01 12:00"
    assert (
        "cup.yml: deadline: a time needs its zone"
        in olga.form(listing, files={"files": ("cup.yml", text)}).text
    )
    saved = f"{text}Z".encode("utf-16")
    assert olga.form(listing, files={"files": ("cup.yml", saved)}).headers["Location"] == MANAGE
    assert site.board()["competition"]["title"] == "Café"
    assert olga.form(MANAGE, f"{MANAGE}/delete").status_code == 303
    assert site.board()["competition"] is None


def test_a_rejudge_holds_up_the_close_and_boards_show_its_figures(site):
    olga, worker, cup = Organizer(site), checker(site), Cup(site, finalists=1, team_size=2)
    cup.worker, ada, bob = worker, site.competitor("ada"), site.competitor("bob")
    cup.team("Team", ada)
    first, second = cup.enter(ada, failed()), cup.enter(bob, 4e-3)
    cup.travel(3)
    draft = olga.upload(benchmarks=(Case(params={"n": 4096}, bytes=10**7, operations=2e9),))
    inspect(worker)
    rejudge = f"/rejudges/{olga.do(f'{draft}/publish', reason='Too tight')['rejudge']}"
    assert cup.close({first: 1e-3, second: 4e-3}) == [[second, first]]
    assert "Waiting for rejudge 1" in cup.managed()["closing"]["add"][0]
    (changed,) = olga.get(rejudge)["changes"]["boards"]
    assert {move["name"]: move["after"]["rank"] for move in changed["moves"]} == {"Team": 1, "bob": 2}
    assert cup.rows() == [("bob", 4e-3)]

    olga.do(f"{rejudge}/apply")
    assert cup.close({first: 2e-3}) == [[first] * 3]
    leader = cup.board()["entries"][0]
    assert (leader["name"], leader["speedup"], leader["share"]) == (
        "Team",
        pytest.approx(2),
        pytest.approx(0.5),
    )
    assert leader["throughput"] == {"per_second": pytest.approx(1e12), "unit": "FLOP"}
    page = site.browser().get("/problems/add").text
    assert all(figure in page for figure in ("2.00x", "1.000 TFLOP/s", "50.0% of limit"))

    later = olga.do("/problems/add/rejudges", reason="Once more")["id"]
    cup.close({first: failed(), second: 4e-3})
    olga.do(f"/rejudges/{later}/apply")
    assert cup.board()["entries"][0] == leader
    assert ada.state(first)["standing"]["rank"] == 1
    assert "are of version 2" in cup.managed()["warnings"][0]
