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
    cup.worker.judge(passed(2.0))

    order, times = [], {first: [1.6, 1.55, 9.0], second: [1.5] * 3}
    while any(times.values()):
        job = eventually(cup.worker.claim)
        assert (len(job.problem.manifest.secret), cup.board()["board"]) == (2, "live")
        order.append(job.submission_id)
        cup.worker.tell("report", job, report=passed(times[job.submission_id].pop(0)))
    eventually(lambda: cup.board()["board"] == "final")
    assert order == [first, second, second, first, first, second]
    assert cup.rows() == [("bob", 1.5), ("ada", 1.6), ("eve", 2.0)]
    assert [entry["measured_again"] for entry in cup.board()["entries"]] == [True, True, False]
    assert cup.points() == [("bob", 100), ("ada", 93.75), ("eve", 75)]
    assert cup.rows(board="live") == [("ada", 1.0), ("bob", 1.02), ("eve", 2.0)]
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


def measured(cup):
    return [entry["name"] for entry in cup.board()["entries"] if entry["measured_again"]]


def test_an_entrants_codes_meet_in_one_series_and_the_fastest_stands(site):
    cup = Cup(site, finalists=2)
    (ada, newer), (_, bob) = entrants(site, cup, ada=163, bob=270)
    older, _ = cup.enter(ada, 249, "older"), cup.enter(ada, 400, "slow")
    cup.travel(3)
    series = cup.close({newer: 250, older: 296, bob: 271})
    assert [set(runs) for runs in series] == [{newer, bob}, {newer, older, bob}]
    assert (cup.rows(), measured(cup)) == ([("ada", 250), ("bob", 271)], ["ada", "bob"])


def test_whoever_could_place_by_their_earlier_time_is_measured(site):
    cup = Cup(site, finalists=2)
    ada, bob, cy, _ = (one for _, one in entrants(site, cup, ada=200, bob=210, cy=278, dee=320))
    cup.travel(3)
    series = cup.close({ada: 211, bob: 296, cy: 280})
    assert [set(runs) for runs in series] == [{ada, bob}, {ada, bob, cy}]
    rows = [("ada", 211), ("cy", 280), ("bob", 296), ("dee", 320)]
    assert (cup.rows(), measured(cup)) == (rows, ["ada", "cy", "bob"])
    assert cup.points() == [(name, round(100 * 211 / time, 2)) for name, time in rows]
    assert cup.managed()["warnings"] == []

    page = site.browser().get("/competitions/cup").text
    cup.change(finalists=4).raise_for_status()
    assert cup.close({}) == []
    assert site.browser().get("/competitions/cup").text.partition("<main")[2] == page.partition("<main")[2]


def test_uploads_that_slow_down_cannot_draw_out_the_close(site):
    cup, eve = Cup(site, finalists=1), site.competitor("eve")
    slowing = [cup.enter(eve, 1 + number / 10, f"code{number}") for number in range(5)]
    (_, ada), _ = entrants(site, cup, ada=2, bob=3)
    cup.travel(3)
    series = cup.close(dict.fromkeys(slowing, 100) | {ada: 2.5})
    assert set(series[-1]) >= {*slowing[:3], ada}
    assert not set(series[-1]).intersection(slowing[3:])
    assert cup.rows()[0] == ("ada", 2.5)


def test_settling_by_hand_between_two_series_goes_back_to_the_earlier_times(site):
    cup = Cup(site, finalists=2)
    ada, bob, _ = (one for _, one in entrants(site, cup, ada=1.0, bob=1.1, cy=1.2))
    cup.travel(3)
    cup.sweep()
    for job in iter(cup.worker.claim, None):
        cup.worker.tell("report", job, report=passed({ada: 1.5, bob: 1.6}[job.submission_id]))
    cup.sweep()
    cup.decide("competitions/cup/problems/add/settle").raise_for_status()
    assert (cup.rows(), measured(cup)) == ([("ada", 1.0), ("bob", 1.1), ("cy", 1.2)], [])


@pytest.mark.parametrize("verdict", [Verdict.SUSPECT, Verdict.SYSTEM_ERROR])
def test_the_close_waits_for_reviews(start_site, verdict):
    site = start_site(max_attempts=1)
    cup = Cup(site, finalists=0)
    _, (_, honest), (_, other) = entrants(site, cup, ada=2, bob=failed(verdict), eve=failed(verdict))
    cup.travel(3)
    cup.enter(site.competitor("late"), failed(verdict))
    cup.sweep()
    assert f"review submission {honest}, {other}. Each" in cup.managed()["closing"]["add"][0]
    cup.decide(f"submissions/{honest}/review", decision="rerun").raise_for_status()
    cup.worker.judge(passed(1))
    cup.sweep()
    assert cup.board()["board"] == "live"
    cup.decide(f"submissions/{other}/review", decision="dismiss").raise_for_status()
    cup.sweep()
    assert (cup.board()["board"], cup.rows()) == ("final", [("bob", 1), ("ada", 2)])


def test_a_leader_who_fails_or_slows_makes_room_and_all_are_measured_anew(site):
    cup = Cup(site, finalists=2)
    (ada, racy), (_, slows), (_, eve) = entrants(site, cup, ada=1.0, bob=2.0, eve=4.0)
    sound = cup.enter(ada, 3.0, "sound")
    cup.travel(3)
    series = cup.close({racy: failed(), slows: 9.0, sound: 3.1, eve: 3.05})
    assert [set(runs) for runs in series] == [{racy, slows}, {slows, sound, eve}]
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
