"""Languages, each case's time, one's own row, and the records."""

import statistics

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from alembic.script import ScriptDirectory

from hotlap_app.ops import schema
from tests.app.competing import Cup, code, hours
from tests.app.support import timed

TWO_CASES = [{"params": {"n": 1}}, {"params": {"n": 2}}]


def records(viewer, **query):
    reply = viewer.get("/api/v1/problems/add/records", params={"hardware": "cpu"} | query)
    return [(one["name"], round(one["score"], 6)) for one in reply.raise_for_status().json()["records"]]


def test_a_language_filter_keeps_ranks_and_finds_ones_own_row(site):
    worker, people = site.worker(), {}
    for name, score, language in zip("abcde", (1, 2, 2.001, 4, 5), "xyxyx", strict=True):
        people[name] = site.competitor(name)
        people[name].submit()
        worker.judge(timed(score, languages=("pytorch", language)))

    def board(name, **query):
        return people[name].get("/api/v1/problems/add/leaderboard", params={"hardware": "cpu"} | query).json()

    found = board("e", language="X", offset=1, limit=1)
    assert (found["total"], found["languages"]) == (3, {"pytorch": 5, "x": 3, "y": 2})
    assert [(one["rank"], one["languages"], one["within_noise_of"]) for one in found["entries"]] == [
        (3, ["pytorch", "x"], [2])
    ]
    assert (found["own"]["rank"], found["own_offset"], board("e", limit=1)["own_offset"]) == (5, 2, 4)
    assert board("e", language="pytorch")["entries"] == board("e")["entries"]
    assert (board("d", language="x")["own_offset"], site.board()["own"]) == (None, None)
    assert (board("e", language="rust")["total"], board("e", language="rust")["entries"]) == (0, [])


def test_the_cases_give_the_score_also_when_pooled_measured_again_or_migrated(site):
    site.publish(benchmarks=TWO_CASES)
    cup, runs = Cup(site, finalists=1), [(1.0, 4.0), (3.0, 9.0), (2.0, 5.0)]
    for count, name in enumerate(("one", "two", "three"), 1):
        competitor = site.competitor(name)
        for times in runs[:count]:
            cup.enter(competitor, timed(*times, languages=["triton"]))

    def cases():
        entries = cup.board()["entries"]
        found = {entry["name"]: [case["seconds"] for case in entry["cases"]] for entry in entries}
        for entry in entries:
            assert statistics.geometric_mean(found[entry["name"]]) == pytest.approx(entry["score"], rel=1e-12)
        return found

    assert cases() == {"one": [1, 4], "two": pytest.approx([2, 6.5], rel=0.01), "three": [2, 5]}
    cup.travel(3)
    cup.close({1: [timed(1.0, 4.1), timed(1.1, 4.2), timed(1.2, 4.3)]})
    assert cases()["one"] == [1.1, 4.2]
    assert records(cup.stranger) == [("one", 2), ("one", round((1.1 * 4.2) ** 0.5, 6))]

    tables = ("board_results", "board_entries", "remeasurements")
    site.sql("UPDATE board_entries SET tier = 0 WHERE is_remeasured")  # as it was stored then
    site.sql("ALTER TABLE board_entries DROP is_remeasured")
    stored = [site.sql(f"SELECT * FROM {table} ORDER BY 1, 2") for table in tables]
    site.sql("; ".join(f"ALTER TABLE {table} DROP cases, DROP IF EXISTS languages" for table in tables))
    site.sql("ALTER TABLE jobs DROP user_id, DROP competition_id")  # which that migration does not expect
    with site.transaction() as db, Operations.context(MigrationContext.configure(db.connection())):
        scripts = ScriptDirectory.from_config(schema.alembic_config(db.connection()))
        scripts.get_revision("0008").module.upgrade()
    assert [site.sql(f"SELECT * FROM {table} ORDER BY 1, 2") for table in tables] == stored


def test_records_follow_pooling_the_freeze_and_moderation(site):
    ada, bob, eve = (site.competitor(name) for name in ("ada", "bob", "eve"))
    ada.submit(code("before"))
    site.worker().judge(timed(0.5))
    cup = Cup(site, freeze=hours(1), finalists=0, team_size=2)
    cup.team("Team", ada, bob)
    cup.enter(ada, timed(8.0), "first")
    cup.enter(bob, timed(6.0), "first")
    cheat = cup.enter(eve, timed(1.0), "cheat")
    cup.enter(eve, timed(5.0), "honest")
    assert records(cup.stranger) == [("Team", 7), ("eve", 1)]
    cup.decide(f"submissions/{cheat}/disqualify").raise_for_status()
    cup.travel(1.5)
    cup.enter(bob, timed(2.0), "late")
    cup.enter(cup.organizer, timed(0.1))

    assert records(bob) == [("Team", 7), ("eve", 5)]
    assert records(cup.organizer) == [("Team", 7), ("eve", 5), ("Team", 2)]
    recent = bob.get("/api/v1/records").json()["records"]
    assert [(one["problem"], one["name"], one["previous"] and round(one["previous"])) for one in recent] == [
        ("add", "eve", 7),
        ("add", "Team", None),
    ]
    cup.decide("users/eve/ban").raise_for_status()
    for kind in cup.board(cup.organizer)["boards"]:
        assert records(cup.organizer, board=kind)[-1] == pytest.approx(cup.rows(cup.organizer, board=kind)[0])
    cup.travel(1)
    cup.sweep()
    assert records(cup.stranger) == [("Team", 7), ("Team", 2)]
