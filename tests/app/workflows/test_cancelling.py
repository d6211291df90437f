"""Cancelling, the place in the queue, and the list of one's submissions."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from hotlap_protocol.report import Progress, Verdict
from tests.app.competing import Cup, code
from tests.app.support import failed, passed, refusal, timed


def cancel(caller, submission):
    return caller.post(f"/api/v1/submissions/{submission}/cancel")


def test_a_queued_building_or_running_submission_ends_with_no_result(site):
    ada, runner, builder = site.competitor(), site.runner(), site.builder()
    site.publish(hardware=["cpu", "H100"])
    native = code("kernel") | {"kernel.cu": b"__global__ void kernel() {}\n"}
    running, building, queued = (ada.submit(files, hardware="H100") for files in (None, native, None))
    leases = [(runner, runner.claim()), (builder, builder.claim())]
    for submission, status in ((queued, "queued"), (building, "building"), (running, "running")):
        assert (ada.state(submission)["status"], ada.state(submission)["can_cancel"]) == (status, True)
        state = cancel(ada, submission).raise_for_status().json()
        assert (state["status"], state["report"], state["can_cancel"]) == ("cancelled", None, False)
        assert cancel(ada, submission).json() == state
    for worker, job in leases:
        assert (worker.tell("heartbeat", job), worker.tell("report", job, report=failed())) == (409, 409)
        assert worker.claim() is None
    assert ada.get(f"/api/v1/submissions/{running}/source.zip").status_code == 200


def test_who_can_cancel_and_until_when(site):
    ada, bob, cup = site.competitor(), site.competitor("bob"), Cup(site, team_size=2)
    cup.team("Team", ada, bob)
    submission = ada.submit()
    assert refusal(cancel(site.competitor("eve"), submission))[:2] == (404, "unknown_submission")
    assert (cancel(bob, submission).status_code, bob.state(submission)["can_cancel"]) == (403, False)

    job = cup.worker.claim()
    cup.worker.tell("heartbeat", job, progress=Progress(cases=timed(9.0).cases))
    assert refusal(cancel(ada, submission))[:2] == (409, "times_shown")
    assert cancel(cup.organizer, submission).json()["status"] == "cancelled"
    assert site.sql("SELECT subject FROM audit_events WHERE action = 'submission.cancel'") == [
        (f"submission {submission}",)
    ]

    unranked = ada.submit(mode="benchmark")
    cup.worker.tell("heartbeat", cup.worker.claim(), progress=Progress(cases=timed(9.0).cases))
    assert cancel(ada, unranked).status_code == 200

    suspect = cup.enter(ada, failed(Verdict.SUSPECT))
    assert refusal(cancel(ada, suspect))[:2] == (409, "already_judged")
    cup.decide(f"submissions/{suspect}/review", decision="rerun").raise_for_status()
    assert (ada.state(suspect)["status"], refusal(cancel(ada, suspect))[1]) == ("queued", "already_judged")


def test_a_rejudge_does_not_bring_back_what_was_cancelled(site):
    ada, olga, worker = site.competitor(), site.organizer_api(), site.worker()
    judged = ada.submit()
    worker.judge(passed())
    cancel(ada, ada.submit()).raise_for_status()
    waiting = ada.submit()
    olga.post("/api/v1/problems/add/rejudges", json={"reason": "A bad card."}).raise_for_status()
    for submission in (waiting, ada.submit()):
        cancel(ada, submission).raise_for_status()
    olga.post("/api/v1/rejudges/1/apply", json={"force": True}).raise_for_status()
    assert refusal(cancel(ada, judged))[1] == "already_judged"
    assert (worker.claim().submission_id, worker.claim()) == (judged, None)
    assert ada.state(waiting)["status"] == "cancelled"


def test_of_a_cancel_and_a_report_at_once_exactly_one_takes(site):
    ada, worker = site.competitor(), site.worker()
    with ThreadPoolExecutor(2) as pool:
        for _ in range(5):
            submission = ada.submit()
            told = pool.submit(worker.tell, "report", worker.claim(), report=passed())
            cancelled = pool.submit(cancel, ada, submission)
            outcome = told.result(), cancelled.result().status_code, ada.state(submission)["status"]
            assert outcome in ((204, 409, "done"), (409, 200, "cancelled"))


def test_the_place_in_the_queue_and_its_estimate(site):
    ada, workers = site.competitor(), [site.worker("one"), site.worker("two")]
    first = ada.submit()
    assert ada.state(first)["queue"] == {
        "position": 1,
        "workers": 2,
        "wait_seconds": None,
        "run_seconds": None,
    }
    workers[0].judge(passed())
    site.sql("UPDATE job_attempts SET started_at = ended_at - interval '1000 seconds'")
    running, *queued = (ada.submit() for _ in range(4))
    workers[0].claim()
    site.sql("UPDATE job_attempts SET started_at = now() - interval '400 seconds' WHERE ended_at IS NULL")

    places = [ada.state(submission)["queue"] for submission in queued]
    assert [(place["position"], place["run_seconds"]) for place in places] == [
        (1, 1000),
        (2, 1000),
        (3, 1000),
    ]
    assert [place["wait_seconds"] for place in places] == pytest.approx([0, 600, 1000], abs=30)
    assert ada.state(running)["queue"] is None
    cancel(ada, queued[0])
    site.sql("UPDATE workers SET live_until = NULL")
    place = ada.state(queued[2])["queue"]
    assert (place["position"], place["workers"], place["wait_seconds"]) == (2, 0, None)


def test_ones_own_submissions_are_listed_in_stretches(site):
    ada, worker = site.competitor(), site.worker()
    site.publish(slug="other")
    ids = [ada.submit(), ada.submit(mode="test"), ada.submit(slug="other")]
    site.competitor("bob").submit()
    worker.judge(passed(0.5))

    def listed(**query):
        reply = ada.get("/api/v1/me/submissions", params=query).raise_for_status().json()
        return [one["id"] for one in reply["submissions"]], reply["next_before"]

    assert listed(limit=2) == ([ids[2], ids[1]], ids[1])
    assert listed(limit=2, before=ids[1]) == listed(status="done", hardware="CPU") == ([ids[0]], None)
    assert (listed(problem="other")[0], listed(mode="test")[0], listed(problem="no")[0]) == (
        [ids[2]],
        [ids[1]],
        [],
    )
    oldest = ada.get("/api/v1/me/submissions").json()["submissions"][-1]
    assert (oldest["verdict"], oldest["score"], oldest["problem"]) == ("passed", 0.5, "add")
