import pytest

from hotlap_protocol.problem import Case
from hotlap_protocol.report import Verdict
from tests.app.competing import CUP, Cup, code, hours, reason
from tests.app.support import eventually, failed, passed, refusal


def entrants(site, cup, **scores):
    """Each one's client and submission."""
    clients = {name: site.competitor(name) for name in scores}
    return [(clients[name], cup.enter(clients[name], score)) for name, score in scores.items()]


def test_the_sweep_waits_for_uploads_and_then_measures_the_leaders(start_site):
    site = start_site(sweep_seconds=0.05)
    site.publish(held_out=(Case(params={"n": 5}),))
    cup = Cup(site, finalists=2)
    (ada, first), (_, second) = entrants(site, cup, ada=1.0, bob=1.02)
    site.competitor("eve").submit()
    cup.travel(3)
    assert "to be judged: 1 left" in cup.managed()["closing"]["add"][0]
    cup.worker.judge(passed(1.03))

    order, times = [], {first: [1.6, 1.55, 9.0], second: [1.5] * 3}
    while any(times.values()):
        job = eventually(cup.worker.claim)
        assert (len(job.problem.manifest.secret), cup.board()["board"]) == (2, "live")
        order.append(job.submission_id)
        cup.worker.tell("report", job, report=passed(times[job.submission_id].pop(0)))
    eventually(lambda: cup.board()["board"] == "final")
    assert order == [first, second, second, first, first, second]
    assert cup.rows() == [("bob", 1.5), ("ada", 1.6), ("eve", 1.03)]
    assert [entry["measured_again"] for entry in cup.board()["entries"]] == [True, True, False]
    assert cup.points() == [("bob", 100), ("ada", 93.75), ("eve", 93.75)]
    assert cup.rows(board="live") == [("ada", 1.0), ("bob", 1.02), ("eve", 1.03)]
    assert reason(ada, first).endswith(
        "final cpu board of The Cup. It was measured again at the close, at 1.600 s."
    )

    final = cup.board()["entries"]
    cup.enter(ada, 0.1)
    site.publish("A later version.")
    cup.enter(ada, 0.2)
    assert (cup.board()["entries"], cup.rows(board="practice")) == (final, [("ada", 0.2)])
    assert ada.get(CUP).json()["phase"] == "final"
    assert "The final standings are of version 2" in site.browser().get("/problems/add").text


def test_a_leader_who_fails_or_slows_makes_room_and_all_are_measured_anew(site):
    cup = Cup(site, finalists=2)
    (ada, racy), (_, slows), (_, eve) = entrants(site, cup, ada=1.0, bob=2.0, eve=4.0)
    sound = cup.enter(ada, 3.0, "sound")
    cup.travel(3)
    series = cup.close({racy: failed(), slows: 9.0, sound: 3.1, eve: 3.05})
    assert [set(runs) for runs in series] == [{racy, slows}, {sound, eve}]
    assert cup.rows() == [("eve", 3.05), ("ada", 3.1), ("bob", 9.0)]
    assert "measured again at the close, with more cases, it gave a wrong answer" in reason(ada, racy)
    assert [run["verdict"] for run in cup.managed()["final_runs"]].count("wrong_answer") == 1

    final = cup.board()["entries"]
    cup.decide(f"submissions/{eve}/disqualify").raise_for_status()
    assert cup.close({}) == []
    assert cup.points() == [("ada", 100), ("bob", 34.44)]
    cup.decide(f"submissions/{eve}/restore").raise_for_status()
    assert cup.board()["entries"] == final

    assert refusal(cup.change(deadline=hours(1)))[1] == "already_final"
    cup.change(title="Renamed").raise_for_status()
    assert cup.board()["entries"] == final
    cup.change(deadline=hours(1), reopen=True).raise_for_status()
    assert (cup.board()["board"], cup.rows()[0]) == ("live", ("ada", 1.0))


@pytest.mark.extras
def test_a_doubt_gets_a_second_series_and_three_failures_end_an_entry(site):
    cup = Cup(site, finalists=3)
    (_, unlucky), (_, cheat) = entrants(site, cup, ada=1.0, bob=2.0)
    eve = site.competitor("eve")
    broken = [cup.enter(eve, 3.0 + number, f"try{number}") for number in range(4)]
    cup.travel(3)
    doubt = failed(Verdict.SUSPECT)
    series = cup.close({unlucky: [doubt, *[1.0] * 6], cheat: doubt} | dict.fromkeys(broken, failed()))
    assert (len(series), cup.rows()) == (3, [("ada", 1.0)])
    assert "3 faster submissions of the same entrant failed" in reason(eve, broken[-1])


@pytest.mark.extras
def test_our_own_faults_stop_the_close_until_an_organizer_steps_in(start_site):
    site = start_site(max_attempts=1)
    cup = Cup(site)
    (_, first), (bob, second) = entrants(site, cup, ada=1.0, bob=2.0)
    assert refusal(cup.decide("competitions/cup/problems/add/settle"))[1] == "not_closed"
    cup.travel(3)
    assert len(cup.close({first: failed(Verdict.SYSTEM_ERROR), second: 0.5})) == 2
    assert f"failed twice to judge submission {first}" in cup.managed()["closing"]["add"][0]
    cup.decide("competitions/cup/problems/add/settle").raise_for_status()
    assert (cup.board()["board"], cup.rows()) == ("final", [("ada", 1.0), ("bob", 2.0)])

    cup.decide("competitions/cup/problems/add/remeasure").raise_for_status()
    cup.close({first: 1.0, second: 0.5})
    assert cup.rows() == [("bob", 0.5), ("ada", 1.0)]

    cup.change(deadline=hours(1), reopen=True).raise_for_status()
    awaited = bob.submit(code("slow_to_judge"))
    assert cup.organizer.post(f"{CUP}/end").json()["phase"] == "closing"
    cup.decide("competitions/cup/problems/add/settle").raise_for_status()
    cup.worker.judge(passed(0.1))
    assert cup.rows() == [("ada", 1.0), ("bob", 2.0)]
    assert "judged after the standings became final" in reason(bob, awaited)
