"""What is kept of a board, in the database and in each site process, against working it out anew."""

import random
import statistics

import pytest
from alembic.script import ScriptDirectory
from sqlalchemy import select, text

from hotlap_app.boards import board_context, cache, contexts, entries, rankings
from hotlap_app.boards import reading as boards
from hotlap_app.core.caches import Cache
from hotlap_app.models.accounts import User
from hotlap_app.models.jobs import Check
from hotlap_app.models.workers import Worker
from hotlap_app.ops import schema
from hotlap_app.problems import lookup as problems
from hotlap_protocol.inspection import Inspection
from hotlap_protocol.report import Environment
from tests.app.competing import CUP, Cup, hours
from tests.app.support import eventually, timed

BESTS = "SELECT * FROM personal_bests ORDER BY board_id, submission_id"


def test_ranks_and_records_stay_true_through_any_history(site):
    cup, dice = Cup(site, team_size=2, freeze=hours(1)), random.Random(8)
    people = {name: site.competitor(name) for name in "abcde"}
    cup.team("Team", people["a"], people["b"])
    entrants = {name: "Team" if name in "ab" else name for name in people}
    runs, banned = [], set()

    def expected():
        pools = {}
        for name, code, score in runs:
            if name not in banned:
                pools.setdefault((entrants[name], code), []).append(score)
        best, records = {}, []
        for (entrant, _), scores in pools.items():
            best[entrant] = min(score := statistics.median(scores), best.get(entrant, score))
            if not records or score < records[-1][1]:
                records.append((entrant, score))
        return sorted(best.items(), key=lambda row: row[1]), records

    for step in range(30):
        name = dice.choice("abcde")
        if name in banned or dice.random() < 0.15:
            cup.decide(f"users/{name}/{'unban' if name in banned else 'ban'}").raise_for_status()
            banned ^= {name}
        else:
            report = timed(dice.uniform(1, 2) * (40 - step), languages=[name])
            runs.append((name, code := dice.choice("xyz"), report.score))
            cup.enter(people[name], report, code)
        if step % 7 in (4, 5):  # a reader who has missed some changes
            continue
        board, found = cup.board(), cup.stranger.get("/api/v1/problems/add/records?hardware=cpu").json()
        assert (cup.rows(), [(one["name"], one["score"]) for one in found["records"]]) == expected()
        assert board["languages"] == {entry["languages"][0]: 1 for entry in board["entries"]}
        for entry in board["entries"]:
            assert entry["members"] == (sorted(set("ab") - banned) if entry["name"] == "Team" else [])

    kept = site.sql(BESTS)
    with site.transaction() as db:
        scripts = ScriptDirectory.from_config(schema.alembic_config(db.connection()))
        [migration] = (one.module for one in scripts.walk_revisions() if "personal bests" in one.doc)
        db.execute(text(f"DELETE FROM personal_bests; {migration._BESTS}"))
    assert [tuple(row) for row in site.sql(BESTS)] == [pytest.approx(tuple(row)) for row in kept]


def test_a_copy_that_is_too_old_or_saw_a_rollback_is_read_anew(site):
    cup, ada, bob = Cup(site), site.competitor("ada"), site.competitor("bob")
    cup.enter(ada, 2.0)
    assert cup.rows() == [("ada", 2)]
    cup.enter(bob, 1.0)
    site.sql("DELETE FROM board_changes")
    cup.enter(ada, 1.5, "better")
    assert cup.rows() == [("bob", 1), ("ada", 1.5)]

    with site.transaction() as db:
        db.execute(text("UPDATE users SET ban_reason = 'For a moment.' WHERE name = 'bob'"))
        entries.recompute(db, "add", db.scalars(text("SELECT id FROM users")).all())
        assert boards.read(db, problems.get(db, "add"), "cpu", limit=9).total == 1
        assert cup.rows() == [("bob", 1), ("ada", 1.5)]
        db.rollback()
    assert cup.rows() == [("bob", 1), ("ada", 1.5)]


def test_a_result_in_the_middle_of_a_read_mixes_no_two_boards(site, monkeypatch):
    cup, ada, bob = Cup(site), site.competitor("ada"), site.competitor("bob")
    cup.enter(ada, 2.0)
    cup.enter(bob, 3.0)
    read = rankings.of

    def overtaken(db, board):
        ranking = read(db, board)
        cup.enter(bob, 1.0, "better")
        return ranking

    monkeypatch.setattr(rankings, "of", overtaken)
    monkeypatch.setattr(cache, "_ITEMS", Cache(1))
    assert cup.rows() == [("bob", 1), ("ada", 2)]


def test_a_cache_is_bounded():
    small = Cache(5, len)
    for key in ("ab", "cd", "too long"):
        small.put(key, key)
    small.get("ab")
    small.put("ef", "ef")
    assert small.each(["ab", "cd", "ef", "too long"]) == ["ab", None, "ef", None]


def test_what_is_kept_around_a_board_follows_each_change_and_each_viewer(site):
    ada, eve = site.competitor("ada"), site.competitor("eve")
    cup = Cup(site, access="invitation", invited=["ada", "eve"], freeze=hours(1))

    def board(viewer):
        """The later readings are from what was kept."""
        replies = [viewer.get("/api/v1/problems/add/leaderboard?hardware=cpu").json() for _ in range(3)]
        assert replies[0] == replies[1] == replies[2]
        return replies[0]

    assert board(ada)["total"] == 0
    cup.enter(ada, 2.0)
    assert (board(ada)["own"]["rank"], board(eve)["own"]) == (1, None)
    assert board(cup.stranger)["error"]["code"] == "unknown_problem"
    cup.organizer.delete(f"{CUP}/invitations/eve").raise_for_status()
    assert board(eve)["error"]["code"] == "unknown_problem"

    with site.transaction() as db:
        timing = Environment(method=board(ada)["method"])
        measured = Inspection(reference_times=[6], reference_score=6, environment=timing)
        db.add(
            Check(hardware="cpu", status="done", subject=problems.get(db, "add").subject, inspection=measured)
        )
    assert board(ada)["entries"][0]["speedup"] == 3

    site.sql("UPDATE competitions SET \"freeze\" = clock_timestamp() + interval '0.5 s'")
    for _ in range(3):  # from here on no row changes, only the time
        cup.board(ada)
    eventually(lambda: site.sql('SELECT "freeze" < now() FROM competitions')[0][0])
    cup.enter(ada, 1.0, "better")
    assert [board(viewer)["entries"][0]["score"] for viewer in (ada, cup.organizer, ada)] == [2, 1, 2]
    site.publish("Other words.")
    assert board(ada)["version"] == 2


def test_each_watched_table_has_its_trigger(site):
    tables = site.sql("SELECT tgrelid::regclass::text FROM pg_trigger WHERE tgname = 'stamp_context'")
    assert {table for (table,) in tables} == {name.split(".")[0] for name in contexts.WATCHED}


def test_a_context_outlasts_results_and_is_not_cached_if_it_reads_what_no_trigger_watches(site, monkeypatch):
    cup, ada, built = Cup(site, freeze=hours(1)), site.competitor("ada"), []
    cup.enter(ada, 2.0)
    build, also_read = board_context._build, []

    def counted(db, *arguments):
        built.append([db.scalars(statement).all() for statement in also_read])
        return build(db, *arguments)

    monkeypatch.setattr(board_context, "_build", counted)
    assert cup.rows() == [("ada", 2)]
    cup.enter(ada, 1.0, "better")
    assert (cup.rows(), len(built)) == ([("ada", 1)], 1)

    for column in (User.name, Worker.live_until):
        also_read[:], built[:] = [select(column)], []
        site.sql("UPDATE competitions SET title = 'Another'")
        assert (cup.rows(), cup.rows(), len(built)) == ([("ada", 1)], [("ada", 1)], 2)


def test_a_page_shows_new_hardware_and_only_its_visitors_own_row(site):
    ada, stranger, page = site.browser("ada"), site.browser(), "/problems/add/board?hardware=cpu"
    site.competitor("ada").submit()
    site.worker().judge(timed(1.0))
    for _ in range(3):
        assert 'href="/submissions/1"' in ada.get(page).text
        assert 'href="/submissions/1"' not in stranger.get(page).text
    site.worker("gpu-0", "H100")
    assert ">H100</a>" in stranger.get(page).text


def test_a_user_is_not_found_in_the_bytes_of_two_others():
    users = (256, 512, 1)
    rows = [(1, float(place), place, user, user, 0.0, 0.0, ()) for place, user in enumerate(users)]
    ranking = rankings.EMPTY.changed(None, (), rows)
    assert [ranking.find([user]) for user in (*users, 2)] == [0, 1, 2, None]
