from concurrent.futures import ThreadPoolExecutor

from hotlap_app import admin
from hotlap_app.workflows.rejudges import lifecycle
from hotlap_protocol.problem import Tolerance
from hotlap_protocol.report import Verdict
from tests.app.competing import Cup, hours
from tests.app.publishing import Organizer, checker, inspect
from tests.app.support import failed, passed, refusal

LOOSER = Tolerance(atol=0.5, nan="wrong")


def compete(site, worker, **reports):
    for name, report in reports.items():
        site.competitor(name).submit({"a.py": f"# {name}".encode()})
        worker.judge(report)


def loosen(olga, worker, **publishing):
    draft = olga.upload(tolerance=LOOSER)
    inspect(worker)
    return f"/rejudges/{olga.do(f'{draft}/publish', reason='Too tight', **publishing)['rejudge']}"


def board(site, **query):
    shown = site.board(**query)
    return shown["version"], [(entry["name"], entry["score"]) for entry in shown["entries"]]


def moves(rejudge):
    (changed,) = rejudge["changes"]["boards"]
    return [
        (move["name"], *((move[side] or {}).get("rank") for side in ("before", "after")))
        for move in changed["moves"]
    ]


def test_a_rejudge_is_previewed_unseen_and_then_applied(site):
    olga, worker = Organizer(site), checker(site)
    compete(site, worker, ada=failed(), bob=passed(3), cy=passed(2))
    ada = site.competitor()
    ada.submit(mode="test")
    worker.judge(passed(None))
    rejudge = loosen(olga, worker)
    assert refusal(olga.ask(f"{rejudge}/apply"))[:2] == (409, "rejudge_unfinished")
    assert olga.get(rejudge)["changes"]["boards"] == []

    meanwhile = site.competitor("dee").submit()
    job = worker.claim()
    assert (job.submission_id, job.problem.manifest.tolerance.atol) == (meanwhile, 1e-6)
    worker.tell("report", job, report=passed(5))
    for submission, report in ((3, failed()), (2, passed(3)), (1, passed(1))):
        job = worker.claim()
        assert (job.submission_id, job.problem.manifest.tolerance) == (submission, LOOSER)
        worker.tell("report", job, report=report)

    preview = olga.get(rejudge)
    assert (preview["ready"], preview["progress"][0]["done"], preview["progress"][0]["total"]) == (True, 3, 4)
    assert moves(preview) == [("ada", None, 1), ("bob", 2, 2), ("cy", 1, None), ("dee", 3, None)]
    assert [move["name"] for move in preview["changes"]["boards"][0]["moves"] if move["awaited"]] == ["dee"]
    assert [(each["name"], each["after"]) for each in preview["changes"]["verdicts"]] == [
        ("ada", "passed"),
        ("cy", "wrong_answer"),
    ]
    old_board = (1, [("cy", 2), ("bob", 3), ("dee", 5)])
    assert board(site) == old_board
    assert [result["version"] for result in ada.state(1)["results"]] == [1]
    for path in ("submissions/1?", "problems/add?", "problems/add/leaderboard?hardware=cpu&"):
        assert ada.get(f"/api/v1/{path}version=2").status_code == 404
    assert "has not been applied" in olga.get("/submissions/1?version=2")["standing"]["reason"]

    assert [olga.do(f"{rejudge}/apply")["state"] for _ in "12"] == ["applied"] * 2
    assert refusal(olga.ask(f"{rejudge}/cancel"))[1] == "rejudge_ended"
    worker.judge(passed(4))
    assert board(site) == (2, [("ada", 1), ("bob", 3), ("dee", 4)])
    assert board(site, version=1) == old_board
    assert (ada.state(1)["version"], ada.state(1)["standing"]["rank"], ada.state(4)["version"]) == (2, 1, 1)
    assert ada.get("/api/v1/submissions/1?version=1").json()["report"]["verdict"] == "wrong_answer"


def test_someone_who_enters_during_a_rejudge_is_awaited_and_then_recorded(site):
    olga, browser, worker = Organizer(site), site.organizer_browser(), checker(site)
    compete(site, worker, ada=passed(2), bob=failed())
    rejudge = loosen(olga, worker)
    worker.judge(passed(2))
    worker.judge(passed(3))

    def page():
        with site.transaction() as db:
            lifecycle.complete_records(db)
        text = browser.get(f"/organize{rejudge}").text
        return "data-follow" in text, "Still to be judged" in text, "Leaves" in text

    assert page() == (True, False, False)
    compete(site, worker, dee=passed(1))
    assert page() == (True, True, False)
    olga.do(f"{rejudge}/apply")
    assert page() == (True, True, False)
    worker.judge(passed(1))
    assert page() == (False, False, False)
    compete(site, worker, later=passed(0.5))
    page()
    record = olga.get(rejudge)
    assert moves(record) == [("dee", 1, 1), ("ada", 2, 2), ("bob", None, 3)]
    assert [(one["name"], one["before"]) for one in record["changes"]["verdicts"]] == [
        ("bob", "wrong_answer")
    ]


def test_a_cancelled_rejudge_leaves_no_trace_for_competitors(site):
    olga, worker = Organizer(site), checker(site)
    compete(site, worker, ada=passed(2), bob=passed(3))
    rejudge = loosen(olga, worker)
    worker.judge(passed(1))
    running = worker.claim()
    assert refusal(olga.ask("/problems/add/rejudges", reason="Again"))[1] == "rejudge_open"
    assert olga.do(f"{rejudge}/cancel")["changes"] is None
    assert worker.tell("report", running, report=passed(1)) == 409
    assert board(site) == (1, [("ada", 2), ("bob", 3)])

    assert olga.do(f"{olga.upload(tolerance=LOOSER)}/publish", boards="empty")["version"] == 3
    assert (board(site), site.api().get("/api/v1/problems/add").json()["versions"]) == ((3, []), [1, 3])
    assert '?version=1">Previous version' in site.browser().get("/problems/add").text
    rejudge = olga.do("/problems/add/rejudges", reason="Bring them back", earlier=True)
    worker.judge(passed(6))
    worker.judge(passed(5))
    olga.do(f"/rejudges/{rejudge['id']}/apply")
    assert board(site) == (4, [("bob", 5), ("ada", 6)])


def test_our_own_faults_cost_nobody_a_place_unless_it_is_forced(start_site):
    site = start_site(max_attempts=1)
    browser, olga, worker, ada = site.organizer(), Organizer(site), checker(site), site.browser("ada")
    compete(site, worker, ada=passed(2), bob=passed(3))
    page = browser.form(
        "/organize/problems/add", "/organize/problems/add/rejudge", reason="A bad fan"
    ).headers["location"]
    worker.judge(failed(Verdict.SYSTEM_ERROR))
    worker.judge(passed(1))
    assert "Retry those" in refusal(olga.ask("/rejudges/1/apply"))[2]
    assert "Leaves" in browser.get(page).text
    assert browser.form(page, f"{page}/retry").status_code == 303
    assert olga.get("/audit?limit=1")["events"][0]["action"] == "rejudge.retry"
    assert "1 of 2" in browser.get(f"{page}/run").text
    assert browser.form(page, f"{page}/apply", force="true").status_code == 303
    assert board(site) == (2, [("bob", 1)])
    worker.judge(passed(4))
    assert board(site) == (2, [("bob", 1), ("ada", 4)])
    assert "Version 1: 2.000 s" in ada.get("/submissions/1").text
    assert 'id="score">2.000 s' in ada.get("/submissions/1?version=1").text
    assert ada.get("/submissions").text.count('href="/submissions/1"') == 1


def test_no_submission_slips_past_the_start_or_the_end_of_a_rejudge(site):
    olga, competitors = Organizer(site), [site.competitor(name) for name in ("ada", "bob", "cy")]
    with ThreadPoolExecutor(3) as pool:
        uploads = [pool.submit(lambda who: [who.submit() for _ in range(12)], who) for who in competitors]
        while not all(upload.done() for upload in uploads):
            rejudge = olga.do("/problems/add/rejudges", reason="Again")
            olga.do(f"/rejudges/{rejudge['id']}/apply", force=True)
    standing = "SELECT number, count(*) FROM jobs JOIN problem_versions v ON v.id = problem_version_id"
    assert site.sql(f"{standing} WHERE stands AND status = 'queued' GROUP BY 1") == [(rejudge["version"], 36)]
    assert site.sql("SELECT count(*) FROM jobs WHERE status = 'queued'") == [(36,)]


def test_the_new_boards_follow_the_competitions_rules(site):
    cup, olga, worker = Cup(site, freeze=hours(1)), Organizer(site), checker(site)
    ada, bob, cheat, banned, late = map(site.competitor, ("ada", "bob", "cheat", "banned", "late"))
    for competitor in (ada, ada, ada, cheat, banned):
        cup.enter(competitor, 9)
    cup.travel(1.5)
    cup.enter(bob, failed())
    cup.decide("submissions/4/disqualify").raise_for_status()
    rejudge = loosen(olga, worker)
    scores = {1: 2, 2: 4, 3: 8, 4: 1, 5: 1, 6: 3}
    for job in iter(worker.claim, None):
        worker.tell("report", job, report=passed(scores[job.submission_id]))
    cup.decide("users/banned/ban").raise_for_status()
    assert moves(olga.get(rejudge)) == [("bob", None, 1), ("ada", 1, 2)]
    olga.do(f"{rejudge}/apply")
    assert (cup.rows(), cup.rows(cup.organizer, board="live")) == ([("ada", 4)], [("bob", 3), ("ada", 4)])

    admin.revoke_worker(site.database_url, "cpu-0")  # so that the close goes to `worker`
    cup.worker = worker
    again = olga.do("/problems/add/rejudges", reason="Once more")
    cup.travel(1)
    scores[cup.enter(late, 1)] = 1
    cup.sweep()
    for job in iter(worker.claim, None):
        worker.tell("report", job, report=passed(scores[job.submission_id]))
    olga.do(f"/rejudges/{again['id']}/apply")
    cup.close({1: 5, 6: 6})
    assert (cup.rows(), cup.rows(board="practice")) == ([("ada", 5), ("bob", 6)], [("late", 1)])
