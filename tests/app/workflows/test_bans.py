from tests.app.competing import Cup, code
from tests.app.support import passed


def test_a_ban_stops_unfinished_jobs_and_lifting_it_brings_them_back_in_time(site):
    cup, eve = Cup(site, finalists=0), site.competitor("eve")
    judged = cup.enter(eve, 3)
    running, queued, withdrawn = (eve.submit(code(name)) for name in ("running", "queued", "withdrawn"))
    eve.post(f"/api/v1/submissions/{withdrawn}/cancel").raise_for_status()
    other, job = site.competitor().submit(), cup.worker.claim()
    cup.decide("users/eve/ban").raise_for_status()
    assert (job.submission_id, cup.worker.tell("heartbeat", job)) == (running, 409)
    job = cup.worker.claim()
    assert (job.submission_id, cup.worker.claim()) == (other, None)
    cup.worker.tell("report", job, report=passed(2))

    cup.travel(3)
    cup.decide("users/eve/unban").raise_for_status()
    assert cup.close({running: 4, queued: 1}) == [[running, queued]]
    assert (cup.board()["board"], cup.rows()) == ("final", [("eve", 1), ("ada", 2)])
    assert [eve.state(one)["status"] for one in (judged, withdrawn)] == ["done", "cancelled"]
