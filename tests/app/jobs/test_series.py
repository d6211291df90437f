from sqlalchemy import select

from hotlap_app import admin
from hotlap_app.jobs import series
from hotlap_app.models.jobs import Series
from hotlap_app.models.submissions import Submission
from hotlap_app.problems import lookup as problems
from hotlap_protocol.problem import Case
from hotlap_protocol.report import Verdict
from tests.app.support import SECRET_SIZE, eventually, failed, passed

HELD_OUT = (Case(params={"n": 5}),)


def start(site, hardware="cpu", rounds=2):
    with site.transaction() as db:
        submissions = db.scalars(select(Submission).order_by(Submission.id)).all()
        series.start(db, problems.get(db, "add"), hardware, submissions, rounds)


def outcome(site):
    """Whether it has ended, its worker, and each submission's scores."""
    with site.transaction() as db:
        only = db.scalars(select(Series)).one()
        scores = {member: [run.score for run in runs] for member, runs in series.results(db, only).items()}
        return only.ended_at is not None, only.worker and only.worker.name, scores


def judged(site, worker, count):
    ada = site.competitor()
    for _ in range(count):
        ada.submit()
        job = worker.claim()
        assert len(job.problem.manifest.secret) == 1
        worker.tell("report", job, report=passed(9))
    return ada


def test_rounds_interleave_on_one_worker_with_the_held_out_cases(start_site):
    site = start_site(max_attempts=1)
    site.publish(held_out=HELD_OUT)
    first, other = site.worker("first"), site.worker("other")
    ada = judged(site, first, 3)
    start(site, rounds=3)
    assert other.claim() is None
    waiting = ada.submit()

    order = []
    reports = [passed(1), failed(), passed(3), failed(Verdict.SYSTEM_ERROR), passed(5), passed(6), passed(7)]
    for report in reports:
        job = first.claim()
        assert [case.params["n"] for case in job.problem.manifest.secret] == [int(SECRET_SIZE), 5]
        order.append(job.submission_id)
        first.tell("report", job, report=report)
    assert order == [1, 2, 3, 3, 1, 3, 1]
    assert outcome(site) == (True, "first", {1: [1, 5, 7], 2: [None], 3: [3, 6]})
    assert first.claim().submission_id == waiting
    assert ada.state(2)["report"]["score"] == site.board()["entries"][0]["score"] == 9


def test_it_waits_for_a_worker_and_begins_anew_when_that_one_goes(start_site):
    site = start_site(sweep_seconds=0.05)
    first = site.worker("first")
    judged(site, first, 2)
    site.sql("UPDATE workers SET live_until = NULL")
    start(site, rounds=1)
    assert outcome(site) == (False, None, {1: [], 2: []})
    first.tell("report", eventually(first.claim), report=passed(1))
    interrupted, other = first.claim(), site.worker("other")
    site.sql("UPDATE workers SET live_until = NULL WHERE name = 'first'")
    other.tell("report", eventually(other.claim), report=passed(2))
    assert first.tell("report", interrupted, report=passed(1)) == 409
    other.judge(passed(3))
    assert outcome(site) == (True, "other", {1: [2], 2: [3]})


def test_it_takes_the_worker_that_can_judge_the_most(site):
    ada, plain, able = site.competitor(), site.runner("plain"), site.runner("able", ["numba"])
    site.runner("gone", ["warp"])
    for source in (b"import torch", b"import numba", b"import warp"):
        ada.submit({"a.py": source}, hardware="H100")
    site.sql("UPDATE jobs SET status = 'done'")
    admin.revoke_worker(site.database_url, "gone")
    start(site, "H100", rounds=1)
    assert plain.claim() is None
    able.judge(passed(1))
    able.judge(passed(2))
    assert outcome(site) == (True, "able", {1: [1], 2: [2], 3: []})


def test_cancelling_takes_the_job_from_its_worker(site):
    worker = site.worker()
    judged(site, worker, 1)
    start(site)
    job = worker.claim()
    with site.transaction() as db:
        only = db.scalars(select(Series)).one()
        assert series.progress(db, only) == (0, 2)
        series.cancel(db, only)
    assert (worker.tell("heartbeat", job), worker.claim()) == (409, None)
    assert outcome(site) == (True, "cpu-0", {1: []})
