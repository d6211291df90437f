"""Every route, as a stranger, a competitor and an organizer."""

import re

import pytest

from hotlap_app import main
from hotlap_protocol.job import WORKER_API
from hotlap_protocol.report import Verdict
from tests.app.competing import CUP, Cup, code, hours, reason
from tests.app.support import failed, passed, refusal

ROUTES = [
    (method, route.path)
    for router in main._ROUTERS
    for route in router.routes
    for method in route.methods
    if not route.path.startswith(WORKER_API)
]
FOR_ALL = re.compile(
    r"(GET|POST) /(api/docs|healthz|sign\w+|account.*|submissions)?"
    r"|GET (/api/v1)?/(problems|competitions)(/{slug}(/(leaderboard|standings|starters/.*|submit))?)?"
    r"|GET /api/v1/(me/submissions|records|problems/{slug}/(records|leaderboard/events))"
    r"|(GET|POST) /api/v1/submissions/{submission_id}/(cancel|compare|events)"
    r"|GET (/api/v1)?/submissions/{submission_id}(/(run|source|source.zip|downloads/.*))?"
    r"|POST (/api/v1)?/(problems/{slug}/(submit|submissions)|submissions/{submission_id}/rank-best)"
    r"|POST (/api/v1)?/competitions/{slug}/team(/join|/leave)?"
    r"|(GET|POST) (/api/v1)?/invitations(/{code}|/accept)?"
)
"""Any other route is for organizers, so a new one fails here until it is placed."""
QUERY = {"hardware": "cpu", "competition": "cup", "problem": "add"}


class Person:
    """Calls pages with a cookie and the API with a token."""

    def __init__(self, site, name=None):
        self.browser = site.browser(name)
        self.api = site.competitor(name) if name else site.api()
        page = self.browser.get("/account" if name else "/signin").text
        self.form = {"csrf_token": re.search(r'name="csrf_token" value="(\w+)"', page)[1]}

    def call(self, method, path, **query):
        slug = "cup" if "/competitions/" in path else "add"
        values = {"slug": slug, "problem": "add", "name": "ada", "form": "csv", "path": "départ 1.py"}
        url = re.sub(r"{(\w+).*?}", lambda part: values.get(part[1], "1"), path)
        fields = {"hardware": "cpu", "mode": "ranked", "name": "Mine", "code": "1", "reason": "To see."}
        options = {"params": QUERY | query}
        if method != "GET" and path.endswith(("/submit", "}/submissions")):
            options |= {"data": self.form | fields, "files": {"files": ("a.py", b"a = 1")}}
        elif method != "GET":
            options |= {"json": fields} if path.startswith("/api/") else {"data": self.form | fields}
        return (self.api if path.startswith("/api/") else self.browser).request(method, url, **options)

    def read_all(self, under="/", **query):
        readable = [path for method, path in ROUTES if method == "GET" and FOR_ALL.fullmatch(f"GET {path}")]
        replies = {
            path: self.call("GET", path, **query)
            for path in readable
            if under in path and not path.endswith("/events")
        }
        assert all(reply.status_code < 500 for reply in replies.values())
        return replies


def showing(replies, *secrets):
    return {path for path, reply in replies.items() if any(secret in reply.text for secret in secrets)}


def test_only_organizers_can_organize(site):
    ada, stranger, olga = Person(site, "ada"), Person(site), Person(site, "olga")
    cup = Cup(site, access="invitation", invited=["ada"], team_size=2)
    cup.team("Team", ada.api)
    cup.enter(ada.api, failed(Verdict.SUSPECT))
    guarded = [route for route in ROUTES if not FOR_ALL.fullmatch(" ".join(route))]
    events = site.sql("SELECT count(*) FROM audit_events")
    for method, path in guarded:
        assert ada.call(method, path).status_code == 403, path
        reply = stranger.call(method, path)
        assert reply.status_code == 401 or reply.headers["Location"].startswith("/signin"), path
        if method == "POST" and not path.startswith("/api/"):
            assert olga.browser.post(re.sub("{.*?}", "1", path)).status_code == 403, f"{path} takes any form"
    assert site.sql("SELECT count(*) FROM audit_events") == events
    for method, path in sorted(guarded, key=lambda route: route[0] != "GET"):
        status = olga.call(method, path).status_code
        if method == "GET" and not re.search("draft|rejudge|problems", path):
            assert status == (303 if path == "/organize" else 200), path
        assert status in (200, 201, 202, 204, 303, 404, 409, 422), path


@pytest.mark.parametrize("closed_by", ["invitation", "opening"])
def test_what_is_not_open_to_someone_does_not_exist_for_them(site, closed_by):
    outsiders, ada = [Person(site), Person(site, "eve")], Person(site, "ada")
    site.publish(slug="add", title="Hidden title", statement="Hidden statement")
    cup = Cup(site, access="invitation", team_size=2)
    link = f"{site.url}/invitations/{cup.managed()['invitation_code']}"
    ada.api.post("/api/v1/invitations/accept", json={"code": link}).raise_for_status()
    team_code = cup.team("Hidden team", ada.api)
    cup.enter(ada.api, 0.4321, "hidden_code")
    cup.organizer.put(f"{CUP}/code", json={"open": True}).raise_for_status()
    secrets = ["Hidden", "432.1", "0.4321", "hidden_code", "custom_kernel", team_code, link[-24:]]
    assert len(showing(ada.read_all(), *secrets)) > 10
    if closed_by == "opening":
        cup.change(access="public", opens=hours(1)).raise_for_status()
        assert '"add"' not in outsiders[0].api.get(CUP).text + outsiders[0].api.get(f"{CUP}/standings").text
    else:
        secrets.append("The Cup")

    for person in outsiders:
        assert showing(person.read_all(), *secrets) == set()
    eve = outsiders[1]
    for method, path in ROUTES:
        if method == "POST" and FOR_ALL.fullmatch(f"POST {path}") and re.search("problems|submissions", path):
            assert eve.call(method, path).status_code == 404, path
    hidden, unknown = (
        eve.api.get(f"/api/v1/problems/{slug}/leaderboard?hardware=X") for slug in ("add", "no")
    )
    assert hidden.text == unknown.text.replace("'no'", "'add'")
    if closed_by == "invitation":
        assert refusal(eve.api.post(f"{CUP}/team/join", json={"code": team_code}))[1] == "unknown_competition"
        cup.organizer.post(f"{CUP}/invitation-code").raise_for_status()
        assert eve.browser.get(link).status_code == 404
        cup.organizer.delete(f"{CUP}/invitations/ada").raise_for_status()
        assert reason(ada.api, 1) == "It passed. Its board is not open to you now."
    cup.change(problems=["another"]).raise_for_status()
    assert eve.api.get("/api/v1/problems/add").status_code == 404


def test_a_freeze_hides_later_results_until_the_final_standings(site):
    stranger, ada, late = Person(site), Person(site, "ada"), Person(site, "latecomer")
    cup = Cup(site, freeze=hours(1), finalists=0)
    cup.organizer.put(f"{CUP}/code", json={"open": True}).raise_for_status()
    hidden = late.api.submit(code("hidden_code"))
    site.sql("UPDATE submissions SET created_at = now() + interval '70 minutes'")
    cup.worker.judge(passed(0.4321))
    early = cup.enter(ada.api, 2.0)
    cup.travel(1.5)
    assert (
        reason(late.api, hidden)
        == "It counts. The board is frozen, so its rank shows in the final standings."
    )
    assert cup.rows(cup.organizer) == [("latecomer", 0.4321), ("ada", 2.0)]

    secrets = ("latecomer", "432.1", "0.4321", "hidden_code")
    for after in (0, 1):
        cup.travel(after)
        viewer = ada if after else stranger
        assert showing(viewer.read_all(), *secrets) == set()
        for board in ("live", "final", "practice"):
            assert showing(viewer.read_all("/problems/{slug}", board=board, version=1), *secrets) == set()
        assert (cup.board()["total"], cup.points(late.api)) == (1, [("ada", 100)])
        assert ada.api.state(early)["standing"] == {
            "rank": 1,
            "reason": "Ranked #1 on the frozen cpu board of The Cup.",
        }

    cup.sweep()
    assert cup.rows() == [("latecomer", 0.4321), ("ada", 2.0)]
    assert showing(stranger.read_all("/submissions"), "hidden_code") == {
        "/submissions/{submission_id}/source"
    }
    assert stranger.api.get(f"/api/v1/submissions/{hidden}/source.zip").status_code == 200
    assert ada.api.get(f"/api/v1/submissions/{hidden}").status_code == 404
    practice = cup.enter(late.api, 0.1, "practice")
    assert ada.api.get(f"/api/v1/submissions/{practice}/source.zip").status_code == 404
    cup.organizer.put(f"{CUP}/code", json={"open": False}).raise_for_status()
    assert ada.api.get(f"/api/v1/submissions/{hidden}/source.zip").status_code == 404
