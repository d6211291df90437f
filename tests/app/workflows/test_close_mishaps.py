"""What goes wrong around a close, and what an organizer can do about it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest

from hotlap_app.problems import access
from hotlap_app.workflows.competitions import closing
from hotlap_protocol.problem import Case
from hotlap_protocol.report import Verdict
from tests.app.competing import CUP, Cup, code, reason
from tests.app.support import failed, passed


def test_an_upload_that_we_failed_to_judge_can_be_judged_again(start_site):
    site = start_site(max_attempts=1)
    cup, ada = Cup(site, finalists=0), site.competitor()
    cup.enter(site.competitor("bob"), 2)
    lost = cup.enter(ada, failed(Verdict.SYSTEM_ERROR))
    cup.travel(3)
    cup.enter(ada, failed(Verdict.SYSTEM_ERROR), "practice")
    (warning,) = cup.managed()["warnings"]
    assert f"failed to judge these ranked uploads to add: {lost}." in warning
    assert "Judge again" in site.organizer_browser().get(f"/submissions/{lost}").text

    cup.decide(f"submissions/{lost}/review", decision="rerun").raise_for_status()
    cup.worker.judge(passed(1))
    cup.close({})
    assert (cup.board()["board"], cup.rows()) == ("final", [("ada", 1), ("bob", 2)])
    assert cup.managed()["warnings"] == []


def test_the_close_waits_for_no_upload_that_cannot_count(site):
    site.publish(hardware=("cpu", "H100"))
    cup, bob = Cup(site), site.competitor("bob")
    honest, cheat = cup.enter(site.competitor(), 2), cup.enter(bob, 1, "cheat")
    site.competitor("cy").submit(hardware="H100")
    site.competitor("eve").submit()
    bob.submit(code("cheat"))
    assert all([cup.worker.claim(), cup.worker.claim()])
    cup.travel(3)
    assert "3 left" in cup.managed()["closing"]["add"][0]
    cup.change(hardware=["cpu"]).raise_for_status()
    cup.decide("users/eve/ban")
    cup.decide(f"submissions/{cheat}/disqualify")
    cup.close({honest: 2})
    assert (cup.board()["board"], cup.rows()) == ("final", [("ada", 2)])


def test_hardware_that_an_edit_drops_gives_no_points(site):
    site.publish(hardware=("cpu", "H100"))
    cup, gpu = Cup(site), site.worker("gpu", "H100")
    ada, bob = cup.enter(site.competitor(), 1), cup.enter(site.competitor("bob"), 2)
    site.competitor("bob").submit(hardware="H100")
    gpu.judge(passed(1, method="any"))
    assert cup.points() == [("bob", 150), ("ada", 100)]
    site.publish(hardware=("cpu",))
    assert cup.points() == [("ada", 100), ("bob", 50)]
    cup.travel(3)
    cup.close({ada: 1, bob: 2})
    assert cup.stranger.get(CUP).json()["phase"] == "final"


def test_organizers_are_told_what_the_final_standings_missed(site):
    cup = Cup(site)
    ada, bob, cy = (site.competitor(name) for name in ("ada", "bob", "cy"))
    wronged, winner = cup.enter(ada, 1), cup.enter(bob, 3)
    doubted = cup.enter(cy, failed(Verdict.SUSPECT))
    cup.decide(f"submissions/{wronged}/disqualify")
    cup.decide(f"submissions/{doubted}/review", decision="dismiss")
    cup.travel(3)
    cup.close({winner: 3})
    assert cup.managed()["warnings"] == []

    cup.decide(f"submissions/{wronged}/restore")
    cup.decide(f"submissions/{doubted}/review", decision="rerun")
    cup.worker.judge(passed(2))
    assert cup.rows() == [("ada", 1), ("bob", 3)]
    assert "judged after the standings became final" in reason(cy, doubted)
    (warning,) = cup.managed()["warnings"]
    assert f"{wronged}, {doubted}. To bring them in, measure again." in warning
    cup.decide("competitions/cup/problems/add/remeasure").raise_for_status()
    cup.close({wronged: 1, doubted: 2, winner: 3})
    assert (cup.rows(), cup.managed()["warnings"]) == ([("ada", 1), ("cy", 2), ("bob", 3)], [])


def test_a_rejudge_opens_no_code_until_it_is_applied(site):
    cup, ada = Cup(site), site.competitor()
    entry, other = cup.enter(ada, 1, "entry"), cup.enter(ada, 2, "other")
    cup.organizer.put(f"{CUP}/code?confirm=true", json={"open": True}).raise_for_status()
    rejudge = cup.decide("problems/add/rejudges").json()["id"]
    for score in (2, 1):
        cup.worker.judge(passed(score))

    def is_open():
        return [site.browser().get(f"/submissions/{one}/source").is_success for one in (entry, other)]

    assert is_open() == [True, False]
    cup.organizer.post(f"/api/v1/rejudges/{rejudge}/cancel").raise_for_status()
    assert is_open() == [True, False]


def test_a_team_shares_nothing_that_a_member_may_not_see(site):
    ada, bob, cy = (site.competitor(name) for name in ("ada", "bob", "cy"))
    cup = Cup(site, access="invitation", invited=["ada", "bob", "cy"], team_size=3)
    cup.team("Trio", ada, bob, cy)
    shared = cup.enter(ada, 2)
    cup.organizer.put("/api/v1/users/cy/role", json={"role": "organizer"}).raise_for_status()
    model_answer = cup.enter(cy, 1, "model")

    def readable():
        return [one for one in (shared, model_answer) if bob.get(f"/api/v1/submissions/{one}").is_success]

    assert readable() == [shared]
    assert bob.get("/api/v1/users/cy").json()["history"] == []
    cup.organizer.delete(f"{CUP}/invitations/bob").raise_for_status()
    assert readable() == []
    assert bob.get("/api/v1/users/ada").json()["history"] == []


def test_a_close_takes_up_corrected_held_out_cases(site):
    cup = Cup(site)
    cup.enter(site.competitor(), 1)
    cup.travel(3)
    cup.sweep()
    site.publish(held_out=(Case(params={"n": 31}),))
    cup.sweep()
    assert Case(params={"n": 31}) in cup.worker.claim().problem.manifest.secret


@contextmanager
def slow_upload(cup, competitor, monkeypatch, stalls_in):
    """An upload that comes before the deadline, and is still being stored long after it."""
    stalled, go_on, real = threading.Event(), threading.Event(), getattr(*stalls_in)

    def slowly(db, *arguments, **keywords):
        result = real(db, *arguments, **keywords)
        if not stalled.is_set():
            stalled.set()
            go_on.wait(20)
        return result

    monkeypatch.setattr(*stalls_in, slowly)
    monkeypatch.setattr(closing, "_GRACE", timedelta(0))
    with ThreadPoolExecutor() as pool:
        sent = pool.submit(competitor.submit, code("late"))
        assert stalled.wait(20)
        cup.site.sql("UPDATE competitions SET deadline = now()")
        yield
        go_on.set()
        sent.result()


def test_the_close_waits_for_an_upload_that_is_being_stored(site, monkeypatch):
    cup = Cup(site, finalists=0)
    cup.enter(site.competitor("bob"), 2)
    with slow_upload(cup, site.competitor(), monkeypatch, (closing, "hold_for")):
        cup.sweep()
        assert cup.stranger.get(CUP).json()["phase"] == "closing"
    cup.worker.judge(passed(1))
    cup.close({})
    assert (cup.board()["board"], cup.rows()) == ("final", [("ada", 1), ("bob", 2)])


@pytest.mark.parametrize("by_hand", [False, True])
def test_an_upload_that_the_close_overtook_reopens_it_unless_an_organizer_settled(site, monkeypatch, by_hand):
    cup = Cup(site, finalists=0)
    cup.enter(site.competitor("bob"), 2)
    with slow_upload(cup, site.competitor(), monkeypatch, (access, "problem")):
        if by_hand:
            cup.decide("competitions/cup/problems/add/settle").raise_for_status()
        cup.sweep()
        assert cup.stranger.get(CUP).json()["phase"] == "final"
    cup.worker.judge(passed(1))
    cup.close({})
    assert cup.board()["board"] == "final"
    assert cup.rows() == [("ada", 1), ("bob", 2)][by_hand:]
